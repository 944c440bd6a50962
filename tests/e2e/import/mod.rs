//! `tidings import`.

mod again;
mod later;
mod limits;
mod problems;
mod silence;
mod slack;
mod spellings;
mod stored;

use std::fs;

use serde_json::{Value, json};

use crate::{
    docs::blocks,
    support::{Deployment, Finished},
};

/// 2021-01-01, from which the tests count their messages' minutes.
const START_MS: u64 = 1_609_459_200_000;

fn minute(number: u64) -> u64 {
    START_MS + number * 60_000
}

fn with(mut record: Value, fields: Value) -> Value {
    record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    record
}

fn group(id: &str, members: &[impl AsRef<str>]) -> Value {
    let members = Vec::from_iter(members.iter().map(AsRef::as_ref));
    json!({"type": "conversation", "id": id, "title": id, "members": members})
}

fn direct(id: &str, pair: [&str; 2]) -> Value {
    json!({"type": "conversation", "id": id, "kind": "direct", "members": pair})
}

/// Its id is its minute.
fn message(conversation: &str, at: u64, from: &str, text: &str) -> Value {
    let fields = json!({"id": at, "at": minute(at), "from": from, "text": text});
    with(json!({"type": "message", "conversation": conversation}), fields)
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

fn attempt(server: &Deployment, records: &[Value], flags: &str) -> Finished {
    fs::write(server.file("in.jsonl"), lines(records)).unwrap();
    server.cli(&format!("import in.jsonl {flags}"))
}

/// Imports records that have no problem, and returns the totals.
#[track_caller]
pub fn import(server: &Deployment, records: &[Value], flags: &str) -> Value {
    let totals = attempt(server, records, &format!("--json {flags}")).json();
    assert_eq!(totals["problems"], json!([]));
    totals
}

/// Makes a backend call as a user.
#[track_caller]
fn ask(server: &Deployment, user: &str, r#type: &str, fields: Value) -> Value {
    server.api(r#type, with(fields, json!({"actor": user})))
}

#[track_caller]
fn conversations(server: &Deployment, user: &str) -> Vec<Value> {
    let list = ask(server, user, "conversation.list", json!({"limit": 200}));
    list["conversations"].as_array().unwrap().clone()
}

/// The fields that name the user's conversation of this title.
#[track_caller]
fn titled(server: &Deployment, user: &str, title: &str) -> Value {
    let found = conversations(server, user).into_iter().find(|one| one["title"] == title);
    json!({"conversation": found.unwrap()["conversation"]})
}

/// All messages of a conversation, oldest first.
#[track_caller]
fn history(server: &Deployment, user: &str, chat: &Value) -> Vec<Value> {
    let mut all = Vec::new();
    loop {
        let after = all.last().map_or(json!(0), |last: &Value| last["seq"].clone());
        let fields = with(chat.clone(), json!({"after_seq": after, "limit": 200}));
        let page = ask(server, user, "message.list", fields);
        all.extend_from_slice(page["messages"].as_array().unwrap());
        if page["more"] == false {
            return all;
        }
    }
}

/// One value of each item, by its JSON pointer.
fn each<'a>(items: impl IntoIterator<Item = &'a Value>, pointer: &str) -> Value {
    items.into_iter().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}

fn texts(server: &Deployment, user: &str, chat: &Value) -> Value {
    each(&history(server, user, chat), "/body/text")
}

#[test]
fn the_pages_example_and_commands_work() {
    let (server, page) = (crate::files::start(""), "docs/import.md");
    fs::write(server.file("history.jsonl"), &blocks(page, "jsonl")[0]).unwrap();
    fs::write(server.file("plan.txt"), "the plan").unwrap();
    fs::write(server.file("users.csv"), &blocks(page, "csv")[0]).unwrap();
    fs::write(server.file("slack-export.zip"), slack::zipped("", &slack::export())).unwrap();
    fs::create_dir(server.file("downloads")).unwrap();
    let run = |line: &str| server.cli(line.strip_prefix("tidings ").unwrap());
    let finished = Vec::from_iter(blocks(page, "sh").concat().lines().map(run));
    assert!(finished.iter().all(|one| one.code == Some(0)), "{finished:?}");
    assert_eq!(finished[1].stdout, blocks(page, "text")[0]);

    let list = conversations(&server, "bob");
    assert_eq!(each(&list, "/last/body/text"), json!(["@bob we start today", "Lunch?"]));
    assert_eq!(each(&list, "/unread_mentions")[0], 1);
    assert_eq!(texts(&server, "user-17", &json!({"to": "user-42"})), json!(["psst", "a reminder"]));
}

//! Threads, mentions, pins and signals. The model test covers how they combine.

mod mentions;
mod pins_and_signals;
mod replies;
mod stored_data;

use serde_json::{Value, json};
use tidings_protocol::limits::INBOX_MEMBERS;

use crate::{conversations::Chat, support::Socket};

#[track_caller]
fn reply(chat: &Chat, socket: &mut Socket, root: u64) -> u64 {
    chat.ok(socket, "message.send", json!({"body": "reply", "thread_seq": root}))["seq"]
        .as_u64()
        .unwrap()
}

#[track_caller]
fn mention(chat: &Chat, socket: &mut Socket, mentions: Value) -> u64 {
    chat.ok(socket, "message.send", json!({"body": "look", "mentions": mentions}))["seq"]
        .as_u64()
        .unwrap()
}

#[track_caller]
pub fn seqs(messages: &Value) -> Vec<u64> {
    messages.as_array().unwrap().iter().map(|message| message["seq"].as_u64().unwrap()).collect()
}

/// A group of these members and enough others to make it large.
#[track_caller]
pub fn large_group(owner: &mut Socket, members: &[&str]) -> Chat {
    let others: Vec<_> = (0..INBOX_MEMBERS).map(|number| format!("other{number}")).collect();
    Chat::group(
        owner,
        &Vec::from_iter(others.iter().map(String::as_str).chain(members.iter().copied())),
    )
}

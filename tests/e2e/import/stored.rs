//! Imported history behaves like any other.

use std::fs;

use image::ImageFormat;
use serde_json::{Value, json};

use super::*;
use crate::{
    conversations::{make_snapshots, paged},
    files::{self, assert_gone, assert_serves, picture, with_urls},
    places::tenants::WITH_TENANTS,
    search::{query, until_finds},
    support::{eventually, now_ms},
};

#[test]
fn messages_keep_their_authors_times_threads_reactions_and_marks() {
    let mut server = Deployment::unlimited("");
    let at = |at, from, text, fields| with(message("team", at, from, text), fields);
    // The lines are in no order, and Carol has left.
    let records = [
        at(7, "alice", "late reply", json!({"thread": 1, "mentions": ["bob"]})),
        json!({"type": "read", "conversation": "team", "user": "bob", "message": 3}),
        at(1, "alice", "root", json!({"pinned": true, "reactions": {":+1:": ["bob", "carol"]}})),
        at(2, "bob", "reply", json!({"thread": 1, "edited_at": minute(9)})),
        at(3, "carol", "quote", json!({"reply_to": 1})),
        at(4, "alice", "never stored", json!({"deleted": true})),
        at(5, "alice", "for bob", json!({"mentions": ["bob", "carol"]})),
        at(6, "", "notice", json!({"system": true})),
        group("team", &["alice", "bob"]),
        json!({"type": "member", "conversation": "team", "user": "alice", "role": "owner"}),
        json!({"type": "user", "id": "carol", "name": "Carol"}),
    ];
    import(&server, &records, "");
    let team = titled(&server, "bob", "team");
    let all = history(&server, "bob", &team);
    assert_eq!(each(&all, "/at"), json!(Vec::from_iter((1..=7).map(minute))));
    assert_eq!(
        each(&all, "/from"),
        json!(["alice", "bob", "carol", "alice", "alice", null, "alice"])
    );
    assert_eq!(
        all[0]["reactions"],
        json!([{"reaction": "👍", "count": 2, "users": ["bob", "carol"]}])
    );
    assert_eq!(all[0]["thread"], json!({"count": 2, "last_seq": 7, "users": ["bob", "alice"]}));
    assert_eq!((&all[1]["edited_at"], &all[2]["reply_to_seq"]), (&json!(minute(9)), &json!(1)));
    assert_eq!((&all[3]["deleted"], &all[3]["body"]), (&json!(true), &Value::Null));
    assert_eq!((&all[4]["mentions"], &all[5]["system"]), (&json!(["bob"]), &json!(true)));

    let seqs = |r#type, fields| {
        let answer = ask(&server, "bob", r#type, with(team.clone(), fields));
        each(answer["messages"].as_array().unwrap(), "/seq")
    };
    assert_eq!(seqs("message.list", json!({"thread_seq": 1})), json!([2, 7]));
    assert_eq!(seqs("message.list", json!({"top_level": true})), json!([1, 3, 4, 5, 6]));
    assert_eq!(seqs("pin.list", json!({})), json!([1]));
    assert_eq!(seqs("mention.list", json!({})), json!([7, 5]));
    let counts = |user| {
        let entry = conversations(&server, user).remove(0);
        let thread = ask(&server, user, "thread.list", json!({}))["threads"][0].take();
        json!([entry["role"], entry["unread"], entry["unread_mentions"], thread["unread"]])
    };
    assert_eq!(counts("bob"), json!(["member", 2, 2, 1]));
    assert_eq!(counts("alice"), json!(["owner", 0, 0, 0]));

    let mut bob = server.login("bob");
    until_finds(&mut bob, query("reply"), &["late reply", "reply"]);
    let sent = bob.ok("message.send", with(team.clone(), json!({"body": 1, "thread_seq": 1})));
    bob.ok("message.react", with(team.clone(), json!({"seq": 1, "reaction": "👍", "on": false})));
    let root = history(&server, "bob", &team).remove(0);
    assert_eq!(
        json!([sent["seq"], root["thread"]["count"], root["reactions"][0]["count"]]),
        json!([8, 3, 1])
    );
    server.stop_and_check();
}

#[test]
fn lists_are_in_the_order_of_the_messages_own_times() {
    let server = Deployment::unlimited("");
    let live = ask(&server, "bob", "group.create", json!({"title": "live", "members": []}));
    ask(&server, "bob", "message.send", json!({"conversation": live["conversation"], "body": 1}));
    make_snapshots(&server, "bob");
    let mut records = vec![
        group("late", &["alice", "bob"]),
        with(group("open", &["alice", "bob"]), json!({"join": "open", "history": "all"})),
        with(group("empty", &["bob"]), json!({"created_at": minute(25)})),
        direct("pair", ["alice", "bob"]),
    ];
    for (chat, at, mentions) in
        [("late", 30, json!(["bob"])), ("open", 10, json!("all")), ("pair", 20, json!(["bob"]))]
    {
        records.push(with(message(chat, at, "alice", chat), json!({"mentions": mentions})));
        records.push(with(message(chat, at + 1, "bob", "reply"), json!({"thread": at})));
    }
    import(&server, &records, "");

    let mut bob = server.login("bob");
    let mut list = |list, pointer| each(&paged(&mut bob, list, json!({"limit": 1})), pointer);
    let times = list(("conversation.list", "conversations"), "/active_at");
    assert!(
        times.as_array().unwrap().ends_with(&[31, 25, 21, 11].map(|at| json!(minute(at)))),
        "{times}"
    );
    assert_eq!(list(("thread.list", "threads"), "/active_at"), json!([31, 21, 11].map(minute)));
    assert_eq!(list(("mention.list", "messages"), "/body/text"), json!(["late", "pair", "open"]));
}

#[test]
fn a_crowded_group_and_a_channel_work_as_if_they_had_grown_here() {
    let mut server = Deployment::unlimited("");
    let crowd = Vec::from_iter((0..1100).map(|number| format!("user{number}")));
    let reactions = json!({"reactions": {"🎉": crowd[..40]}});
    let mut records = vec![
        group("crowd", &crowd),
        with(message("crowd", 1, "user1", "hello"), reactions.clone()),
        with(group("news", &crowd[..50]), json!({"kind": "channel"})),
        with(message("news", 1, "user1", "first"), reactions),
    ];
    let mut online = server.login("user2");
    assert_eq!(import(&server, &records, "")["members"]["new"], 1150);
    let feed = |server: &Deployment| {
        each(
            ask(server, "user2", "feed.list", json!({}))["messages"].as_array().unwrap(),
            "/body/text",
        )
    };
    assert_eq!(feed(&server), json!(["first"]));
    records.push(message("news", 2, "user1", "second"));
    import(&server, &records, "");
    assert_eq!(feed(&server), json!(["second", "first"]));

    let chat = titled(&server, "user2", "crowd");
    let reaction = |user| history(&server, user, &chat)[0]["reactions"][0].take();
    assert_eq!(reaction("user2"), json!({"reaction": "🎉", "count": 40, "users": ["user2"]}));
    ask(
        &server,
        "user3",
        "message.react",
        with(chat.clone(), json!({"seq": 1, "reaction": "🎉", "on": false})),
    );
    assert_eq!(reaction("user1099")["count"], 39);
    ask(&server, "user1099", "message.send", with(chat, json!({"body": "live"})));
    assert_eq!(online.exactly(2)[1]["body"], "live");
    server.stop_and_check();
}

#[test]
fn files_are_served_exported_and_erased_with_a_sender_who_is_no_member() {
    let server = files::start("");
    let (photo, notes) = (picture(ImageFormat::Png, 64, 32), files::noise(100_000));
    for (name, bytes) in
        [("photo.png", &photo), ("notes", &notes), ("cut.png", &photo[..40].into())]
    {
        fs::write(server.file(name), bytes).unwrap();
    }
    let attached = json!(["photo.png", {"path": "notes", "name": "Notes.bin"}, "cut.png"]);
    let records = [
        group("team", &["alice"]),
        with(message("team", 1, "carol", "hers"), json!({"files": attached})),
        with(message("team", 2, "alice", "mine"), json!({"reactions": {"👀": ["carol"]}})),
        json!({"type": "user", "id": "carol", "name": "Carol"}),
    ];
    assert_eq!(import(&server, &records, "")["files"]["new"], 3);
    let stored = files::stored_bytes(&server);
    assert_eq!(import(&server, &records, "")["files"]["present"], 3);
    assert_eq!(files::stored_bytes(&server), stored);

    let (team, mut alice) = (titled(&server, "alice", "team"), server.login("alice"));
    let attachments = history(&server, "alice", &team)[0]["attachments"].take();
    let attachments = attachments.as_array().unwrap();
    assert_eq!(each(attachments, "/name"), json!(["photo.png", "Notes.bin", "cut.png"]));
    assert_eq!(each(attachments, "/width"), json!([64, null, null]));
    let named = json!({"seq": 1, "attachment": attachments[1]["attachment"]});
    let file = with_urls(&mut alice, with(team.clone(), named));
    assert_serves(&server, &file, &notes);
    let export = server.api("user.export", json!({"user": "carol"}));
    assert_eq!(each(export["messages"].as_array().unwrap(), "/body/text"), json!(["hers"]));

    server.api("user.erase", json!({"user": "carol"}));
    assert_gone(&server, &file["url"]);
    let is_erased = || {
        let all = history(&server, "alice", &team);
        all[0]["deleted"] == true && !json!(all).to_string().contains("carol")
    };
    eventually("nothing names Carol", is_erased);
    let more = [group("team", &["alice", "carol"]), message("team", 3, "carol", "more")];
    let totals = import(&server, &[&records[..], &more].concat(), "");
    assert_eq!(totals["left_out"], json!({"items of users who were erased": 3}));
    assert!(is_erased());
}

#[test]
fn messages_past_the_retention_period_are_left_out() {
    let server =
        Deployment::with(&format!("--history-retention {}s", (now_ms() - minute(60)) / 1000));
    let records = [
        group("team", &["bob"]),
        message("team", 1, "bob", "old"),
        message("team", 120, "bob", "kept"),
    ];
    assert_eq!(import(&server, &records, "")["left_out"].as_object().unwrap().len(), 1);
    assert_eq!(texts(&server, "bob", &titled(&server, "bob", "team")), json!(["kept"]));
}

#[test]
fn each_tenant_gets_its_own_copy() {
    let server = Deployment::with(WITH_TENANTS);
    let open = with(group("team", &["bob"]), json!({"join": "open", "history": "all"}));
    attempt(&server, std::slice::from_ref(&open), "").assert_failed(2, "--tenant");
    for tenant in ["acme", "zeta"] {
        import(
            &server,
            &[open.clone(), message("team", 1, "bob", tenant)],
            &format!("--tenant {tenant}"),
        );
    }
    let team = titled(&server, "acme/bob", "team");
    assert_eq!(each(&history(&server, "acme/ann", &team), "/from"), json!(["acme/bob"]));
    assert_eq!(texts(&server, "zeta/bob", &titled(&server, "zeta/bob", "team")), json!(["zeta"]));
    assert_eq!(server.call("message.list", with(team, json!({"actor": "zeta/bob"}))).status, 404);
}

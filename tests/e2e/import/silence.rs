//! An import notifies nobody, replays nothing and spends no quota.

use std::fs;

use serde_json::json;

use super::*;
use crate::support::{PushService, Receiver, registration};

#[test]
fn no_client_hook_or_device_hears_of_an_import_even_after_a_restart() {
    let (receiver, hook, push) = (Receiver::start(), Receiver::start(), PushService::start());
    let setup = receiver.for_webhooks("--push-after 0s --undelivered-after 0s");
    let mut server = push.add_to(setup).env("TIDINGS_BEFORE_SEND_URL", &hook.url).start();
    ask(&server, "carol", "push.register", registration("carol"));
    let (mut alice, bob) = (server.login("alice"), server.login("bob"));
    let (cursor, members) = (bob.cursor(), ["alice", "bob", "carol"]);
    bob.close();
    let mut records = vec![
        group("small", &members),
        with(group("open", &members), json!({"join": "open", "history": "all"})),
        with(group("news", &members), json!({"kind": "channel"})),
        json!({"type": "member", "conversation": "news", "user": "alice", "role": "owner"}),
        direct("pair", ["alice", "carol"]),
    ];
    for chat in ["small", "open", "news", "pair"] {
        let fields = json!({"mentions": "all", "pinned": true, "reactions": {"👍": ["carol"]}});
        records.push(with(message(chat, 1, "alice", "old"), fields));
        records.push(with(
            message(chat, 2, "alice", "old"),
            json!({"thread": 1, "mentions": ["carol"]}),
        ));
        records
            .push(json!({"type": "read", "conversation": chat, "user": "carol", "at": minute(0)}));
    }
    import(&server, &records, "");
    assert_eq!(hook.calls().len(), 0);
    hook.answer(|_| Some((200, r#"{"action": "allow"}"#.into())));
    alice.exactly(0);
    assert_eq!(alice.notice("reset")["reason"], "imported");

    server.kill_and_restart();
    let resets = |user, hello| {
        let mut socket = server.login_with(user, hello);
        socket.exactly(0);
        socket.frame_types.iter().filter(|frame| *frame == "reset").count()
    };
    // Only a client that may have cached the lists of before the import is told to reload.
    assert_eq!(resets("bob", json!({"cursor": cursor})), 1);
    assert_eq!(resets("bob", json!({"device": "new"})), 0);
    assert_eq!(resets("alice", json!({"cursor": alice.cursor()})), 0);
    // The consumers read in order, so once they have got to these they have passed the import.
    let chats = conversations(&server, "carol");
    for chat in &chats {
        let live = json!({"conversation": chat["conversation"], "body": {"text": "live"}, "mentions": ["carol"]});
        ask(&server, "alice", "message.send", live);
    }
    let is_live = |data: &serde_json::Value| data["body"]["text"] == "live";
    crate::support::eventually("the live messages are announced", || {
        receiver.taken("message").iter().filter(|data| is_live(data)).count() == chats.len()
            && push.accepted().len() >= chats.len()
    });
    assert!(push.accepted().iter().all(|one| one.line().contains("live")), "{:?}", push.accepted());
    for call in receiver.calls() {
        let is_of_history =
            ["membership", "reaction", "receipt"].map(|it| json!(it)).contains(&call.json["type"]);
        assert!(!is_of_history && !call.text.contains("\"old\""), "{}", call.text);
    }
}

#[test]
fn it_spends_no_quota() {
    let flags = "--rate 1/h --burst 1 --quota storage=1KiB/h:64KiB --quota reach=1/h:1";
    let server = crate::support::Setup::default().with_files().flags(flags).start();
    fs::write(server.file("large"), crate::files::noise(200_000)).unwrap();
    let mut records = vec![group("team", &["alice", "bob", "carol"])];
    records.extend((1..50).map(|at| message("team", at, "alice", &"long ".repeat(1000))));
    records.push(with(message("team", 50, "alice", ""), json!({"files": ["large"]})));
    assert_eq!(import(&server, &records, "")["messages"]["new"], 50);
    server.login("alice").say("dave", "the one message of this hour");
}

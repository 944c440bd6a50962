//! A record that cannot be read fails the requests that need it, and no others.

use std::fs;

use serde_json::json;
use tidings_schema::{
    IdParts,
    backup::{Block, Encoder, Reader},
    row::Key,
    tables,
    webhook_job::events_consumer,
};

use crate::support::{Deployment, Receiver, assert_error, eventually, get, id, keys};

/// Puts a value that no release can read at each of these keys, by way of a backup.
fn spoil(server: &mut Deployment, spoilt: &[Key]) {
    assert_eq!(server.cli("backup b").code, Some(0));
    server.stop();
    let (mut reader, header) = Reader::open(fs::File::open(server.file("b")).unwrap()).unwrap();
    let mut blocks = vec![Block::Header(header)];
    blocks.extend(
        std::iter::from_fn(|| reader.content().unwrap()).map(|one| Block::Rows(one.into_rows())),
    );
    let row = |key: &Key| tidings_schema::row::Row {
        key: key.clone(),
        value: Some(vec![1].into()),
        expires_at: None,
    };
    blocks.extend([Block::Rows(spoilt.iter().map(row).collect()), Block::End]);
    let mut encoder = Encoder::default();
    fs::write(
        server.file("b"),
        blocks.iter().flat_map(|block| encoder.encode(block)).collect::<Vec<_>>(),
    )
    .unwrap();
    let restored = server.on_data("restore b --force");
    assert_eq!(restored.code, Some(0), "{restored:?}");
    server.start_again();
}

#[test]
fn a_damaged_conversation_fails_alone_and_is_reported() {
    let mut server = Deployment::unlimited("");
    let mut alice = server.login("alice");
    let group = alice.ok("group.create", json!({"members": ["bob"]}))["conversation"].clone();
    spoil(&mut server, &[tables::info(group.as_str().unwrap().parse().unwrap()).key]);

    // Sent together, so that they share commits with the damaged group, in whichever lane it is.
    let mut alice = server.login_with("alice", json!({"start": "now"}));
    let sends = (0..20).map(|number| {
        let damaged = alice.request("message.send", json!({"conversation": group, "body": 1}));
        (damaged, alice.start_saying(&format!("user{number}"), "fine"))
    });
    for (damaged, fine) in sends.collect::<Vec<_>>() {
        let refusal = alice.answer(damaged);
        assert_error(&refusal, "unavailable", None);
        assert_eq!(refusal["message"], "a stored record that this needs cannot be read");
        assert_eq!(alice.answer(fine)["seq"], 1);
    }
    for _ in 0..server.node_count() {
        assert_eq!(get(server.address(), "/readyz", &[]).status, 200);
    }
    assert!(server.metric("tidings_unreadable_reads_total") > 0);
    let named = format!("in the table `conversations` (conversation {}", group.as_str().unwrap());
    assert!(server.output().contains(&named), "{}", server.output());
    let health = server.cli("health");
    assert!(health.code == Some(1) && health.stdout.contains(&named), "{health:?}");
}

#[test]
fn a_catch_up_that_meets_damage_tells_the_client_and_goes_live() {
    let mut server = Deployment::start();
    let cursor = server.login("bob").cursor();
    let sent = server.login("alice").say("bob", "damaged");
    server.login("carol").say("bob", "fine");
    server.login("frank").say("dave", "begun");
    let (chat, name) = (sent["conversation"].as_str().unwrap().parse().unwrap(), |name: &str| {
        name.parse().unwrap()
    });
    let spoilt = [
        tables::message(chat, 1).key,
        tables::cursor(&name("dave"), None).key,
        tables::settings(&name("dave")).key,
        tables::follows(&name("erin")).at(chat).key,
    ];
    spoil(&mut server, &spoilt);

    for (user, hello) in
        [("bob", json!({"cursor": cursor})), ("dave", json!({})), ("erin", json!({}))]
    {
        let mut socket = server.login_with(user, hello);
        assert_eq!(socket.notice("reset")["reason"], "unreadable", "{user}");
        server.login("frank").say(user, "live");
        assert_eq!(keys(&socket.take_events(1)), ["live"]);
        socket.ack();
    }
    let mut bob = server.login("bob");
    assert_eq!(
        bob.ok("conversation.list", json!({}))["conversations"].as_array().unwrap().len(),
        3
    );
    assert_eq!(keys(&bob.history("carol")), ["fine"]);
    assert_error(&bob.call("message.list", json!({"to": "alice"})), "unavailable", None);

    // Dave's choice of who may reach him is lost, so nobody new can.
    assert_error(&bob.call("message.send", json!({"to": "dave", "body": 1})), "unavailable", None);
    // So is his choice of who sees him, so nobody does. Everybody else's presence goes on.
    let _online = ["dave", "carol"].map(|user| server.login(user));
    eventually("only Carol is shown", || {
        let seen =
            bob.ok("presence.watch", json!({"users": ["carol", "dave"]}))["users"].to_string();
        seen.matches("online").count() == 1
    });
}

#[test]
fn webhooks_go_on_behind_a_damaged_one() {
    let receiver = Receiver::start();
    receiver.answer_all(500);
    let mut server = receiver.for_webhooks("--webhook-events message").start();
    let mut alice = server.login("alice");
    let sent = ["log row damaged", "message damaged", "whole"].map(|key| alice.say("bob", key));
    let chat = sent[0]["conversation"].as_str().unwrap().parse().unwrap();
    let lane = tidings_protocol::EventId(id(&sent[0])).lane();
    let spoilt = [
        tables::consumer(lane, &events_consumer()).key,
        tables::changes(lane, 1).at(1).key,
        tables::message(chat, 2).key,
    ];
    spoil(&mut server, &spoilt);

    let failed = receiver.calls().len();
    receiver.answer_all(200);
    server.login_with("alice", json!({"start": "now"})).say("bob", "later");
    for key in ["whole", "later"] {
        eventually(key, || {
            receiver.calls()[failed..].iter().any(|call| call.json["data"]["key"] == key)
        });
    }
    eventually("the lost one is counted", || server.webhooks()["dropped"] == 1);
}

#[test]
fn an_erasure_takes_all_that_it_can_read_and_holds_up_no_other() {
    let mut server = Deployment::unlimited("");
    // More than the one lane of a data folder works on at once.
    let stuck: Vec<_> = (0..9).map(|number| format!("stuck{number}")).collect();
    let mut alice = server.login("alice");
    let group = alice.ok("group.create", json!({"members": stuck}))["conversation"].clone();
    for user in stuck.iter().chain(&stuck) {
        server.login(user).ok("message.send", json!({"conversation": group, "body": user}));
    }
    server.login("bob").say("alice", "his");
    spoil(&mut server, &[tables::message(group.as_str().unwrap().parse().unwrap(), 9).key]);

    for user in stuck.iter().map(String::as_str).chain(["bob"]) {
        server.api("user.erase", json!({"user": user}));
    }
    let is_erasing = |user: &str| server.api("user.get", json!({"user": user}))["erasing"] == true;
    eventually("Bob is erased", || !is_erasing("bob"));
    assert!(stuck.iter().all(|user| is_erasing(user)));
    let mut alice = server.login_with("alice", json!({"start": "now"}));
    eventually("their other messages are gone", || {
        let later = alice.ok("message.list", json!({"conversation": group, "after_seq": 9}));
        let later = later["messages"].as_array().unwrap();
        later.len() == 9 && later.iter().all(|message| message["deleted"] == true)
    });
    assert!(server.output().contains("a deletion or an erasure cannot finish"));
}

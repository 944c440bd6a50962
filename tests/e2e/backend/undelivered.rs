//! `message.undelivered`.

use serde_json::{Value, json};

use super::create;
use crate::{
    conversations::{Chat, login},
    support::{Receiver, eventually},
};

fn summary(undelivered: &[Value]) -> Vec<String> {
    let line = |one: &Value| {
        format!("{} {} {}", one["user"], one["message"]["body"], one["unread"]).replace('"', "")
    };
    let mut lines: Vec<_> = undelivered.iter().map(line).collect();
    lines.sort();
    lines
}

#[test]
fn only_those_who_have_not_picked_a_message_up_are_reported_also_after_a_crash() {
    let receiver = Receiver::start();
    // Nothing falls due until the restart, however slow this machine is.
    let setup = receiver.for_webhooks("--webhook-events message.undelivered");
    let mut server = setup.clone().flags("--undelivered-after 1h").start();
    let users = ["alice", "acks", "marks", "mutes", "leaves", "silent"];
    let [mut alice, mut acks, mut marks, mut mutes, mut leaves, mut silent] = login(&server, users);
    let members = [&users[..], &["offline", "banned"]].concat();
    let group = create(
        &server,
        "group",
        json!({"external_id": "order-7", "title": "Order", "members": members}),
    );
    group.ok(&mut mutes, "conversation.mute", json!({}));
    group.say_all(&mut alice, &["one", "taken back", "two"]);
    group.delete(&mut alice, 2);
    Chat::channel(&mut alice, "News", [&mut silent]).say(&mut alice, "post");
    alice.ok("message.send", json!({"to": "silent", "body": "direct"}));
    server.api("message.send", json!({"to": "offline", "body": "notice"}));
    server.api("member.add", group.with(json!({"users": ["late"]})));

    server.api("user.ban", json!({"user": "banned"}));
    acks.take_events(6);
    acks.ack();
    group.ok(&mut marks, "receipt.mark", json!({"delivered_seq": 1}));
    group.remove(&mut leaves, &["leaves"]);
    // Online and served, but never acknowledging.
    silent.take_events(8);
    assert_eq!(server.webhooks(), json!({"backlog": 0, "unchecked": 5, "dropped": 0}));
    assert_eq!(receiver.calls().len(), 0);

    server.kill();
    server.setup = setup.flags("--undelivered-after 500ms");
    server.start_again();
    let is_idle = || server.webhooks() == json!({"backlog": 0, "unchecked": 0, "dropped": 0});
    eventually("all are checked", is_idle);
    let undelivered = receiver.taken("message.undelivered");
    assert_eq!(
        summary(&undelivered),
        [
            "marks two 2",
            "offline notice 1",
            "offline one 2",
            "offline two 2",
            "silent direct 1",
            "silent one 2",
            "silent two 2"
        ]
    );
    let one = undelivered.iter().find(|one| one["user"] == "marks").unwrap();
    assert_eq!(
        [&one["kind"], &one["title"], &one["external_id"], &one["message"]["from"]],
        ["group", "Order", "order-7", "alice"]
    );

    // It is not early, and a retry is dropped once the message has been picked up.
    receiver.answer_all(500);
    let (before, sent) = (receiver.calls().len(), server.login("alice").say("dave", "wait"));
    eventually("it is tried", || receiver.calls().len() > before);
    assert!(crate::support::now_ms() >= sent["at"].as_u64().unwrap() + 500);
    eventually("it waits", || server.webhooks()["backlog"] == 1);
    server.login("dave").ack();
    eventually("it is not tried again", is_idle);
}

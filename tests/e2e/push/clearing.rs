//! Reading or deleting a message removes its notification.

use serde_json::json;

use super::{NOTHING, Rig};
use crate::support::{eventually, numbered, registration};

#[test]
fn every_way_of_reading_clears_each_device_that_was_notified_once() {
    let rig = Rig::start("");
    let users = ["marks", "clears", "leaves", "thread", "delivered"];
    let group = rig.group(&users);
    rig.post(&group, "alice", json!({"body": "root"}));
    users
        .iter()
        .for_each(|user| _ = rig.act(user, "thread.follow", group.with(json!({"thread_seq": 1}))));
    rig.wait_for_backlog(0);
    rig.register(&users);
    rig.act("marks", "push.register", registration("tablet"));
    rig.post(&group, "alice", json!({"body": "reply", "thread_seq": 1}));
    assert_eq!(rig.news().len(), 6);

    rig.act("marks", "push.register", registration("too late"));
    rig.act("marks", "receipt.mark", group.with(json!({"read_seq": 2})));
    assert_eq!(rig.news(), ["marks: badge (0)", "tablet: badge (0)"]);
    rig.act("marks", "receipt.mark", group.with(json!({"thread_seq": 1, "read_seq": 2})));
    rig.act("clears", "conversation.clear", group.with(json!({})));
    rig.act("leaves", "member.remove", group.with(json!({"users": ["leaves"]})));
    rig.act("thread", "receipt.mark", group.with(json!({"thread_seq": 1, "read_seq": 2})));
    rig.act("delivered", "receipt.mark", group.with(json!({"delivered_seq": 2})));
    assert_eq!(
        rig.news(),
        [
            "clears: read (0)",
            "leaves: read (0)",
            "marks: read (0)",
            "tablet: read (0)",
            "thread: root (1)"
        ]
    );
    users.iter().filter(|user| **user != "leaves").for_each(|user| {
        rig.act(user, "conversation.preferences", group.with(json!({"notify": "none"})));
    });
    rig.post(&group, "thread", json!({"body": "seen"}));
    assert_eq!(rig.news(), ["thread: read (0)"]);
}

#[test]
fn deleting_the_message_or_its_conversation_or_erasing_its_sender_clears_it() {
    let rig = Rig::start("");
    rig.register(&["bob", "carol", "dave"]);
    let (small, large) =
        (rig.group(&["bob"]), rig.group(&[vec!["carol".into()], numbered(0..70)].concat()));
    rig.post(&small, "alice", json!({"body": "one"}));
    rig.post(&large, "alice", json!({"body": "zero"}));
    rig.post(&large, "alice", json!({"body": "one"}));
    rig.post(&large, "alice", json!({"body": "two"}));
    rig.say("mallory", "dave", "spam");
    assert!(rig.news().contains(&"carol: two (3)".into()));

    rig.act("alice", "message.delete", large.with(json!({"seq": 2})));
    assert_eq!(rig.news(), ["carol: badge (2)"]);
    rig.act("alice", "message.delete", large.with(json!({"seq": 3})));
    assert_eq!(rig.news(), ["carol: zero (1)"]);
    assert_eq!(rig.service.accepted().pop().unwrap().json["aps"].get("sound"), None);
    rig.act("alice", "message.delete", large.with(json!({"seq": 1})));
    rig.server.api("user.ban", json!({"user": "bob"}));
    rig.server.api("conversation.delete", small.with(json!({})));
    rig.server.api("user.erase", json!({"user": "mallory"}));
    rig.service.wait("dave: deleted (0)");
    assert_eq!(rig.news(), ["bob: deleted (0)", "carol: deleted (0)", "dave: deleted (0)"]);
}

#[test]
fn a_message_that_goes_during_its_call_is_cleared_and_one_that_waits_is_never_sent() {
    let rig = Rig::start("");
    rig.register(&["flying", "waiting"]);
    rig.service.answer(|push| (push.device == "waiting").then(|| (500, json!({}))));
    ["flying", "waiting"].iter().for_each(|user| _ = rig.say("alice", user, "oops"));
    eventually("both are tried", || rig.service.attempts().len() >= 2);
    for user in ["flying", "waiting"] {
        rig.act("alice", "message.delete", json!({"to": user, "seq": 1}));
    }
    // What is left is the call, and the job that will clear it.
    rig.wait_for_backlog(2);
    rig.service.answer_all(200);
    assert_eq!(rig.news(), ["flying: deleted (0)", "flying: oops (1)"]);
}

#[test]
fn the_badge_falls_also_when_what_caused_no_notification_is_read() {
    let rig = Rig::start("");
    rig.register(&["bob"]);
    let group = rig.group(&["bob"]);
    rig.act("bob", "conversation.preferences", group.with(json!({"notify": "mentions"})));
    rig.post(&group, "alice", json!({"body": "chatter"}));
    rig.say("alice", "bob", "hi");
    assert_eq!(rig.news(), ["bob: hi (2)"]);
    rig.act("bob", "receipt.mark", json!({"to": "alice", "read_seq": 1}));
    assert_eq!(rig.news(), ["bob: read (1)"]);
    rig.act("bob", "receipt.mark", group.with(json!({"read_seq": 1})));
    assert_eq!(rig.news(), ["bob: badge (0)"]);
}

#[test]
fn the_badge_falls_however_a_message_that_caused_no_notification_stops_being_unread() {
    let rig = Rig::start("");
    rig.register(&["bob"]);
    let groups @ [answered, marked, shortened, deleted] = &[(); 4].map(|()| rig.group(&["bob"]));
    let large = rig.group(&[vec!["bob".into()], numbered(0..70)].concat());
    for group in groups.iter().chain([&large]) {
        rig.act("bob", "conversation.preferences", group.with(json!({"notify": "none"})));
        rig.post(group, "alice", json!({"body": "chatter"}));
    }
    rig.act("bob", "receipt.mark", marked.with(json!({"read_seq": 1})));
    rig.act("bob", "conversation.mark_unread", marked.with(json!({"seq": 1})));
    assert_eq!(rig.news(), NOTHING);
    rig.say("alice", "bob", "hi");
    assert_eq!(rig.news(), ["bob: hi (6)"]);

    rig.post(answered, "bob", json!({"body": "answer"}));
    assert_eq!(rig.news(), ["bob: badge (5)"]);
    rig.act("bob", "receipt.mark", marked.with(json!({"read_seq": 1})));
    assert_eq!(rig.news(), ["bob: badge (4)"]);
    rig.act("alice", "message.delete", shortened.with(json!({"seq": 1})));
    assert_eq!(rig.news(), ["bob: badge (3)"]);
    for (group, line) in [(deleted, "bob: badge (2)"), (&large, "bob: badge (1)")] {
        rig.server.api("conversation.delete", group.with(json!({})));
        assert_eq!(rig.news(), [line]);
    }
}

#[test]
fn an_unread_reply_comes_back_when_the_message_that_replaced_it_is_read() {
    let rig = Rig::start("");
    rig.register(&["bob"]);
    let group = rig.group(&["bob"]);
    rig.post(&group, "bob", json!({"body": "root"}));
    rig.post(&group, "alice", json!({"body": "reply", "thread_seq": 1}));
    rig.post(&group, "alice", json!({"body": "later"}));
    assert!(rig.news().contains(&"bob: later (1)".into()));
    rig.act("bob", "receipt.mark", group.with(json!({"read_seq": 3})));
    assert_eq!(rig.news(), ["bob: reply (0)"]);
    assert_eq!(rig.service.accepted().pop().unwrap().json["aps"].get("sound"), None);
    rig.act("bob", "receipt.mark", group.with(json!({"thread_seq": 1, "read_seq": 2})));
    assert_eq!(rig.news(), ["bob: read (0)"]);
}

#[test]
fn a_mute_lowers_the_badge_and_deleting_what_was_read_sends_nothing() {
    let rig = Rig::start("");
    rig.register(&["bob"]);
    let group = rig.group(&["bob"]);
    rig.post(&group, "alice", json!({"body": "read"}));
    rig.act("bob", "receipt.mark", group.with(json!({"read_seq": 1})));
    rig.post(&group, "alice", json!({"body": "unread"}));
    assert!(rig.news().contains(&"bob: unread (1)".into()));
    rig.act("alice", "message.delete", group.with(json!({"seq": 1})));
    assert_eq!(rig.news(), NOTHING);
    rig.act("bob", "conversation.mute", group.with(json!({})));
    assert_eq!(rig.news(), ["bob: badge (0)"]);
}

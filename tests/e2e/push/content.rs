//! What a notification says.

use serde_json::json;

use super::Rig;
use crate::support::{numbered, registration};

#[test]
fn it_has_the_senders_name_the_title_a_preview_and_the_badge_of_the_list() {
    let rig = Rig::start("");
    rig.say("carol", "bob", "earlier");
    rig.register(&["bob"]);
    rig.act("alice", "profile.set", json!({"name": "Alice \"A\" <b>"}));
    let group = rig.group(&["bob"]);
    rig.post(&group, "alice", json!({"body": {"text": "Lunch?", "secret": "not shown"}}));
    let push = rig.service.wait("bob: Lunch? (2)");
    assert_eq!(
        push.json["aps"]["alert"],
        json!({"title": "Team", "subtitle": "Alice \"A\" <b>", "body": "Lunch?"})
    );
    assert_eq!(rig.act("bob", "conversation.list", json!({}))["unread_total"], 2);
    assert_eq!(
        [&push.json["tidings"]["conversation"], &push.json["tidings"]["seq"]],
        [&group.id, &json!(1)]
    );
    assert!(!push.json.to_string().contains("not shown"));

    rig.say("dave", "bob", &"👩\u{1}".repeat(3000));
    rig.news();
    let long = rig.service.accepted().pop().unwrap().json;
    let text = long["aps"]["alert"]["body"].as_str().unwrap();
    assert!(text.starts_with("👩\u{1}👩") && text.ends_with('…') && long.to_string().len() <= 4096);
    assert!(!rig.server.output().contains("Lunch") && !rig.server.output().contains("626f62"));
}

#[test]
fn the_user_or_the_operator_can_leave_out_all_content() {
    for (flags, wanted) in [("", false), ("--push-preview off", true)] {
        let rig = Rig::start(flags);
        rig.act("robert", "push.register", registration("phone"));
        let set = rig.act("robert", "settings.set", json!({"push_preview": wanted}));
        assert_eq!(set["settings"]["push_preview"], wanted);
        rig.post(
            &rig.group(&["robert"]),
            "alice",
            json!({"body": "Lunch?", "mentions": ["robert"]}),
        );
        let sent = rig.service.wait("phone: message (1)").json.to_string();
        for content in ["Lunch", "alice", "Team", "robert", "mention"] {
            assert!(!sent.contains(content), "{sent}");
        }
    }
}

#[test]
fn a_burst_is_one_notification_that_sounds_once_and_ends_with_the_last_message() {
    let rig = Rig::start("");
    rig.register(&["bob"]);
    let mut alice = rig.server.login("alice");
    let bodies = numbered(0..300);
    for body in &bodies {
        alice.ok("message.send", json!({"to": "bob", "body": body}));
    }
    rig.news();
    let pushes = rig.service.accepted();
    let (first, last) = (&pushes[0], pushes.last().unwrap());
    assert_eq!(last.line(), format!("bob: {} (300)", bodies[299]));
    assert!(pushes.len() as u64 <= 1 + (last.at - first.at).div_ceil(2000), "{pushes:?}");
    for push in &pushes {
        assert_eq!(
            push.headers["apns-collapse-id"],
            first.json["tidings"]["conversation"].as_str().unwrap()
        );
        assert!(
            push.json["aps"]["sound"].is_string() == (push.at == first.at)
                || push.at > first.at + 25_000
        );
    }

    alice.ok("message.send", json!({"to": "bob", "body": "you!", "mentions": ["bob"]}));
    assert_eq!(rig.service.wait("bob: you! (301)").json["aps"]["sound"], "default");
}

//! Slow mode, and a hook that asks a sender to wait.

use serde_json::json;

use crate::{
    conversations::{Chat, login},
    support::{Deployment, Receiver, assert_error, eventually},
};

#[test]
fn slow_mode_holds_back_members_through_leaving_and_a_restart() {
    let mut server = Deployment::unlimited("");
    let [mut ann, mut eve] = login(&server, ["ann", "eve"]);
    let room = Chat::create(
        &mut ann,
        "group",
        json!({"members": ["eve"], "join": "open", "history": "all"}),
    );
    room.refuses(
        &mut ann,
        "conversation.update",
        json!({"slow_mode_ms": 86_400_001}),
        "bad_request",
    );
    room.ok(&mut ann, "conversation.update", json!({"slow_mode_ms": 600_000}));
    let first = room.with(json!({"key": "k", "body": "one"}));
    let references = [first.clone(), first, room.with(json!({"body": "two"}))]
        .map(|send| eve.request("message.send", send));
    let [sent, repeated, early] = references.map(|reference| eve.answer(reference));
    assert_eq!((&sent["seq"], &sent), (&json!(1), &repeated));
    assert_error(&early, "rate_limited", Some("conversation"));
    assert!((500_000..=600_000).contains(&early["retry_after_ms"].as_u64().unwrap()), "{early}");
    room.edit(&mut eve, 1, "edited");
    room.say_all(&mut ann, &["admins", "are exempt"]);
    eve.say("ann", "elsewhere");

    server.kill_and_restart();
    let [mut ann, mut eve] = login(&server, ["ann", "eve"]);
    room.remove(&mut eve, &["eve"]);
    room.ok(&mut eve, "conversation.join", json!({}));
    room.refuses(
        &mut eve,
        "message.send",
        json!({"body": "reply", "thread_seq": 1}),
        "rate_limited",
    );
    room.ok(&mut ann, "conversation.update", json!({"slow_mode_ms": 100}));
    eventually("the wait is over", || {
        eve.call("message.send", room.with(json!({"body": "two"})))["type"] == "ok"
    });
}

#[test]
fn a_hook_rejects_for_a_while_with_a_time_and_for_good_without_a_usable_one() {
    let receiver = Receiver::start();
    receiver.answer(|call| {
        let verdict =
            json!({"action": "reject", "message": "wait", "retry_after_ms": call["data"]["body"]});
        Some((200, verdict.to_string()))
    });
    // If a bad time made the answer unreadable, this setting would let the message through.
    let server = receiver.for_hook("--before-send-fails open").start();
    let mut ann = server.login("ann");
    for (given, code, told) in [
        (json!(1500), "rate_limited", json!(1500)),
        (json!(0.2), "rate_limited", json!(1)),
        (json!(-1), "forbidden", json!(null)),
        (json!("soon"), "forbidden", json!(null)),
    ] {
        let refusal = ann.call("message.send", json!({"to": "ben", "body": given}));
        assert_error(&refusal, code, Some("body"));
        assert_eq!([&refusal["message"], &refusal["retry_after_ms"]], [&json!("wait"), &told]);
    }
}

//! The before-send hook.

use serde_json::{Value, json};

use super::{create, history};
use crate::{
    conversations::{Chat, column, discard_events, line, login},
    support::{Receiver, assert_error, eventually, keys, numbered},
};

fn verdict(verdict: Value) -> Option<(u16, String)> {
    Some((200, verdict.to_string()))
}

#[test]
fn the_hook_allows_rejects_and_rewrites_what_clients_send_and_edit() {
    let receiver = Receiver::start();
    receiver.answer(|call| match call["data"]["body"].as_str() {
        Some("rude") => verdict(json!({"action": "reject", "message": "be kind"})),
        Some("call 555") => verdict(json!({"action": "rewrite", "body": "call ***"})),
        _ => verdict(json!({"action": "allow"})),
    });
    let server = receiver.for_hook("--before-send-timeout 40s").start();
    let [mut alice, mut bob, mut eve] = login(&server, ["alice", "bob", "eve"]);
    let group =
        create(&server, "group", json!({"external_id": "order-7", "members": ["alice", "bob"]}));
    let keyed = |key, body| group.with(json!({"key": key, "body": body}));

    let references = [("a", "hi"), ("b", "rude"), ("c", "call 555")]
        .map(|(key, body)| alice.request("message.send", keyed(key, body)));
    let [first, rejected, mut rewritten] = references.map(|reference| alice.answer(reference));
    assert_error(&rejected, "forbidden", Some("body"));
    assert_eq!(
        [&first["seq"], &rejected["message"], &rewritten["seq"]],
        [&json!(1), &json!("be kind"), &json!(2)]
    );
    group.refuses(&mut alice, "message.edit", json!({"seq": 1, "body": "rude"}), "forbidden");
    group.edit(&mut alice, 1, "call 555");
    assert_eq!(
        history(&server, &group),
        [
            "key=a seq=1 rev=1 from=alice body=call *** edited",
            "key=c seq=2 from=alice body=call ***"
        ]
    );
    assert!(!json!(bob.take_events(4)).to_string().contains("call 555"));
    alice.ok("message.send", json!({"to": "bob", "body": "direct"}));

    // None of these asks: a retry, a stranger, and the backend.
    rewritten.as_object_mut().unwrap().remove("type");
    assert_eq!(alice.ok("message.send", keyed("c", "call 555")), rewritten);
    assert_error(&alice.call("message.send", keyed("c", "other")), "conflict", Some("key"));
    group.refuses(&mut eve, "message.send", json!({"body": "hi"}), "not_found");
    let channel = create(&server, "channel", json!({"title": "News"}));
    channel.refuses(&mut eve, "message.send", json!({"body": "hi"}), "forbidden");
    channel.refuses(&mut eve, "message.edit", json!({"seq": 1, "body": "hi"}), "forbidden");
    server.api("message.send", group.with(json!({"body": "rude"})));
    server.api("message.send", group.with(json!({"actor": "alice", "body": "rude"})));
    let calls = receiver.calls();
    let mut asked: Vec<_> = calls
        .iter()
        .map(|call| format!("{} {}", line(&call.json["type"]), line(&call.json["data"])))
        .collect();
    asked[..3].sort();
    assert_eq!(
        asked,
        [
            "message.before_send external_id=order-7 key=a from=alice body=hi",
            "message.before_send external_id=order-7 key=b from=alice body=rude",
            "message.before_send external_id=order-7 key=c from=alice body=call 555",
            "message.before_edit external_id=order-7 seq=1 from=alice body=rude",
            "message.before_edit external_id=order-7 seq=1 from=alice body=call 555",
            "message.before_send from=alice to=bob body=direct",
        ]
    );
    assert_eq!(calls[0].json["data"]["conversation"], group.id);
    assert_eq!(server.metric(r#"tidings_before_send_calls_total{outcome="reject"}"#), 2);

    // A key is free again once its conversation is deleted, and so its message is no retry.
    server.api("conversation.delete", group.with(json!({})));
    create(&server, "group", json!({"external_id": "order-7", "members": ["alice"]}));
    assert_error(&alice.call("message.send", keyed("a", "rude")), "forbidden", Some("body"));
    assert_eq!(alice.ok("message.send", keyed("a", "hi"))["seq"], 5);
}

#[test]
fn a_slow_verdict_keeps_its_senders_order_and_holds_up_nobody_else() {
    let receiver = Receiver::start();
    receiver
        .answer(|call| verdict(json!({"action": "allow"})).filter(|_| call["data"]["key"] != "m0"));
    let server = receiver.for_hook("--before-send-timeout 40s").start();
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let references: Vec<_> =
        numbered(0..100).iter().map(|key| alice.start_saying("bob", key)).collect();
    eventually("the hook is asked", || {
        receiver.calls().iter().any(|call| call.json["data"]["key"] == "m0")
    });
    assert_eq!(bob.say("alice", "meanwhile")["seq"], 1);

    receiver.answer(|_| verdict(json!({"action": "allow"})));
    references.into_iter().for_each(|reference| assert_eq!(alice.answer(reference)["type"], "ok"));
    assert_eq!(keys(&bob.take_events(101)[1..]), numbered(0..100));

    // What a client leaves behind when it closes its socket does not outlast a ban.
    receiver.answer(|_| None);
    let [mut mallory] = login(&server, ["mallory"]);
    mallory.start_saying("bob", "parting shot");
    mallory.close();
    eventually("the hook is asked", || receiver.calls().len() == 102);
    server.api("user.ban", json!({"user": "mallory"}));
    eventually("her connection has ended", || server.metric("tidings_connections") == 2);
    receiver.answer(|_| verdict(json!({"action": "allow"})));
    bob.exactly(0);
}

#[test]
fn without_a_verdict_a_message_is_refused_or_let_through_as_chosen() {
    let receiver = Receiver::start();
    let failures = ["silence", "status", "text", "unknown", "empty", "large"];
    receiver.answer(|call| match call["data"]["key"].as_str().unwrap() {
        "silence" => None,
        "status" => Some((500, r#"{"action":"allow"}"#.into())),
        "text" => Some((200, "private words".into())),
        "unknown" => verdict(json!({"action": "private words"})),
        "empty" => verdict(json!({"action": "rewrite"})),
        _ => verdict(json!({"action": "rewrite", "body": "x".repeat(40_000)})),
    });
    let mut server = receiver.for_hook("--before-send-timeout 500ms").start();
    let [mut alice] = login(&server, ["alice"]);
    for key in failures.iter().rev() {
        let reference = alice.start_saying("bob", key);
        assert_error(&alice.answer(reference), "unavailable", None);
    }
    assert_eq!(alice.history("bob").len(), 0);

    server.stop();
    server.setup = server.setup.clone().flags("--before-send-fails open");
    server.start_again();
    let [mut alice] = login(&server, ["alice"]);
    alice.say_all("bob", &failures.map(String::from));
    assert_eq!(column(&alice.history("bob"), "body"), failures.map(|key| format!("text={key}")));
    assert_eq!(server.metric(r#"tidings_before_send_calls_total{outcome="failure"}"#), 6);
    let output = server.output();
    assert!(output.contains("are refused") && output.contains("go through unchecked"), "{output}");
    assert!(!output.contains("private") && !output.contains("in-the-url"), "{output}");
}

#[test]
fn an_answer_with_half_an_emoji_neither_reaches_others_nor_lets_the_original_through() {
    let receiver = Receiver::start();
    receiver.answer(|call| {
        let action = &call["data"]["body"];
        Some((200, format!(r#"{{"action":{action},"body":"cut \ud83d","message":"no \ud83d"}}"#)))
    });
    let server = receiver.for_hook("--before-send-fails open --before-send-timeout 40s").start();
    let [mut alice] = login(&server, ["alice"]);
    let mut send = |body| alice.call("message.send", json!({"to": "bob", "body": body}));
    assert_error(&send("rewrite"), "bad_request", Some("body"));
    assert_eq!(send("reject")["message"], "no \u{fffd}");
    assert_eq!(send("allow")["seq"], 1);
}

#[test]
fn a_hook_that_asks_for_all_is_shown_every_text_and_any_other_hook_no_new_type() {
    let receiver = Receiver::start();
    receiver.answer(|call| match call["data"].to_string() {
        text if text.contains("rude") => verdict(json!({"action": "reject"})),
        text if text.contains("rewrite") => verdict(json!({"action": "rewrite", "body": "x"})),
        _ => verdict(json!({"action": "allow"})),
    });
    let setup = receiver.for_hook("--before-send-fails open --before-send-timeout 40s");
    let mut server = setup.clone().flags("--before-send-events all").start();
    let [mut alice, mut bob, mut eve] = login(&server, ["alice", "bob", "eve"]);
    let keyed = json!({"members": ["bob"], "title": "Trip", "data": [1], "key": "k"});
    let group = Chat::create(&mut alice, "group", keyed.clone());
    group.say(&mut alice, "hi");
    group.react(&mut bob, 1, "+1", true);
    group.ok(&mut alice, "conversation.update", json!({"title": "Tour"}));
    group.add(&mut alice, &["carol"]);
    // None of these asks: a retry, taking a reaction back, a stranger, and the backend.
    alice.ok("group.create", keyed);
    group.react(&mut bob, 1, "+1", false);
    group.refuses(&mut eve, "conversation.update", json!({"title": "Mine"}), "not_found");
    server.api("conversation.update", group.with(json!({"actor": "alice", "title": "Trek"})));
    let asked = receiver.calls().into_iter().map(|mut call| {
        let data = call.json["data"].as_object_mut().unwrap();
        assert_eq!(data.remove("conversation").as_ref(), Some(&group.id));
        assert_eq!(data.remove("kind").unwrap(), "group");
        json!([call.json["type"], call.json["data"]])
    });
    assert_eq!(
        Value::from_iter(asked),
        json!([
            ["conversation.before_create", {"from": "alice", "title": "Trip", "data": [1], "users": ["bob"]}],
            ["message.before_send", {"from": "alice", "body": "hi"}],
            ["message.before_react", {"from": "bob", "seq": 1, "reaction": "+1"}],
            ["conversation.before_update", {"from": "alice", "title": "Tour"}],
            ["member.before_add", {"from": "alice", "users": ["carol"]}],
        ])
    );

    discard_events([&mut bob]);
    let refused = [
        ("message.react", json!({"seq": 1, "reaction": "rude"}), "reaction"),
        ("conversation.update", json!({"title": "rude"}), "title"),
        ("conversation.update", json!({"title": "rewrite"}), "title"),
        ("conversation.update", json!({"data": ["rude"]}), "data"),
        ("member.add", json!({"users": ["rude"]}), "users"),
        ("group.create", json!({"members": ["bob", "rude"]}), "members"),
        ("group.create", json!({"members": ["bob"], "data": "rude"}), "data"),
        ("channel.create", json!({"title": "rude"}), "title"),
    ];
    for (r#type, fields, field) in refused.clone() {
        assert_error(&alice.call(r#type, group.with(fields)), "forbidden", Some(field));
    }
    bob.exactly(0);

    server.stop();
    server.setup = setup;
    server.start_again();
    let ([mut alice], before) = (login(&server, ["alice"]), receiver.calls().len());
    refused.into_iter().for_each(|(r#type, fields, _)| _ = group.ok(&mut alice, r#type, fields));
    assert_eq!(receiver.calls().len(), before);
}

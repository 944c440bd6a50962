//! Webhooks for events and presence: signed, at least once, and bounded.

use std::collections::HashSet;

use serde_json::{Value, json};
use standardwebhooks::Webhook;

use super::create;
use crate::{
    conversations::{Chat, column, drain, lines, login},
    support::{Receiver, Setup, WEBHOOK_SECRET, eventually, keys, numbered, run},
};

const NEXT_SECRET: &str = "whsec_dGhlIHNlY3JldCB0aGF0IGNvbWVzIGFmdGVyIHJvdGF0aW9u";

#[test]
fn each_event_is_posted_as_a_client_gets_it_and_signed_with_every_secret() {
    let receiver = Receiver::start();
    let setup =
        receiver.for_webhooks("--webhook-events message,message.edited,message.deleted,membership");
    let server =
        setup.env("TIDINGS_WEBHOOK_SECRET", &format!("{NEXT_SECRET},{WEBHOOK_SECRET}")).start();
    let [mut alice] = login(&server, ["alice"]);
    let group = create(
        &server,
        "group",
        json!({"external_id": "order-7", "members": ["alice", "bob", "carol"]}),
    );
    // Each is awaited, since a webhook has the message as it is when it is sent.
    alice.write(format!(
        r#"{{"type":"message.send","conversation":{},"body":[12345678901234567890123, 1.10]}}"#,
        group.id
    ));
    receiver.wait("message", 1);
    group.react(&mut alice, 1, "+1", true);
    group.edit(&mut alice, 1, "名前\n");
    receiver.wait("message.edited", 1);
    group.delete(&mut alice, 1);
    group.remove(&mut alice, &["alice"]);

    let mut expected = alice.take_events(6);
    expected.retain(|event| event["type"] != "reaction");
    expected.iter_mut().for_each(|event| event["external_id"] = json!("order-7"));
    eventually("all have come", || receiver.calls().len() >= expected.len());
    let mut calls = receiver.calls();
    calls.sort_by_key(|call| call.id.clone());
    assert_eq!(calls.iter().map(|call| call.json["data"].clone()).collect::<Vec<_>>(), expected);
    assert!(calls[1].text.contains("[12345678901234567890123, 1.10]"));
    for call in &calls {
        let (data, at) = (
            &call.json["data"],
            humantime::parse_rfc3339(call.json["timestamp"].as_str().unwrap()).unwrap(),
        );
        assert_eq!(
            (&call.json["type"], &call.id),
            (&data["type"], &format!("evt_{}", data["id"].as_str().unwrap()))
        );
        assert_eq!(
            data["at"],
            at.duration_since(std::time::UNIX_EPOCH).unwrap().as_millis() as u64
        );
        let verifier = Webhook::new(NEXT_SECRET).unwrap();
        verifier.verify(call.text.as_bytes(), &call.headers).unwrap();
        verifier.verify(format!("{} ", call.text).as_bytes(), &call.headers).unwrap_err();
    }

    let channel = Chat::channel(&mut alice, "News", []);
    channel.say(&mut alice, "post");
    assert!(receiver.wait("message", 2)[1]["body"] == "post");
    eventually("nothing waits", || {
        server.webhooks() == json!({"backlog": 0, "unchecked": 0, "dropped": 0})
    });
}

#[test]
fn webhooks_wait_out_a_failing_endpoint_and_a_crash_and_keep_their_ids() {
    let receiver = Receiver::start();
    receiver.answer_all(503);
    let mut server = receiver.for_webhooks("--webhook-events message").start();
    let [mut alice] = login(&server, ["alice"]);
    // More than a sender holds in memory.
    let sent = alice.say_all("bob", &numbered(0..1500));
    alice.ok("message.delete", json!({"to": "bob", "seq": 1500}));
    eventually("the operator sees it", || {
        server.webhooks()
            == json!({"backlog": 1500, "unchecked": 0, "dropped": 0, "failure": "the answer had status 503"})
    });
    eventually("the gauge shows it", || server.metric("tidings_webhook_backlog") == 1500);
    let refused = receiver.calls();
    assert!(refused.len() < 200, "{} calls to an endpoint that is down", refused.len());

    server.kill();
    receiver.answer_all(200);
    server.start_again();
    let taken = receiver.wait("message", 1500);
    assert_eq!(keys(&taken), numbered(0..1500));
    assert_eq!(column(&taken, "id"), column(&sent, "id"));
    assert!(taken[1499]["deleted"] == true && taken[1499]["body"].is_null());
    let ids: HashSet<_> = receiver.calls().into_iter().map(|call| call.id).collect();
    assert_eq!(ids.len(), 1500);

    // One that is refused, or redirected, is tried again and holds up no other.
    receiver.answer(|call| {
        Some((if call["data"]["key"] == "odd" { 307 } else { 200 }, "x".repeat(100_000)))
    });
    let [mut alice] = login(&server, ["alice"]);
    alice.say_all("bob", &["odd".into(), "next".into()]);
    assert_eq!(receiver.wait("message", 1501)[1500]["key"], "next");
    receiver.answer_all(200);
    receiver.wait("message", 1502);
    eventually("nothing waits", || {
        server.webhooks() == json!({"backlog": 0, "unchecked": 0, "dropped": 0})
    });
    let output = server.output();
    assert!(
        output.contains("webhooks fail")
            && !output.contains("in-the-url")
            && !output.contains("whsec"),
        "{output}"
    );
}

#[test]
fn more_refused_webhooks_than_fit_in_memory_hold_up_no_other_and_are_not_lost() {
    const REFUSED: usize = 1600;
    let receiver = Receiver::start();
    receiver.answer(|call| {
        Some((if call["data"]["from"] == "eve" { 500 } else { 200 }, String::new()))
    });
    let mut server = receiver.for_webhooks("--webhook-events message").start();
    let [mut eve] = login(&server, ["eve"]);
    eve.say_all("bob", &numbered(0..REFUSED));
    // In the same conversation, and so in the same queue.
    server.login("bob").say("eve", "fresh");
    assert_eq!(keys(&receiver.wait("message", 1)), ["fresh"]);
    eventually("the refused ones are counted", || server.webhooks()["backlog"] == REFUSED);

    server.kill();
    receiver.answer_all(200);
    server.start_again();
    eventually("nothing waits", || {
        server.webhooks() == json!({"backlog": 0, "unchecked": 0, "dropped": 0})
    });
    assert_eq!(keys(&receiver.taken("message")[..REFUSED]), numbered(0..REFUSED));
}

#[test]
fn the_backlog_is_bounded_in_number_and_in_age() {
    let receiver = Receiver::start();
    receiver.answer(|_| None);
    let setup = receiver.for_webhooks("--webhook-events message --webhook-timeout 200ms");
    let mut server = setup.clone().flags("--webhook-backlog 40").start();
    let [mut alice] = login(&server, ["alice"]);
    let count = |status: &Value, name: &str| status[name].as_u64().unwrap();
    alice.say_all("bob", &numbered(0..100));
    let mut status = Value::Null;
    eventually("the oldest are dropped", || {
        status = server.webhooks();
        count(&status, "backlog") <= 40 && status["failure"] == "no answer within 200ms"
    });
    let kept = count(&status, "backlog");
    assert!(kept > 0 && kept + count(&status, "dropped") == 100, "{status}");
    assert_eq!(server.metric("tidings_webhook_dropped_total"), 100 - kept);

    server.stop();
    let refusing = Receiver::start();
    server.setup = refusing.for_webhooks("--webhook-events message --webhook-retention 2s");
    refusing.answer_all(503);
    server.start_again();
    server.login("alice").say("bob", "late");
    eventually("all are too old", || {
        server.webhooks() == json!({"backlog": 0, "unchecked": 0, "dropped": 101})
    });
    let tried = |receiver: &Receiver| -> HashSet<_> {
        receiver.calls().iter().filter_map(|call| call.json["data"]["seq"].as_u64()).collect()
    };
    // Failed webhooks are dropped first, so each new one that has failed may spare an older one.
    let spared = tried(&receiver).into_iter().filter(|seq| *seq > 100 - kept).count() as u64;
    assert!(tried(&refusing).into_iter().all(|seq| seq > 100 - kept - spared));
    assert!(server.output().contains("gave up"));
}

#[test]
fn presence_is_posted_when_it_changes_and_a_crash_leaves_nobody_online() {
    let receiver = Receiver::start();
    let mut server =
        receiver.for_webhooks("--webhook-events presence --presence-grace 200ms").start();
    let states = |count| column(&receiver.wait("presence", count), "state");
    let mut bob = server.login("bob");
    bob.ok("settings.set", json!({"presence": "nobody"}));
    assert_eq!(lines(&receiver.wait("presence", 1)), ["state=online user=bob"]);
    server.login("bob").close();
    bob.ok("presence.set", json!({"state": "away"}));
    assert_eq!(states(2), ["online", "away"]);
    drain(&mut bob);
    bob.close();
    assert_eq!(states(3), ["online", "away", "offline"]);

    let _bob = server.login("bob");
    assert_eq!(states(4)[3], "online");
    server.kill_and_restart();
    assert_eq!(states(5)[3..], ["online", "offline"]);
}

#[test]
fn bad_settings_stop_the_start_and_show_no_secret() {
    let (folder, url) = (tempfile::tempdir().unwrap(), Receiver::start().url);
    for (variables, cause) in [
        (&[("WEBHOOK_URL", &*url)][..], "needs TIDINGS_WEBHOOK_SECRET"),
        (&[("BEFORE_SEND_URL", &url)], "--before-send-url needs"),
        (&[("WEBHOOK_URL", &url), ("WEBHOOK_SECRET", "hunter2")], "expected `whsec_`"),
        (
            &[("WEBHOOK_URL", "ftp://hunter2"), ("WEBHOOK_SECRET", WEBHOOK_SECRET)],
            "http:// or https://",
        ),
        (&[("BEFORE_SEND_URL", "")], "TIDINGS_BEFORE_SEND_URL is empty"),
        (
            &[("WEBHOOK_EVENT", "message"), ("WEBHOOK_URL", &url)],
            "\"TIDINGS_WEBHOOK_EVENT\" is not a setting",
        ),
        (&[("WEBHOOK_EVENTS", "messages")], "message.undelivered"),
        (&[("BEFORE_SEND_FAILS", "shut")], "open, closed"),
    ] {
        let setup = variables.iter().fold(Setup::default(), |setup, (name, value)| {
            setup.env(&format!("TIDINGS_{name}"), value)
        });
        let ended = run(setup.serve().current_dir(folder.path()));
        ended.assert_failed(2, cause);
        assert!(!ended.stderr.contains("hunter2"), "{ended:?}");
    }
}

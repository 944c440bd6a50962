//! Pins, and signals.

use serde_json::json;

use super::large_group;
use crate::{
    conversations::{Chat, column, login, paged},
    support::{Deployment, Receiver, assert_error, numbered},
};

#[test]
fn pins_are_limited_listed_last_first_and_hidden_from_those_who_joined_later() {
    let server = Deployment::unlimited("");
    let [mut ann, mut ben] = login(&server, ["ann", "ben"]);
    let group = Chat::group(&mut ann, &[]);
    group.say_all(&mut ann, &numbered(0..99));
    group.add(&mut ann, &["ben"]);
    group.say_all(&mut ann, &["100", "101"]);
    ann.all_ok("message.pin", (1..=100).rev().map(|seq| group.with(json!({"seq": seq}))));
    group.refuses(&mut ann, "message.pin", json!({"seq": 101}), "limit_reached");
    group.delete(&mut ann, 2);
    group.refuses(&mut ann, "message.pin", json!({"seq": 2}), "not_found");
    group.ok(&mut ann, "message.pin", json!({"seq": 101}));
    group.ok(&mut ann, "message.pin", json!({"seq": 3, "on": false}));

    let pins = |socket| {
        column(&paged(socket, ("pin.list", "messages"), group.with(json!({"limit": 30}))), "seq")
    };
    let expected = [101, 1].into_iter().chain(4..=100).map(|seq| seq.to_string());
    assert_eq!(pins(&mut ann), Vec::from_iter(expected));
    assert_eq!(pins(&mut ben), ["101", "100"]);
    assert_eq!(column(&group.events(&mut ben, 5)[3..], "seq"), ["100", "101"]);
}

#[test]
fn a_signal_reaches_the_other_members_who_are_online_in_order_and_is_never_stored() {
    let server = Deployment::unlimited("");
    let [mut ann, mut ben, mut eve] = login(&server, ["ann", "ben", "eve"]);
    let chats = [
        Chat::direct(&mut ann, "ben", "hi"),
        Chat::group(&mut ann, &["ben"]),
        large_group(&mut ann, &["ben"]),
        Chat::channel(&mut ann, "News", [&mut ben]),
    ];
    ben.barrier();
    let cursor = ben.cursor();
    for chat in &chats {
        ann.all_ok("signal", (0..50).map(|number| chat.with(json!({"data": number}))));
        for number in 0..50 {
            let signal = ben.notice("signal");
            assert_eq!(
                [&signal["conversation"], &signal["from"], &signal["data"]],
                [&chat.id, &json!("ann"), &json!(number)]
            );
        }
        server.api("signal", chat.with(json!({"data": null})));
        for socket in [&mut ann, &mut ben] {
            assert_eq!(
                socket.notice("signal"),
                json!({"type": "signal", "conversation": chat.id, "data": null})
            );
        }
    }
    assert_error(
        &ann.call("signal", json!({"to": "ben", "data": "x".repeat(16 << 10)})),
        "too_large",
        Some("data"),
    );
    ben.ok("settings.set", json!({"reachable_by": "contacts"}));
    assert_error(&eve.call("signal", json!({"to": "ben", "data": 1})), "forbidden", None);
    eve.exactly(0);
    let later = server.login_with("ben", json!({"cursor": cursor}));
    assert_eq!(column(&Vec::from(later.events), "type"), ["settings"]);
    assert!(eve.notices.iter().chain(&later.notices).all(|frame| frame["type"] != "signal"));
}

#[test]
fn with_a_hook_a_signal_needs_its_consent() {
    let receiver = Receiver::start();
    receiver.answer(|call| {
        let action = if call["data"]["data"] == "rude" { "reject" } else { "allow" };
        Some((200, json!({"action": action}).to_string()))
    });
    for (flags, outcomes) in [
        ("", ["error", "error"]),
        ("--allow-unchecked signal", ["ok", "ok"]),
        ("--allow-unchecked signal --deny direct.start", ["error", "error"]),
        ("--before-send-events all", ["ok", "error"]),
    ] {
        let server = receiver.for_hook(flags).start();
        let mut ann = server.login("ann");
        let sent = ["kind", "rude"]
            .map(|data| ann.call("signal", json!({"to": "ben", "data": data}))["type"].take());
        assert_eq!(sent, outcomes, "{flags}");
        server.api("signal", json!({"actor": "ann", "to": "ben", "data": "rude"}));
    }
    assert_eq!(column(&receiver.taken("signal.before_send"), "to"), ["ben", "ben"]);
}

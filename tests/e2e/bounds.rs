//! Promise 8: a slow or noisy client costs only itself.

use serde_json::json;
use tokio_tungstenite::tungstenite::Message;

use crate::support::{Deployment, Proxy, Socket, eventually, keys, now_ms, numbered};

const MIB: u64 = 1 << 20;

/// The twenty members are devices of two users here, and eighteen of them stop reading.
#[test]
fn readers_that_stop_cost_bounded_memory_hold_nobody_up_and_catch_up_later() {
    const COUNT: usize = 10_000;
    let server = Deployment::unlimited("--idle-timeout 10m");
    let mut alice = server.login("alice");
    let mut reader = server.login("bob");
    let mut stalled: Vec<_> = (0..18).map(|_| server.login("bob")).collect();
    let before = server.resident_bytes();

    let body = "x".repeat(4096);
    for chunk in numbered(0..COUNT).chunks(50) {
        let sends = chunk.iter().map(|key| json!({"to": "bob", "key": key, "body": body}));
        alice.all_ok("message.send", sends);
        for socket in [&mut alice, &mut reader] {
            assert_eq!(keys(&socket.take_events(chunk.len())), chunk);
        }
    }
    assert!(server.metric("tidings_queue_overflows_total") >= 18);
    // Each stalled device is 40 MiB behind. The allowance is for the store's buffers.
    let grown = server.resident_bytes().saturating_sub(before) / MIB;
    assert!(grown < 200, "the server grew by {grown} MiB");

    let late = &mut stalled[0];
    alice.say("bob", &format!("m{COUNT}"));
    let events = late.exactly(COUNT + 1);
    assert_eq!(keys(&events), numbered(0..COUNT + 1));
    assert!(events[..COUNT].iter().all(|event| event["body"] == body));
}

#[test]
fn answers_that_are_not_read_do_not_pile_up() {
    let server = Deployment::unlimited("--idle-timeout 10m");
    let mut greedy = server.login("greedy");
    greedy.all_ok("message.send", (0..8).map(|_| json!({"to": "bob", "body": "x".repeat(30_000)})));
    let mut alice = server.login("alice");
    let before = server.resident_bytes();

    // 115 MiB of answers.
    let asked: Vec<_> =
        (0..500).map(|_| greedy.request("message.list", json!({"to": "bob"}))).collect();
    let mut peak = before;
    for key in numbered(0..500) {
        alice.say("carol", &key);
        peak = peak.max(server.resident_bytes());
    }
    assert!(peak - before < 40 * MIB, "the server grew by {} MiB", (peak - before) / MIB);
    for reference in asked {
        assert_eq!(greedy.answer(reference)["messages"][7]["seq"], 8);
    }
}

#[test]
fn every_kind_of_flood_closes_the_flooder_and_not_its_neighbour_on_the_same_proxy() {
    let server = Deployment::with("--rate 1/h --burst 10");
    let proxy = Proxy::to(server.address());
    let login = |user| Socket::open(proxy.address).login(user, json!({}));
    let mut neighbour = login("neighbour");
    for (kind, frame) in [
        ("malformed", Message::text("{")),
        ("binary", Message::binary("{}")),
        ("pings", Message::Ping("".into())),
        ("over quota", Message::text(r#"{"type":"message.send","to":"bob","body":1}"#)),
        ("acks", Message::text(json!({"type": "ack", "cursor": neighbour.cursor()}).to_string())),
    ] {
        let mut flooder = login("flooder");
        // Bursts with a round trip between them, so that little is unread when the close comes.
        for _ in 0..500 {
            (0..200).for_each(|_| flooder.write(frame.clone()));
            let probe = flooder.request("no.such.request", json!({}));
            let answered = |socket: &mut Socket| {
                socket.answers.pop_front().filter(|answer| answer["ref"] == probe)
            };
            if flooder.wait_or_end("the probe", answered).is_none() {
                break;
            }
        }
        assert_eq!(flooder.closed, Some(4003), "{kind}");
        neighbour.say("bob", kind);
    }
}

#[test]
fn the_flood_guard_spares_a_client_within_a_raised_quota() {
    let server = Deployment::start();
    let raise = json!({"user": "alice", "rate": "100000/s", "burst": 100_000});
    assert_eq!(server.admin("quota.set", raise).status, 200);
    server.wait_for_quota_propagation();
    let mut alice = server.login("alice");
    for chunk in numbered(0..8000).chunks(1000) {
        alice.say_all("bob", chunk);
        for (cursor, _) in std::mem::take(&mut alice.cursors) {
            alice.write(json!({"type": "ack", "cursor": cursor}).to_string());
        }
    }
    assert_eq!(keys(&alice.exactly(8000)), numbered(0..8000));
}

#[test]
fn a_shop_hears_from_its_10001st_customer() {
    let server = Deployment::unlimited("");
    let mut shop = server.login("shop");
    for peers in numbered(0..10_000).chunks(500) {
        shop.all_ok("message.send", peers.iter().map(|peer| json!({"to": peer, "body": 1})));
    }
    let mut bob = server.login("bob");
    bob.say("shop", "hello");
    bob.ok("group.create", json!({"members": ["shop"]}));
    server.api("message.send", json!({"to": "shop", "body": "notice"}));
    assert_eq!(shop.ok("conversation.list", json!({"limit": 1}))["unread_total"], 2);
}

#[test]
fn a_client_that_acknowledges_is_not_silent_while_its_socket_is_blocked() {
    let server = Deployment::unlimited("--idle-timeout 2s");
    let mut bob = server.login("bob");
    let ack = json!({"type": "ack", "cursor": bob.cursor()}).to_string();
    let (mut alice, sent) = (server.login("alice"), numbered(0..500));
    // Bob reads nothing, for far more than the kernel's buffers hold and for two timeouts after that.
    for key in &sent {
        alice.ok("message.send", json!({"to": "bob", "key": key, "body": "x".repeat(32_000)}));
        bob.write(ack.clone());
    }
    let until = now_ms() + 4000;
    eventually("two timeouts have passed", || {
        bob.write(ack.clone());
        now_ms() > until
    });
    assert_eq!(keys(&bob.take_events(sent.len())), sent);
}

//! Promise 3: no gap and no repeat, or an explicit `reset`.

use std::thread;

use serde_json::{Value, json};

use crate::support::{
    Deployment, Proxy, Socket, Traffic, assert_error, eventually, keys, numbered,
};

/// Bob connects, is told how he resumed, and gets exactly these messages.
#[track_caller]
fn bob_gets(server: &Deployment, hello: Value, resumed: &str, expected: &[&str]) -> Socket {
    let mut bob = server.login_with("bob", hello);
    assert_eq!(bob.welcome["resumed"], resumed);
    assert_eq!(keys(&bob.exactly(expected.len())), expected);
    bob
}

/// Only each conversation has an order.
fn by_conversation(events: &[Value]) -> Vec<&Value> {
    let mut events: Vec<_> = events.iter().collect();
    events.sort_by_key(|event| event["conversation"].as_str());
    events
}

#[test]
fn every_cursor_ever_seen_resumes_with_exactly_the_rest() {
    let mut server = Deployment::unlimited("");
    let senders = ["alice", "carol", "dave"];
    for sender in senders {
        server.login(sender).say_all("bob", &numbered(0..150));
    }
    let mut bob = server.login("bob");
    for (number, key) in numbered(150..165).iter().enumerate() {
        server.login(senders[number % 3]).say("bob", key);
    }
    bob.ok("contact.add", json!({"user": "alice"}));
    bob.say("alice", "own");
    let mut all = bob.exactly(450 + 15 + 2);
    assert!(bob.cursors.len() > 10, "expected pages of backlog, then live frames");

    server.kill_and_restart();
    let mut alice = server.login_with("alice", json!({"start": "now"}));
    alice.say("bob", "after the restart");
    all.extend(alice.take_events(1));
    for (cursor, seen) in &bob.cursors {
        let mut resumed = server.login_with("bob", json!({"cursor": cursor}));
        assert_eq!(resumed.welcome["resumed"], "cursor");
        let rest = resumed.exactly(all.len() - seen);
        assert!(by_conversation(&rest) == by_conversation(&all[*seen..]), "after {seen} events");
    }
}

#[test]
fn reconnecting_again_and_again_in_a_stream_of_messages_misses_none() {
    const COUNT: usize = 1500;
    let server = Deployment::unlimited("");
    let (mut alice, mut bob) = (server.login("alice"), server.login("bob"));
    let mut seen = Vec::new();
    thread::scope(|scope| {
        scope.spawn(|| {
            numbered(0..COUNT).chunks(5).for_each(|keys| drop(alice.say_all("bob", keys)))
        });
        while seen.len() < COUNT {
            seen.extend(bob.take_events(1));
            seen.extend(bob.events.drain(..));
            bob = server.login_with("bob", json!({"cursor": bob.cursor()}));
        }
    });
    bob.exactly(0);
    assert_eq!(keys(&seen), numbered(0..COUNT));
}

#[test]
fn a_cursor_beats_the_device_which_beats_what_no_device_acknowledged() {
    let mut server = Deployment::start();
    let mut alice = server.login("alice");
    alice.say("bob", "a");
    let mut phone = bob_gets(&server, json!({"device": "phone"}), "new", &["a"]);
    // Receiving is not acknowledging.
    let mut laptop = bob_gets(&server, json!({"device": "laptop"}), "new", &["a"]);
    phone.ack();
    let after_a = phone.cursor();
    alice.say("bob", "b");
    laptop.exactly(1);
    laptop.ack();
    alice.say("bob", "c");

    for _ in 0..2 {
        bob_gets(&server, json!({"device": "phone"}), "device", &["b", "c"]);
        bob_gets(&server, json!({"device": "laptop"}), "device", &["c"]);
        bob_gets(&server, json!({"device": "laptop", "cursor": after_a}), "cursor", &["b", "c"]);
        bob_gets(&server, json!({"device": "tablet"}), "new", &["c"]);
        bob_gets(&server, json!({}), "new", &["c"]);
        server.kill_and_restart();
    }
    let mut alice = server.login_with("alice", json!({"device": "phone"}));
    assert_eq!(alice.welcome["resumed"], "new");
    alice.exactly(3);
}

#[test]
fn an_ack_without_a_ref_is_stored_whether_the_socket_stays_or_closes() {
    let server = Deployment::unlimited("");
    let mut alice = server.login("alice");
    for (device, stays) in [("phone", true), ("laptop", false)] {
        alice.say("bob", device);
        let mut bob = bob_gets(&server, json!({"device": device}), "new", &[device]);
        bob.write(json!({"type": "ack", "cursor": bob.cursor()}).to_string());
        if !stays {
            bob.close();
        }
        let resume = || server.login_with("bob", json!({"device": device}));
        // The node that took the ack knows of it before it is stored, so every node is asked.
        let is_known = |_| resume().welcome["resumed"] == "device";
        eventually("the ack is stored", || (0..server.node_count()).all(is_known));
        resume().exactly(0);
    }
}

#[test]
fn an_ack_without_a_device_still_counts_for_the_user() {
    let server = Deployment::start();
    server.login("alice").say("bob", "a");
    bob_gets(&server, json!({}), "new", &["a"]).ack();
    bob_gets(&server, json!({}), "new", &[]);
}

#[test]
fn start_now_skips_the_backlog_without_acknowledging_it() {
    let server = Deployment::start();
    let mut alice = server.login("alice");
    alice.say("bob", "old");
    let mut bob = bob_gets(&server, json!({"start": "now"}), "now", &[]);
    alice.say("bob", "new");
    assert_eq!(keys(&bob.exactly(1)), ["new"]);
    bob_gets(&server, json!({}), "new", &["old", "new"]);
}

/// Scaled down from 200,000 for a debug build. How fast it is, is a matter for a benchmark.
#[test]
fn a_long_acknowledged_past_is_not_sent_again() {
    let server = Deployment::unlimited("");
    let mut alice = server.login("alice");
    for keys in numbered(0..20_000).chunks(500) {
        alice.say_all("bob", keys);
        alice.take_events(keys.len());
    }
    let mut bob = server.login_with("bob", json!({"device": "phone"}));
    assert_eq!(keys(&bob.exactly(20_000)), numbered(0..20_000));
    bob.ack();
    bob.close();

    let waiting = ["a", "b", "c", "d", "e"];
    alice.say_all("bob", &waiting.map(str::to_owned));
    let bob = bob_gets(&server, json!({"device": "phone"}), "device", &waiting);
    assert!(bob.frame_types.len() < 12, "{:?}", bob.frame_types);
}

#[test]
fn what_a_proxy_discarded_arrives_after_the_timeout_once_and_in_order() {
    let server = Deployment::with("--idle-timeout 2s --heartbeat 500ms");
    let proxy = Proxy::to(server.address());
    let bob = Socket::open(proxy.address).login("bob", json!({"device": "phone"}));
    proxy.set(Traffic::Discard);
    server.login("alice").say_all("bob", &numbered(0..20));
    eventually("the server gives up on Bob", || server.metric("tidings_connections") == 0);

    for hello in [json!({"device": "phone"}), json!({"cursor": bob.cursor()})] {
        assert_eq!(keys(&server.login_with("bob", hello).exactly(20)), numbered(0..20));
    }
}

#[test]
fn a_cursor_from_other_data_gets_a_reset_and_no_replay() {
    let foreign = Deployment::start().login("bob").cursor();
    let server = Deployment::start();
    let mut alice = server.login("alice");
    alice.say("bob", "old");

    let mut bob = bob_gets(&server, json!({"cursor": foreign}), "cursor", &[]);
    assert_eq!(bob.frame_types[..3], ["ok", "reset", "synced"]);
    let reset = bob.notice("reset");
    assert_eq!(reset, json!({"type": "reset", "reason": "rewound", "cursor": reset["cursor"]}));
    assert_error(&bob.call("ack", json!({"cursor": foreign})), "bad_request", Some("cursor"));

    alice.say("bob", "new");
    assert_eq!(keys(&bob.exactly(1)), ["new"]);
    bob_gets(&server, json!({"cursor": reset["cursor"]}), "cursor", &["new"]);
}

#[test]
fn a_cursor_older_than_the_retention_gets_a_reset_and_the_history_stays() {
    let server = Deployment::unlimited("--inbox-retention 3s");
    let mut alice = server.login("alice");
    let mut bob = server.login_with("bob", json!({"device": "phone"}));
    bob.barrier();
    bob.ack();
    alice.say("bob", "old");

    let resume = || server.login_with("bob", json!({"cursor": bob.cursor()}));
    eventually("the message expires", || {
        let mut resumed = resume();
        let was_reset = resumed.frame_types[1] == "reset";
        // Never silently without the message.
        resumed.exactly(if was_reset { 0 } else { 1 });
        was_reset
    });
    assert_eq!(resume().notice("reset")["reason"], "expired");
    let mut phone = bob_gets(&server, json!({"device": "phone"}), "device", &[]);
    assert_eq!(phone.notice("reset")["reason"], "expired");
    assert_eq!(keys(&phone.history("alice")), ["old"]);
    assert_eq!(alice.say("bob", "new")["seq"], 2);
    assert_eq!(keys(&phone.exactly(1)), ["new"]);
}

#[test]
fn devices_beyond_the_limit_are_forgotten_but_never_the_one_that_asks() {
    let server = Deployment::unlimited("");
    server.login_with("bob", json!({"device": "phone"})).ack();
    server.login("alice").say("bob", "a");
    let open_tab = |tab| server.login_with("bob", json!({"device": tab, "start": "now"})).ack();
    numbered(0..100).into_iter().for_each(open_tab);
    bob_gets(&server, json!({"device": "phone"}), "device", &["a"]);
    open_tab("one more".into());
    open_tab("and another".into());
    bob_gets(&server, json!({"device": "phone"}), "new", &[]);
}

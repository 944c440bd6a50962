//! Promise 5: retries are safe.

use serde_json::{Value, json};

use crate::support::{Deployment, Proxy, Socket, Traffic, assert_error, keys, numbered};

fn after(earlier: &str, key: &str) -> Value {
    json!({"to": "bob", "key": key, "after_key": earlier, "body": key})
}

#[test]
fn a_key_gives_the_first_answer_again_across_reconnects_and_restarts() {
    let mut server = Deployment::start();
    let mut alice = server.login("alice");
    let first = alice.say("bob", "once");
    assert_eq!(alice.say("bob", "once"), first);
    assert_eq!(server.login("alice").say("bob", "once"), first);
    assert_eq!(keys(&alice.exactly(1)), ["once"]);

    server.kill_and_restart();
    assert_eq!(server.login("alice").say("bob", "once"), first);
    server.stop();
    server.start_again();
    let mut alice = server.login("alice");
    let by_id =
        json!({"conversation": first["conversation"], "key": "once", "body": {"text": "once"}});
    assert_eq!(alice.ok("message.send", by_id), first);

    assert_eq!(alice.say("bob", "next")["seq"], 2);
    assert_eq!(keys(&server.login("bob").exactly(2)), ["once", "next"]);
}

/// A key above all of its sender's earlier ones is not looked up.
#[test]
fn a_key_is_remembered_in_whatever_order_keys_come_and_after_leaving_and_returning() {
    let mut server = Deployment::start();
    let made = server.login("alice").ok("group.create", json!({"members": ["bob"]}));
    let group = &made["conversation"];
    let send = |server: &Deployment, keys: &[&str]| -> Vec<_> {
        let sends = keys.iter().map(|key| json!({"conversation": group, "key": key, "body": 1}));
        let answers = server.login("bob").all_ok("message.send", sends);
        answers.iter().map(|answer| answer["seq"].as_u64().unwrap()).collect()
    };
    assert_eq!(send(&server, &["5", "5", "10", "9", "5", "10"]), [1, 1, 2, 3, 1, 2]);
    assert_eq!(send(&server, &["10", "9", "11"]), [2, 3, 4]);
    server.kill_and_restart();
    assert_eq!(send(&server, &["11", "4", "12"]), [4, 5, 6]);
    for change in ["member.remove", "member.add"] {
        server.api(change, json!({"conversation": group, "users": ["bob"]}));
    }
    assert_eq!(send(&server, &["4", "13"]), [5, 7]);
    assert_eq!(send(&server, &["12", "13"]), [6, 7]);
}

#[test]
fn a_key_with_another_body_is_a_conflict() {
    let mut server = Deployment::start();
    let changed = json!({"to": "bob", "key": "k", "body": "changed"});
    let mut alice = server.login("alice");
    let (first, second) =
        (alice.start_saying("bob", "k"), alice.request("message.send", changed.clone()));
    assert_eq!(alice.answer(first)["seq"], 1);
    assert_error(&alice.answer(second), "conflict", None);

    server.kill_and_restart();
    assert_error(&server.login("alice").call("message.send", changed), "conflict", None);
    assert_eq!(server.login("bob").exactly(1)[0]["body"], json!({"text": "k"}));
}

#[test]
fn a_key_belongs_to_one_sender_in_one_conversation() {
    let server = Deployment::start();
    let (mut alice, mut bob) = (server.login("alice"), server.login("bob"));
    assert_eq!(alice.say("bob", "k")["seq"], 1);
    assert_eq!(bob.say("alice", "k")["seq"], 2);
    assert_eq!(alice.say("carol", "k")["seq"], 1);
    alice.exactly(3);
}

#[test]
fn equal_sends_without_a_key_are_separate_messages() {
    let server = Deployment::start();
    let mut alice = server.login("alice");
    for seq in 1..=2 {
        assert_eq!(alice.ok("message.send", json!({"to": "bob", "body": "same"}))["seq"], seq);
    }
    assert!(server.login("bob").exactly(2).iter().all(|event| event.get("key").is_none()));
}

#[test]
fn a_lost_answer_retried_on_two_connections_at_once_is_one_message() {
    let server = Deployment::unlimited("");
    let proxy = Proxy::to(server.address());
    let mut unlucky = Socket::open(proxy.address).login("alice", json!({}));
    let mut bob = server.login("bob");
    proxy.set(Traffic::DropAnswers);
    unlucky.start_saying("bob", "m0");
    let mut delivered = bob.take_events(1);

    // The first key is stored already. For the others, the two connections race.
    let mut both = [server.login("alice"), server.login("alice")];
    for (number, key) in numbered(0..50).iter().enumerate() {
        let references = both.each_mut().map(|socket| socket.start_saying("bob", key));
        let answer = both[0].answer(references[0]);
        assert_eq!(both[1].answer(references[1]), answer);
        delivered.extend(bob.take_events(number + 1 - delivered.len()));
        assert_eq!(answer["id"], delivered[number]["id"]);
    }
    bob.exactly(0);
    assert_eq!(keys(&delivered), numbered(0..50));
}

#[test]
fn after_key_holds_back_whatever_follows_a_refused_send() {
    let server = Deployment::start();
    let mut alice = server.login("alice");
    let too_large = json!({"to": "bob", "key": "b", "after_key": "a", "body": "x".repeat(40_000)});
    let first = alice.start_saying("bob", "a");
    let rest = [too_large, after("b", "c"), after("c", "d")];
    let rest = rest.map(|fields| alice.request("message.send", fields));
    assert_eq!(alice.answer(first)["seq"], 1);
    for (reference, code) in rest.into_iter().zip(["too_large", "conflict", "conflict"]) {
        assert_error(&alice.answer(reference), code, None);
    }

    alice.all_ok("message.send", [after("a", "b"), after("b", "c"), after("c", "d")].into_iter());
    assert_eq!(keys(&server.login("bob").exactly(4)), ["a", "b", "c", "d"]);
}

#[test]
fn after_key_means_a_key_of_the_same_sender_and_conversation_however_old() {
    let mut server = Deployment::start();
    let mut alice = server.login("alice");
    alice.say("bob", "own");
    alice.say("carol", "elsewhere");
    server.login("bob").say("alice", "his");
    server.kill_and_restart();

    let mut alice = server.login("alice");
    for earlier in ["elsewhere", "his", "next"] {
        assert_error(&alice.call("message.send", after(earlier, "next")), "conflict", None);
    }
    assert_eq!(alice.ok("message.send", after("own", "next"))["seq"], 3);
}

//! Promise 7: one budget per user.

use std::{thread, time::Duration};

use serde_json::{Value, json};

use crate::support::{Deployment, Socket, TIMEOUT, assert_error, token};

fn send() -> Value {
    json!({"to": "bob", "body": "hi"})
}

/// Pipelines 20 sends on each socket at once, and counts those that are accepted.
pub fn accepted(sockets: &mut [Socket]) -> usize {
    for _ in 0..20 {
        sockets.iter_mut().for_each(|socket| _ = socket.request("message.send", send()));
    }
    let answers = sockets.iter_mut().flat_map(|socket| [(); 20].map(|()| socket.next_answer()));
    let (ok, refused): (Vec<_>, Vec<_>) = answers.partition(|answer| answer["type"] == "ok");
    refused.iter().for_each(|answer| assert_error(answer, "rate_limited", None));
    ok.len()
}

fn change(server: &Deployment, command: &str) {
    assert_eq!(server.cli(command).code, Some(0));
    server.wait_for_quota_propagation();
}

#[test]
fn all_connections_of_a_user_share_one_budget_and_a_reconnect_does_not_refill_it() {
    let server = Deployment::with("--rate 1/h --burst 25");
    assert_eq!(accepted(&mut ["alice"; 3].map(|user| server.login(user))), 25);
    assert_eq!(accepted(&mut [server.login("alice")]), 0);
    assert_eq!(accepted(&mut [server.login("carol")]), 20);
    server.login("bob").exactly(45);
}

#[test]
fn waiting_for_retry_after_is_enough_however_often_one_asked() {
    let server = Deployment::with("--rate 5/s --burst 2");
    let mut alice = server.login("alice");
    for _ in 0..4 {
        // Only the last answer counts: a later success would have spent what the wait earns.
        let mut last_of_20 = || {
            let asked = [(); 20].map(|()| alice.request("message.send", send()));
            asked.map(|reference| alice.answer(reference))[19].take()
        };
        let refusal = (0..50).map(|_| last_of_20()).find(|answer| answer["type"] != "ok").unwrap();
        assert_error(&refusal, "rate_limited", None);
        let wait = refusal["retry_after_ms"].as_u64().unwrap();
        assert!((1..=200).contains(&wait), "{refusal}");
        thread::sleep(Duration::from_millis(wait));
        alice.ok("message.send", send());
    }
}

#[test]
fn each_kind_of_request_has_a_budget_of_its_own() {
    let quotas = ["read", "presence", "update"].map(|action| format!("--quota {action}=1/h:2"));
    let server = Deployment::with(&format!("--rate 1/h --burst 2 {}", quotas.join(" ")));
    let mut alice = server.login("alice");
    for (r#type, fields) in [
        ("message.send", send()),
        ("message.list", json!({"to": "bob"})),
        ("presence.watch", json!({"users": ["bob"]})),
        ("contact.add", json!({"user": "bob"})),
    ] {
        alice.ok(r#type, fields.clone());
        alice.ok(r#type, fields.clone());
        let refusal = alice.call(r#type, fields);
        assert_error(&refusal, "rate_limited", None);
        let wait = Duration::from_millis(refusal["retry_after_ms"].as_u64().unwrap());
        assert!(Duration::from_secs(3600).checked_sub(wait).unwrap() < TIMEOUT, "{refusal}");
    }
    for (r#type, fields) in [
        ("contact.list", json!({})),
        ("settings.get", json!({})),
        ("presence.set", json!({"state": "away"})),
        ("contact.remove", json!({"user": "bob"})),
        ("settings.set", json!({"presence": "nobody"})),
    ] {
        assert_error(&alice.call(r#type, fields), "rate_limited", None);
    }
}

#[test]
fn a_hello_over_the_quota_may_be_tried_again_on_the_same_socket() {
    let server = Deployment::with("--quota connect=1/h:1");
    let mut first = server.login("alice");
    let mut second = server.socket();
    assert_error(&second.call("hello", json!({"token": token("alice")})), "rate_limited", None);
    first.barrier();
    change(&server, "quota set alice --action connect --rate 1000/s --burst 10");
    second.login("alice", json!({})).barrier();
}

#[test]
fn an_override_applies_to_open_connections_and_only_to_its_user() {
    let server = Deployment::with("--rate 1/h --burst 5");
    let [mut alice, mut carol, mut dave] =
        ["alice", "carol", "dave"].map(|user| [server.login(user), server.login(user)]);
    assert_eq!(accepted(&mut alice), 5);

    change(&server, "quota set alice --rate 100000/s --burst 1000");
    change(&server, "quota set carol --burst 2");
    assert_eq!([&mut alice, &mut carol, &mut dave].map(|user| accepted(user)), [40, 2, 5]);
    change(&server, "quota unset alice");
    assert!(accepted(&mut alice) <= 5);
}

#[test]
fn an_override_and_its_removal_survive_a_crash() {
    let mut server = Deployment::with("--rate 1/h --burst 5");
    change(&server, "quota set alice --rate 2/h --burst 8");
    change(&server, "quota set carol --burst 1");
    change(&server, "quota unset carol");
    server.kill_and_restart();

    let alice = server.login("alice");
    assert_eq!(alice.welcome["limits"]["quotas"]["send"], json!({"rate": "2/h", "burst": 8}));
    assert_eq!([accepted(&mut [alice]), accepted(&mut [server.login("carol")])], [8, 5]);
}

#[test]
fn a_wait_never_goes_beyond_the_end_of_its_quota() {
    let server = Deployment::start();
    change(&server, "quota set --tier slow --rate 1/h --burst 1");
    change(&server, "quota set alice --rate 1/h --burst 1 --for 5m");
    change(&server, "quota assign carol slow --for 5m");
    for user in ["alice", "carol"] {
        let mut socket = server.login(user);
        socket.ok("message.send", send());
        // The gateway answers the second from its memory of the first.
        for refusal in [(); 2].map(|()| socket.call("message.send", send())) {
            let wait = Duration::from_millis(refusal["retry_after_ms"].as_u64().unwrap());
            assert!(Duration::from_secs(300).checked_sub(wait).unwrap() < 2 * TIMEOUT, "{refusal}");
        }
    }
}

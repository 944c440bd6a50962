//! The quotas that count cost: `storage` and `reach`. In a cluster, logins take turns on the nodes.

use std::{ops::Range, thread, time::Duration};

use serde_json::{Value, json};

use crate::{
    operations::{assert_line, pick},
    support::{Deployment, Socket, assert_error, eventually},
};

const HOUR_MS: u64 = 3_600_000;

/// The owner of the user's buckets learns of a cost a moment after the answer.
fn wait_for_left(server: &Deployment, user: &str, action: &str, is_so: impl Fn(i64) -> bool) {
    eventually("the cost is charged", || {
        let quotas = server.admin("quota.get", json!({"user": user, "action": action})).json();
        quotas["quotas"][0]["left"].as_i64().is_some_and(&is_so)
    });
}

/// What `top` has for the user. It counts a cost before the answer is sent.
fn charged(server: &Deployment, user: &str, quota: &str) -> u64 {
    let top = server.admin("top", json!({"window_ms": 300_000})).json();
    let entry = top[quota].as_array().unwrap().iter().find(|entry| entry["user"] == user);
    entry.map_or(0, |entry| entry["count"].as_u64().unwrap())
}

/// Returns `retry_after_ms`.
fn assert_used_up(answer: &Value, quota: &str) -> u64 {
    assert_error(answer, "rate_limited", None);
    assert!(answer["message"].as_str().unwrap().contains(&format!("`{quota}`")), "{answer}");
    answer["retry_after_ms"].as_u64().unwrap()
}

fn people(numbers: Range<usize>) -> Vec<String> {
    numbers.map(|number| format!("p{number}")).collect()
}

fn text_to(user: &str, bytes: usize) -> Value {
    json!({"to": user, "body": "x".repeat(bytes)})
}

#[test]
fn the_defaults_show_in_hello_and_in_quota() {
    let server = Deployment::start();
    let quotas = &server.login("alice").welcome["limits"]["quotas"];
    assert_eq!(quotas["storage"], json!({"rate": "44739242/h", "burst": 480 << 20}));
    assert_eq!(quotas["reach"], json!({"rate": "208/h", "burst": 10_000}));
    let shown = server.cli("quota get alice").stdout;
    assert_line(&shown, "storage 1GiB/d 480MiB 480.0 MiB the server's settings");
    assert_line(&shown, "reach 5000/d 10000 10000 the server's settings");
}

#[test]
fn storage_counts_the_body_and_the_fan_out_but_no_retry_refusal_or_system_message() {
    let server = Deployment::start();
    let mut alice = server.login("alice");
    let group = alice.ok("group.create", json!({"members": people(0..30)}))["conversation"].take();
    alice.say("bob", "first");
    let mut cost_of = |fields: Value| {
        let before = charged(&server, "alice", "storage");
        alice.call("message.send", fields);
        charged(&server, "alice", "storage") - before
    };
    let short = cost_of(text_to("bob", 1));
    assert!((235..1000).contains(&short), "{short}");
    assert!((20_000..20_010).contains(&(cost_of(text_to("bob", 20_001)) - short)));
    let to_group = json!({"conversation": group, "key": "k", "body": "x"});
    assert!(cost_of(to_group.clone()) > short + 29 * 100);
    assert_eq!(cost_of(to_group), 0);
    assert_eq!(cost_of(json!({"to": "bob", "body": "x", "reply_to_seq": 99})), 0);

    server.api("message.send", json!({"conversation": group, "body": "from the system"}));
    let total = charged(&server, "alice", "storage");
    assert_eq!(server.metric("tidings_charged_bytes_total"), total);
    assert_line(&server.cli("top").stdout, &format!("{:.1} KiB alice", total as f64 / 1024.0));
}

#[test]
fn a_user_in_debt_adds_nothing_on_any_connection_but_can_still_read_and_tidy_up() {
    let server = Deployment::with("--quota storage=1KiB/h:16KiB");
    let (mut bob, mut first) = (server.login("bob"), server.login("alice"));
    let group = bob.ok("group.create", json!({"members": ["alice"]}))["conversation"].take();
    bob.ok("message.send", json!({"conversation": group, "body": "hi"}));
    first.ok("message.send", text_to("bob", 30_000));
    first.close();
    wait_for_left(&server, "alice", "storage", |left| left < -13_000);

    let mut sockets = ["alice"; 2].map(|user| server.login(user));
    for alice in &mut sockets {
        for (r#type, fields) in [
            ("message.send", text_to("bob", 1)),
            ("message.edit", json!({"to": "bob", "seq": 1, "body": "x"})),
            ("message.react", json!({"to": "bob", "seq": 1, "reaction": "x"})),
            ("group.create", json!({"members": ["bob"]})),
            ("conversation.preferences", json!({"to": "bob", "private_data": "x"})),
        ] {
            let wait = assert_used_up(&alice.call(r#type, fields), "storage");
            assert!((13 * HOUR_MS..17 * HOUR_MS).contains(&wait), "{wait}");
        }
    }
    let as_alice = server.call("message.send", json!({"actor": "alice", "to": "bob", "body": 1}));
    assert_eq!(as_alice.status, 429);
    assert_eq!(server.metric("tidings_throttled_total{action=\"storage\"}"), 11);
    assert_line(&server.cli("quota get alice").stdout, "storage 1KiB/h 16KiB -1");
    wait_for_left(&server, "alice", "create", |left| left == 20);

    let [alice, _] = &mut sockets;
    alice.ok("message.list", json!({"conversation": group}));
    alice.ok("receipt.mark", json!({"conversation": group, "read_seq": 1}));
    alice.ok("message.delete", json!({"to": "bob", "seq": 1}));
    alice.ok(
        "conversation.preferences",
        json!({"to": "bob", "archived": true, "private_data": null}),
    );
    alice.ok("block.add", json!({"user": "mallory"}));
    // These share a request quota, so they may travel as one batch.
    let rename = alice.request("conversation.update", json!({"conversation": group, "title": "t"}));
    let leave = alice.request("member.remove", json!({"conversation": group, "users": ["alice"]}));
    assert_used_up(&alice.answer(rename), "storage");
    assert_eq!(alice.answer(leave)["type"], "ok");
    bob.ok("message.send", text_to("alice", 1));

    let raise = "quota set alice --action storage --rate 20GiB/d --burst 1GiB";
    assert_line(&server.cli(raise).stdout, "storage 20GiB/d 1GiB");
    for alice in &mut sockets {
        eventually("she may send", || {
            alice.call("message.send", text_to("bob", 1))["type"] == "ok"
        });
    }
}

#[test]
fn waiting_for_retry_after_repays_a_debt() {
    let server = Deployment::with("--quota storage=100KiB/s:1KiB");
    let mut alice = server.login("alice");
    let mut answers = (0..50).map(|_| alice.call("message.send", text_to("bob", 30_000)));
    let wait = assert_used_up(&answers.find(|answer| answer["type"] != "ok").unwrap(), "storage");
    assert!(wait < 1000, "{wait}");
    thread::sleep(Duration::from_millis(wait));
    alice.ok("message.send", text_to("bob", 1));
}

#[test]
fn first_messages_on_all_connections_share_one_reach_and_nothing_else_uses_it() {
    let server = Deployment::with("--quota reach=1/h:10");
    let mut sockets = ["alice"; 2].map(|user| server.login(user));
    for (number, user) in people(0..40).iter().enumerate() {
        sockets[number % 2].request("message.send", text_to(user, 1));
    }
    let answers = |socket: &mut Socket| [(); 20].map(|()| socket.next_answer());
    let (sent, refused): (Vec<_>, Vec<_>) =
        sockets.iter_mut().flat_map(answers).partition(|answer| answer["type"] == "ok");
    assert_eq!(sent.len(), 10);
    for refusal in refused {
        assert_eq!(assert_used_up(&refusal, "reach"), HOUR_MS);
    }
    assert_eq!(server.metric("tidings_throttled_total{action=\"reach\"}"), 30);

    let [alice, _] = &mut sockets;
    alice.ok("message.send", json!({"conversation": sent[0]["conversation"], "body": 2}));
    alice.say("alice", "a note to self");
    server.login("bob").say("alice", "hello");
    alice.say("bob", "an answer");
    let top = server.cli("top --window 5m --json").json();
    assert_eq!(pick(&top["reach"], &["user", "count"]), json!([["alice", 10], ["bob", 1]]));
    assert_eq!(server.metric("tidings_reached_total"), 11);
}

#[test]
fn reach_that_was_held_for_a_known_person_comes_back() {
    let server = Deployment::with("--quota reach=1/d:2");
    let mut alice = server.login("alice");
    alice.all_ok("message.send", (0..50).map(|_| text_to("bob", 1)));
    wait_for_left(&server, "alice", "reach", |left| left == 1);
    server.login("alice").say("carol", "hello");
    assert_used_up(&alice.call("message.send", text_to("dave", 1)), "reach");
}

#[test]
fn putting_people_in_a_group_uses_reach_and_a_refusal_adds_nobody() {
    let server = Deployment::with("--quota reach=1/h:10");
    let mut alice = server.login("alice");
    let too_many = alice.call("group.create", json!({"members": people(0..11)}));
    assert_error(&too_many, "limit_reached", None);
    let group = alice.ok("group.create", json!({"members": people(0..6)}))["conversation"].take();
    let add = |numbers| json!({"conversation": group, "users": people(numbers)});
    wait_for_left(&server, "alice", "reach", |left| left == 4);

    let mut elsewhere = server.login("alice");
    assert_eq!(assert_used_up(&elsewhere.call("member.add", add(6..13)), "reach"), 3 * HOUR_MS);
    let members = elsewhere.ok("member.list", json!({"conversation": group}));
    assert_eq!(members["members"].as_array().unwrap().len(), 7);
    wait_for_left(&server, "alice", "reach", |left| left == 4);

    // Six of these are members already, and the system needs no reach.
    elsewhere.ok("member.add", add(0..10));
    assert_used_up(&elsewhere.call("member.add", add(10..11)), "reach");
    server.api("member.add", add(10..30));
    assert_eq!(charged(&server, "alice", "reach"), 10);
}

#[test]
fn an_owner_builds_a_room_of_5000_within_the_default_quotas() {
    let server = Deployment::start();
    let mut alice = server.login("alice");
    let room = alice.ok("group.create", json!({"members": people(0..999)}))["conversation"].take();
    for first in (999..4999).step_by(1000) {
        alice.ok("member.add", json!({"conversation": room, "users": people(first..first + 1000)}));
    }
    alice.ok("message.send", json!({"conversation": room, "body": "welcome"}));
    assert_eq!(charged(&server, "alice", "reach"), 4999);
    let bytes = charged(&server, "alice", "storage");
    assert!((4999 * 200..16 << 20).contains(&bytes), "{bytes}");
}

#[test]
fn marking_what_others_send_costs_the_recipient_nothing() {
    let server = Deployment::with("--quota storage=1KiB/h:64KiB --quota receipt=1000/s:1000");
    let mut idle = server.login("idle");
    let members = [crate::support::numbered(0..30), vec!["idle".into()]].concat();
    let group = server.api("group.create", json!({"members": members}))["conversation"].take();
    for seq in 1..=40 {
        server.api("message.send", json!({"conversation": group, "body": seq}));
        idle.ok("receipt.mark", json!({"conversation": group, "delivered_seq": seq}));
    }
    idle.say("mum", "still here");
    idle.say("mum", "and not in debt");
}

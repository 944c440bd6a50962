//! `tidings top`, `user show` and `trace`.

use serde_json::{Value, json};

use super::{assert_line, pick};
use crate::{
    quotas::accepted,
    support::{Deployment, Socket, eventually, numbered, run},
};

#[test]
fn top_counts_exactly_over_all_nodes() {
    let server = Deployment::with("--rate 1/h --burst 25");
    let flooder = "\u{1b}[2Jmallory";
    assert_eq!(accepted(&mut [flooder; 4].map(|user| server.login(user))), 25);
    for count in 1..=11 {
        let mut socket = server.login(&format!("u{count}"));
        socket.say_all("bob", &numbered(0..count));
        // A retry stores nothing.
        socket.say("bob", "m0");
    }
    let senders: Vec<_> = [json!([flooder, 25])]
        .into_iter()
        .chain((3..=11).rev().map(|count| json!([format!("u{count}"), count])))
        .collect();
    let top = || server.cli("top --window 5m --json").json();
    eventually("all are counted", || pick(&top()["senders"], &["user", "count"]) == json!(senders));
    let top = top();
    assert_eq!(
        (&top["exact"], pick(&top["throttled"], &["user", "count"])),
        (&json!(true), json!([[flooder, 55]]))
    );
    assert_eq!(pick(&top["conversations"], &["users", "count"])[1], json!([["bob", "u11"], 11]));
    assert_eq!(server.metric("tidings_throttled_total{action=\"send\"}"), 55);

    let shown = server.cli("top --window 5m").stdout;
    [
        "25 \\u{1b}[2Jmallory",
        "55 \\u{1b}[2Jmallory",
        "direct bob, u11",
        "s ago, so nothing from before",
    ]
    .iter()
    .for_each(|words| assert_line(&shown, words));
    assert!(!shown.contains('\u{1b}'));
    server.cli("top --window 6m").assert_failed(2, "five minutes");
}

#[test]
fn user_show_has_connections_devices_presence_and_backlog() {
    let server = Deployment::start();
    let mut alice = server.login("alice");
    let [mut phone, mut laptop] =
        ["phone", "laptop"].map(|device| server.login_with("bob", json!({"device": device})));
    let channel = alice.ok("channel.create", json!({"title": "News"}))["conversation"].take();
    phone.ok("channel.follow", json!({"conversation": channel}));
    laptop.exactly(1);
    laptop.ack();
    alice.say_all("bob", &numbered(0..3));
    phone.wait("the messages", |phone| {
        phone.events.iter().any(|event| event["key"] == "m2").then_some(())
    });
    phone.ack();
    alice.ok("message.send", json!({"conversation": channel, "body": "post"}));
    alice.say("bob", "later");
    phone.wait("both", |phone| (phone.events.len() == 6).then_some(()));

    let show = |user: &str| server.cli(&format!("user show {user} --json")).json();
    eventually("he is online", || show("bob")["presence"]["state"] == "online");
    eventually("all is counted", || show("bob")["backlog"] == json!({"events": 2, "more": false}));
    let bob = show("bob");
    let backlog = |events| json!({"events": events, "more": false});
    assert_eq!(
        pick(&bob["devices"], &["device", "backlog"]),
        json!([["laptop", backlog(5)], ["phone", backlog(2)]])
    );
    let connections = bob["connections"].as_array().unwrap();
    assert_eq!(
        (connections.len(), connections[0]["node"] == connections[1]["node"]),
        (2, server.node_count() == 1)
    );
    assert_eq!(
        json!([bob["unread_total"], bob["banned"], bob["quotas"]["quotas"][0]["burst"]]),
        json!([5, false, 100])
    );
    let shown = server.cli("user show bob").stdout;
    ["Presence: online", "Backlog: 2 events", "Access: may connect", "send 20/s 100"]
        .iter()
        .for_each(|words| assert_line(&shown, words));
    assert_eq!(
        pick(&json!([show("stranger")]), &["connections", "devices", "backlog"]),
        json!([[[], [], backlog(0)]])
    );
}

#[test]
fn trace_shows_who_got_a_message_and_never_its_body() {
    const BODY: &str = "for-your-eyes-only";
    let server = Deployment::start();
    let mut alice = server.login("alice");
    let [mut phone, mut laptop] =
        ["phone", "laptop"].map(|device| server.login_with("bob", json!({"device": device})));
    laptop.ack();
    let group =
        alice.ok("group.create", json!({"members": ["bob", "carol", "dave"]}))["conversation"]
            .take();
    let send = |alice: &mut Socket, to: &Value| {
        alice.ok("message.send", json!({"conversation": to, "body": BODY}))
    };
    let sent = send(&mut alice, &group);
    phone.take_events(2);
    phone.ack();
    phone.ok("receipt.mark", json!({"conversation": group, "read_seq": 1}));
    alice.ok("member.remove", json!({"conversation": group, "users": ["dave"]}));
    alice.ok("member.add", json!({"conversation": group, "users": ["erin"]}));

    let trace = |of: &Value, flags: &str| {
        let finished = server.cli(&format!("trace {} {flags}", of["id"].as_str().unwrap()));
        assert!(!finished.stdout.contains(BODY));
        finished
    };
    let found = trace(&sent, "--json").json();
    assert_eq!(
        pick(
            &json!([found]),
            &["id", "stored_at", "conversation", "seq", "from", "state", "stored_for", "more"]
        ),
        json!([[sent["id"], sent["at"], group, 1, "alice", "stored", 4, true]])
    );
    let devices = json!([{"device": "laptop", "acknowledged": false}, {"device": "phone", "acknowledged": true}]);
    assert_eq!(
        pick(&found["recipients"], &["user", "marked_read", "devices"]),
        json!([["alice", true, []], ["bob", true, devices], ["carol", false, []]])
    );
    assert_line(&trace(&sent, "").stdout, "bob read phone laptop");
    assert_line(&trace(&sent, "--user dave").stdout, "dave - - -");
    assert_line(&trace(&sent, "--user erin").stdout, "not stored for \"erin\"");

    let channel = alice.ok("channel.create", json!({"title": "News"}))["conversation"].take();
    let early = send(&mut alice, &channel);
    phone.ok("channel.follow", json!({"conversation": channel}));
    let late = send(&mut alice, &channel);
    let users = |post, flags| pick(&trace(post, flags).json()["recipients"], &["user"]);
    assert_eq!(
        [users(&early, "--json"), users(&late, "--json")],
        [json!([["alice"]]), json!([["alice"], ["bob"]])]
    );
    phone.ok("channel.unfollow", json!({"conversation": channel}));
    assert_eq!(users(&late, "--json --user bob"), json!([["bob"]]));

    alice.ok("message.delete", json!({"conversation": group, "seq": 1}));
    assert_eq!(trace(&sent, "--json").json()["state"], "deleted");
    server.api("conversation.delete", json!({"conversation": group}));
    assert_eq!(trace(&sent, "--json").json()["state"], "gone");
    let other_event = alice.take_events(1).remove(0);
    trace(&other_event, "").assert_failed(5, "no message has this id");
    run(&mut server.command("trace 9223372036854775807")).assert_failed(5, "no message");
    server.admin("trace", json!({"id": u64::MAX.to_string()})).assert_error(404, "not_found", "id");
}

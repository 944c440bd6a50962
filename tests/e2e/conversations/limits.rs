//! At a limit a request works. One more is refused and changes nothing.

use serde_json::{Value, json};

use super::{BLOCKS, CHANNELS, Chat, MEMBERS, column, crowd, discard_events, login, paged};
use crate::support::{Deployment, Socket, assert_error, numbered};

/// A JSON string that takes this many bytes with its quotes.
fn json_of(bytes: usize) -> Value {
    json!("x".repeat(bytes - 2))
}

#[test]
fn sizes_are_limited_in_bytes() {
    let server = Deployment::unlimited("");
    let mut alice = server.login("alice");
    let group = Chat::group(&mut alice, &[]);
    group.say(&mut alice, "1");
    let title = |extra| json!("é".repeat(128) + extra);
    let mut cases = vec![
        ("message.edit", "body", json_of(32 * 1024), json_of(32 * 1024 + 1), "too_large"),
        (
            "message.react",
            "reaction",
            json!("é".repeat(64)),
            json!("é".repeat(64) + "x"),
            "bad_request",
        ),
    ];
    for r#type in ["group.create", "channel.create", "conversation.update"] {
        cases.push((r#type, "title", title(""), title("x"), "too_large"));
        cases.push((r#type, "data", json_of(4096), json_of(4097), "too_large"));
    }
    for (r#type, field, at_limit, over, code) in cases {
        let mut fields = group.with(json!({"seq": 1, "members": [], "title": "t"}));
        discard_events([&mut alice]);
        fields[field] = over;
        assert_error(&alice.call(r#type, fields.clone()), code, Some(field));
        alice.exactly(0);
        fields[field] = at_limit.clone();
        let answer = alice.ok(r#type, fields);
        let stored = match answer.get("conversation") {
            Some(created) => alice.ok("conversation.get", json!({"conversation": created})),
            None => alice.exactly(1).remove(0),
        };
        assert_eq!(stored[field], at_limit, "{type}");
    }
}

#[test]
fn a_request_names_at_most_1000_users_and_a_message_has_2000_reactions() {
    let server = Deployment::unlimited("--idle-timeout 10m");
    let [mut alice, mut last] = login(&server, ["alice", "m998"]);
    assert_error(
        &alice.call("group.create", json!({"members": numbered(0..1001)})),
        "limit_reached",
        None,
    );
    last.exactly(0);
    let full = Chat::create(&mut alice, "group", json!({"members": numbered(0..999)}));
    full.add(&mut alice, &["m0"]);
    full.remove(&mut alice, &["m0"]);
    full.add(&mut alice, &["y"]);
    full.say(&mut alice, "to all");
    assert_eq!(column(&last.exactly(4), "change"), ["added", "removed", "added", "null"]);
    let mut expected = [numbered(1..999), vec!["alice".into(), "y".into()]].concat();
    expected.sort();
    assert_eq!(column(&paged(&mut last, MEMBERS, full.with(json!({}))), "user"), expected);

    // Each of them leaves after reacting, or every reaction would go to 250 members.
    let group = Chat::create(&mut alice, "group", json!({"members": [], "history": "all"}));
    group.say(&mut alice, "popular");
    let react = |reaction: &String| group.with(json!({"seq": 1, "reaction": reaction}));
    let eight: Vec<_> = numbered(0..8).iter().map(react).collect();
    for users in numbered(0..250).chunks(4) {
        group.ok(&mut alice, "member.add", json!({"users": users}));
        crowd(&server, users, "message.react", &eight);
        group.ok(&mut alice, "member.remove", json!({"users": users}));
    }
    assert_error(&alice.call("message.react", eight[0].clone()), "limit_reached", None);
    let message = group.messages(&mut alice).remove(0);
    assert_eq!(message["rev"], 2000);
    assert_eq!(column(message["reactions"].as_array().unwrap(), "count"), ["250"; 8]);
}

#[test]
fn a_message_has_at_most_32_different_reactions_and_8_by_one_user() {
    let server = Deployment::unlimited("");
    let [mut alice, mut users @ ..] = login(&server, ["alice", "a", "b", "c", "d"]);
    for chat in [
        Chat::group(&mut alice, &["a", "b", "c", "d"]),
        Chat::channel(&mut alice, "News", &mut users),
    ] {
        chat.say(&mut alice, "1");
        let react = |reaction: &str| chat.with(json!({"seq": 1, "reaction": reaction}));
        for (user, eight) in users.iter_mut().zip(numbered(0..32).chunks(8)) {
            user.all_ok("message.react", eight.iter().map(|reaction| react(reaction)));
        }
        assert_error(&users[0].call("message.react", react("m8")), "limit_reached", None);
        assert_error(&alice.call("message.react", react("new")), "limit_reached", None);
        assert_eq!(chat.react(&mut users[0], 1, "m0", true), 32);
        assert_eq!(chat.react(&mut users[0], 1, "m0", false), 33);
        assert_eq!(chat.react(&mut users[0], 1, "m8", true), 34);
        assert_eq!(chat.react(&mut alice, 1, "new", true), 35);
        assert_eq!(chat.messages(&mut alice)[0]["reactions"].as_array().unwrap().len(), 32);
    }
}

#[test]
fn a_channel_has_at_most_1000_owners_and_admins_but_more_followers_and_reactions() {
    let server = Deployment::unlimited("");
    let mut alice = server.login("alice");
    let events = Chat::channel(&mut alice, "News", []);
    events.say(&mut alice, "popular");
    alice.close();
    let eight: Vec<_> = numbered(0..8)
        .iter()
        .map(|reaction| events.with(json!({"seq": 1, "reaction": reaction})))
        .collect();
    for users in numbered(0..1000).chunks(25) {
        crowd(&server, users, "channel.follow", &[events.with(json!({}))]);
    }
    for users in numbered(0..251).chunks(4) {
        crowd(&server, users, "message.react", &eight);
    }
    let [mut alice] = login(&server, ["alice"]);
    assert_eq!(events.messages(&mut alice)[0]["rev"], 2008);

    let admins = |count| json!({"users": numbered(0..count), "role": "admin"});
    let count = |alice: &mut Socket| {
        column(&events.members(alice), "role").iter().filter(|role| *role == "admin").count()
    };
    events.refuses(&mut alice, "member.role", admins(1000), "limit_reached");
    assert_eq!(count(&mut alice), 0);
    events.ok(&mut alice, "member.role", admins(999));
    events.refuses(
        &mut alice,
        "member.role",
        json!({"users": ["m999"], "role": "owner"}),
        "limit_reached",
    );
    assert_eq!(count(&mut alice), 999);
}

#[test]
fn a_user_has_at_most_1000_follows_and_2000_blocks() {
    let mut server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let (followed, spare) =
        (Chat::channel(&mut bob, "a", [&mut alice]), Chat::channel(&mut bob, "b", []));
    for titles in numbered(0..999).chunks(100) {
        alice.all_ok("channel.create", titles.iter().map(|title| json!({"title": title})));
    }
    for users in numbered(0..2000).chunks(100) {
        alice.all_ok("block.add", users.iter().map(|user| json!({"user": user})));
    }
    // Also makes each lane count afresh: until then, several may overshoot a little.
    server.kill_and_restart();

    let [mut alice] = login(&server, ["alice"]);
    for (r#type, fields) in [
        ("channel.follow", spare.with(json!({}))),
        ("channel.create", json!({"title": "t"})),
        ("block.add", json!({"user": "bob"})),
    ] {
        assert_error(&alice.call(r#type, fields), "limit_reached", None);
    }
    followed.follow(&mut alice);
    alice.ok("block.add", json!({"user": "m0"}));
    alice.exactly(0);
    assert_eq!(paged(&mut alice, BLOCKS, json!({"limit": 5000})).len(), 2000);
    assert_eq!(paged(&mut alice, CHANNELS, json!({"limit": 200, "following": true})).len(), 1000);
    assert_eq!(paged(&mut alice, CHANNELS, json!({"limit": 200})).len(), 1001);

    followed.unfollow(&mut alice);
    spare.follow(&mut alice);
    alice.ok("block.remove", json!({"user": "m0"}));
    alice.ok("block.add", json!({"user": "carol"}));
}

//! Channels: following, privacy, cost and catching up.

use serde_json::{Value, json};

use super::{CHANNELS, Chat, MEMBERS, column, crowd, discard_events, drain, lines, login, paged};
use crate::support::{Deployment, assert_error, id, numbered};

#[test]
fn channels_are_public_but_their_followers_are_not_and_only_an_admin_inherits() {
    let mut server = Deployment::unlimited("");
    let [mut alice, mut zoe, mut bob, mut carol] = login(&server, ["alice", "zoe", "bob", "carol"]);
    let create = json!({"title": "News", "data": [1], "key": "k"});
    let events = Chat::create(&mut alice, "channel", create.clone());
    events.say(&mut alice, "before");
    let art = Chat::channel(&mut alice, "Art", [&mut bob]);
    art.say(&mut alice, "art");
    let sport = Chat::channel(&mut alice, "Sport", []);
    for follower in [&mut zoe, &mut bob, &mut carol] {
        events.follow(follower);
        events.follow(follower);
    }
    sport.unfollow(&mut bob);
    events.appoint(&mut alice, &["carol"], "admin");
    events.refuses(
        &mut alice,
        "member.role",
        json!({"users": ["stranger"], "role": "admin"}),
        "not_found",
    );
    events.refuses(
        &mut alice,
        "member.role",
        json!({"users": ["alice"], "role": "admin"}),
        "conflict",
    );
    events.say(&mut carol, "after");
    art.ok(&mut alice, "conversation.update", json!({"title": "Arts"}));

    let after = "message seq=2 from=carol body=after";
    events.tells(&mut bob, &["membership added users=[bob] role=member by=bob last_seq=1", after]);
    events.tells(
        &mut carol,
        &[
            "membership added users=[carol] role=member by=carol last_seq=1",
            "membership role users=[carol] role=admin by=alice last_seq=1",
            after,
        ],
    );
    events.tells(
        &mut alice,
        &[
            "membership added users=[alice] role=owner by=alice last_seq=0",
            "message seq=1 from=alice body=before",
            after,
        ],
    );
    assert_eq!(lines(&art.events(&mut bob, 3))[2..], ["conversation.updated by=alice title=Arts"]);

    server.kill_and_restart();
    let [mut alice, mut zoe, mut bob, mut carol] = login(&server, ["alice", "zoe", "bob", "carol"]);
    assert_eq!(Chat::create(&mut alice, "channel", create).id, events.id);
    assert_error(
        &alice.call("channel.create", json!({"title": "Other", "key": "k"})),
        "conflict",
        Some("key"),
    );
    let listed = [
        "title=Sport followers=1 following=false",
        "title=Arts followers=2 following=true",
        "title=News data=[1] followers=4 following=true",
    ];
    assert_eq!(lines(&paged(&mut bob, CHANNELS, json!({"limit": 2}))), listed);
    assert_eq!(
        lines(&paged(&mut bob, CHANNELS, json!({"limit": 1, "following": true}))),
        [listed[2], listed[1]]
    );
    assert_eq!(events.roles(&mut carol), "alice:owner bob:member carol:admin zoe:member");
    assert_eq!(column(&events.messages(&mut bob), "body"), ["before", "after"]);
    let last = "last={seq=2 from=carol body=after}";
    assert_eq!(
        events.entry(&mut bob),
        format!("role=member title=News data=[1] read_seq=1 unread=1 muted=false {last}")
    );

    // An admin succeeds. After her, only the backend can give the channel an owner.
    let crowned = |user| format!("membership role users=[{user}] role=owner last_seq=2");
    let left = |user, by| format!("membership removed users=[{user}] by={by} last_seq=2");
    events.unfollow(&mut alice);
    events.unfollow(&mut carol);
    events.tells(&mut alice, &[&left("alice", "alice")]);
    events.tells(&mut carol, &[&crowned("carol"), &left("carol", "carol")]);
    for follower in [&mut zoe, &mut bob] {
        assert_eq!(events.get(follower)["role"], "member");
        events.refuses(follower, "message.send", json!({"body": 1}), "forbidden");
        let crown = json!({"users": ["zoe"], "role": "owner"});
        events.refuses(follower, "member.role", crown, "forbidden");
    }
    server.api("member.role", events.with(json!({"users": ["zoe"], "role": "owner"})));
    events.remove(&mut zoe, &["bob"]);
    events.unfollow(&mut zoe);
    events.tells(&mut zoe, &[&crowned("zoe"), &left("zoe", "zoe")]);
    events.tells(&mut bob, &[&left("bob", "zoe")]);

    assert_eq!(
        events.entry(&mut bob),
        format!(
            "members=0 readable=true title=News data=[1] read_seq=0 unread=0 muted=false {last}"
        )
    );
    assert_eq!(
        lines(&paged(&mut bob, CHANNELS, json!({})))[2],
        "title=News data=[1] followers=0 following=false"
    );
    for user in [&mut alice, &mut bob] {
        events.follow(user);
    }
    events.unfollow(&mut alice);
    assert_eq!(events.get(&mut bob)["role"], "member");
    events.refuses(&mut bob, "message.send", json!({"body": 1}), "forbidden");
}

#[test]
fn a_reaction_in_a_channel_names_its_user_only_to_that_user() {
    let mut server = Deployment::unlimited("");
    let names = ["alice", "bob", "carol"];
    let mut sockets = login(&server, names);
    let [alice, bob, carol] = &mut sockets;
    let events = Chat::channel(alice, "News", [&mut *bob, &mut *carol]);
    events.say(alice, "post");
    discard_events([&mut *alice, &mut *bob, &mut *carol]);
    // This puts the post into the gateway's cache, which must then follow it.
    assert_eq!(paged(alice, super::FEED, json!({}))[0]["body"], "post");
    let changes = [
        ("bob", "a", true, 1),
        ("carol", "a", true, 2),
        ("carol", "b", true, 1),
        ("bob", "b", true, 2),
        ("bob", "b", false, 1),
    ];
    for (user, reaction, on, _) in changes {
        events.react(if user == "bob" { bob } else { carol }, 1, reaction, on);
    }
    assert_eq!(events.react(bob, 1, "a", true), 5);
    assert_eq!(events.react(alice, 1, "a", false), 5);

    let told = |reader: &str| -> Vec<_> {
        let event = |((user, reaction, on, count), rev): ((&str, &str, bool, u64), u64)| {
            let user = if user == reader { format!("user={user} ") } else { String::new() };
            format!("reaction seq=1 rev={rev} {user}reaction={reaction} on={on} count={count}")
        };
        changes.into_iter().zip(1..).map(event).collect()
    };
    for (socket, name) in sockets.iter_mut().zip(names) {
        assert_eq!(lines(&events.events(socket, 5)), told(name));
        assert_eq!(paged(socket, super::FEED, json!({}))[0]["rev"], 5);
    }
    server.kill_and_restart();
    for (name, a, b) in [("alice", "", ""), ("bob", "bob", ""), ("carol", "carol", "carol")] {
        let mut socket = server.login(name);
        let post = format!(
            "seq=1 rev=5 from=alice body=post reactions=[{{users=[{a}] reaction=a count=2}},{{users=[{b}] reaction=b count=1}}]"
        );
        let caught_up = lines(&events.events(&mut socket, 7));
        assert_eq!(caught_up[1], format!("message {post}"));
        assert_eq!(caught_up[2..], told(name));
        let routes = [
            events.messages(&mut socket).remove(0),
            events.get(&mut socket)["last"].take(),
            paged(&mut socket, super::FEED, json!({})).remove(0),
        ];
        assert_eq!(lines(&routes), [&*post; 3]);
    }
}

#[test]
fn a_post_stores_the_same_rows_for_200_followers_as_for_2() {
    let server = Deployment::unlimited("");
    let mut alice = server.login("alice");
    let [few, many] = [2, 200].map(|count| {
        let channel = Chat::channel(&mut alice, "News", []);
        let mut names = numbered(0..count);
        let mut followers = crowd(&server, &names, "channel.follow", &[channel.with(json!({}))]);
        // The least of several, because idle lanes write too.
        let mut rows_of_a_post = |_| {
            let before = server.metric("tidings_rows_total");
            channel.say(&mut alice, "post");
            server.metric("tidings_rows_total") - before
        };
        let rows = (0..8).map(&mut rows_of_a_post).min().unwrap();
        for follower in &mut followers {
            assert_eq!(column(&follower.take_events(9)[1..], "seq").concat(), "12345678");
        }
        let mut listed =
            column(&paged(&mut alice, MEMBERS, channel.with(json!({"limit": 67}))), "user");
        names.push("alice".to_owned());
        names.sort();
        listed.sort();
        assert_eq!(listed, names);
        rows
    });
    assert!(few > 0 && few == many, "{few} rows for 2 followers, {many} for 200");
}

/// Events of different conversations may interleave in any way, so these are kept apart.
fn by_conversation(events: &[Value]) -> Vec<(String, u64)> {
    let mut ids: Vec<_> =
        events.iter().map(|event| (event["conversation"].to_string(), id(event))).collect();
    ids.sort_by(|a, b| a.0.cmp(&b.0));
    ids
}

#[test]
fn a_follower_resumes_from_every_cursor_across_following_and_unfollowing() {
    let mut server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let [events, art] = ["News", "Art"].map(|title| Chat::channel(&mut alice, title, []));
    let start = bob.cursor();
    let mut post = |body: &str| {
        for _ in 0..2 {
            events.say_all(&mut alice, &[body; 60]);
            alice.ok("message.send", json!({"to": "bob", "body": "direct"}));
            art.say_all(&mut alice, &[body; 10]);
        }
    };
    post("before");
    events.follow(&mut bob);
    art.follow(&mut bob);
    post("first");
    events.unfollow(&mut bob);
    post("between");
    events.follow(&mut bob);
    post("second");
    art.unfollow(&mut bob);
    post("third");
    events.unfollow(&mut bob);
    post("after");

    let mut live = bob.take_events(360 + 4 + 60 + 2 + 12);
    live.extend(drain(&mut bob));
    let runs = |chat: &Chat| {
        let events = live.iter().filter(|event| event["conversation"] == chat.id);
        let words: Vec<_> = events
            .map(|event| event.get("body").unwrap_or(&event["change"]).as_str().unwrap())
            .collect();
        words
            .chunk_by(|a, b| a == b)
            .map(|run| format!("{} {}", run.len(), run[0]))
            .collect::<Vec<_>>()
            .join(", ")
    };
    assert_eq!(
        runs(&events),
        "1 added, 120 first, 1 removed, 1 added, 120 second, 120 third, 1 removed"
    );
    assert_eq!(runs(&art), "1 added, 20 first, 20 between, 20 second, 1 removed");

    server.kill_and_restart();
    let mut paging = server.login_with("bob", json!({"cursor": start}));
    let caught_up = drain(&mut paging);
    assert_eq!(by_conversation(&caught_up), by_conversation(&live));
    assert!(
        paging.cursors.iter().filter(|(_, count)| (1..live.len()).contains(count)).count() >= 2
    );
    for (mut cursors, events) in [(bob.cursors, live), (paging.cursors, caught_up)] {
        cursors.dedup();
        for (cursor, count) in cursors {
            let resumed = server.login_with("bob", json!({"cursor": cursor}));
            let backlog = Vec::from(resumed.events);
            assert_eq!(
                by_conversation(&backlog),
                by_conversation(&events[count..]),
                "after {count} events"
            );
        }
    }
}

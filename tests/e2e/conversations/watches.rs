//! `conversation.watch`: the live events of a channel that the user does not follow.

use std::thread;

use serde_json::{Value, json};

use super::{Chat, column, discard_events, drain, line, lines, login};
use crate::support::{Deployment, Socket, assert_error, eventually, numbered, token};

#[track_caller]
fn watch(socket: &mut Socket, chat: &Chat) {
    assert!(chat.ok(socket, "conversation.watch", json!({}))["online"].is_u64());
}

#[track_caller]
fn unwatch(socket: &mut Socket, chat: &Chat) {
    assert_eq!(chat.ok(socket, "conversation.unwatch", json!({})), json!({}));
}

/// The `seq` of each message among the events.
fn posts(events: &[Value]) -> Vec<u64> {
    let messages = events.iter().filter(|event| event["type"] == "message");
    messages.map(|message| message["seq"].as_u64().unwrap()).collect()
}

/// Posts until a queue has overflowed, and returns the last `seq`. The author reads along, so the
/// queue is that of a reader who has stopped.
fn post_until_overflow(server: &Deployment, author: &mut Socket, channel: &Chat) -> u64 {
    let overflows = || server.metric("tidings_queue_overflows_total");
    let (before, body, mut last) = (overflows(), "x".repeat(30_000), 0);
    eventually("a queue overflows", || {
        last = channel.say_all(author, &[&body; 10])[9]["seq"].as_u64().unwrap();
        channel.events(author, 10);
        overflows() > before
    });
    last
}

#[test]
fn a_watcher_gets_what_a_follower_gets_and_nothing_that_is_somebodys_own() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob, mut carol, mut dave] =
        login(&server, ["alice", "bob", "carol", "dave"]);
    let [mut other_device] = login(&server, ["bob"]);
    let news = Chat::channel(&mut alice, "News", [&mut carol]);
    news.say(&mut alice, "before");
    discard_events([&mut bob, &mut carol]);
    watch(&mut bob, &news);
    watch(&mut bob, &news);

    news.follow(&mut dave);
    news.appoint(&mut alice, &["dave"], "admin");
    news.ok(&mut alice, "typing", json!({}));
    dave.notice("typing");
    news.say(&mut alice, "helo");
    news.ok(&mut dave, "receipt.mark", json!({"read_seq": 2}));
    news.edit(&mut alice, 2, "hello");
    news.react(&mut dave, 2, "+1", true);
    news.unfollow(&mut dave);
    news.delete(&mut alice, 1);
    news.ok(&mut alice, "conversation.update", json!({"title": "Olds"}));
    server.api("conversation.freeze", news.with(json!({})));

    let watched = news.events(&mut bob, 6);
    let expected = [
        "message seq=2 from=alice body=helo",
        "message.edited seq=2 rev=1 body=hello",
        "reaction seq=2 rev=2 reaction=+1 on=true count=1",
        "message.deleted seq=1 rev=1 by=alice",
        "conversation.updated by=alice title=Olds",
        "frozen=true conversation.frozen",
    ];
    assert_eq!(lines(&watched), expected);
    assert_eq!(watched, news.events(&mut carol, 6));
    assert!(!bob.frame_types.contains(&"typing".to_owned()));
    news.tells(&mut other_device, &[]);

    server.api("conversation.delete", news.with(json!({})));
    news.tells(&mut bob, &["conversation.deleted"]);
    news.refuses(&mut bob, "conversation.watch", json!({}), "not_found");
    unwatch(&mut bob, &news);
}

#[test]
fn erasing_an_author_deletes_their_posts_for_a_watcher() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob, mut carol] = login(&server, ["alice", "bob", "carol"]);
    let news = Chat::channel(&mut alice, "News", [&mut carol]);
    news.appoint(&mut alice, &["carol"], "admin");
    news.say(&mut carol, "hers");
    news.say(&mut alice, "stays");
    news.react(&mut carol, 2, "+1", true);
    discard_events([&mut bob]);
    watch(&mut bob, &news);

    server.api("user.erase", json!({"user": "carol"}));
    let mut told = lines(&news.events(&mut bob, 2));
    told.sort();
    assert_eq!(
        told,
        ["message.deleted seq=1 rev=1", "reaction seq=2 rev=2 reaction=+1 on=false count=0"]
    );
}

#[test]
fn whoever_may_read_may_watch_and_a_member_gets_nothing_more() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob, mut eve] = login(&server, ["alice", "bob", "eve"]);
    let many: Vec<_> = (0..70).map(|n| format!("u{n}")).chain(["bob".into()]).collect();
    let direct = Chat::direct(&mut alice, "bob", "hi");
    let groups = [json!(["bob"]), json!(many)]
        .map(|members| Chat::create(&mut alice, "group", json!({"members": members})));
    let news = Chat::channel(&mut alice, "News", [&mut bob]);
    news.say(&mut alice, "hidden");
    news.ok(&mut bob, "conversation.clear", json!({}));
    discard_events([&mut bob]);

    for chat in [&direct, &groups[0], &groups[1], &news] {
        watch(&mut bob, chat);
        let seq = chat.say(&mut alice, "once")["seq"].as_u64().unwrap();
        assert_eq!(posts(&chat.events(&mut bob, 1)), [seq]);
    }
    // He has cleared that post, and the watch does not bring it back.
    news.edit(&mut alice, 1, "still hidden");
    news.tells(&mut bob, &[]);
    unwatch(&mut bob, &news);
    news.say(&mut alice, "as a follower");
    news.tells(&mut bob, &["message seq=3 from=alice body=as a follower"]);

    for group in &groups {
        group.refuses(&mut eve, "conversation.watch", json!({}), "not_found");
        group.remove(&mut alice, &["bob"]);
        group.say(&mut alice, "without him");
        group.tells(&mut bob, &["membership removed users=[bob] by=alice last_seq=1"]);
    }
    direct.refuses(&mut eve, "conversation.watch", json!({}), "not_found");
    eve.ok("conversation.watch", json!({"to": "alice"}));
    eve.ok("conversation.unwatch", json!({"to": "alice"}));
    alice.ok("block.add", json!({"user": "bob"}));
    assert_error(&bob.call("conversation.watch", json!({"to": "alice"})), "forbidden", None);
    for r#type in ["conversation.watch", "conversation.unwatch"] {
        assert_error(&eve.call(r#type, json!({})), "bad_request", Some("conversation"));
        server.call(r#type, news.with(json!({"actor": "eve"}))).assert_error(
            404,
            "not_found",
            "type",
        );
    }
}

#[test]
fn a_watch_ends_with_unwatch_or_its_connection_and_its_cursors_skip_no_own_event() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let news = Chat::channel(&mut alice, "News", []);
    watch(&mut bob, &news);
    let mut all = Vec::new();
    for key in numbered(0..5) {
        news.say(&mut alice, "watched");
        alice.say("bob", &key);
        all.extend(bob.take_events(2));
    }
    unwatch(&mut bob, &news);
    news.say(&mut alice, "unwatched");
    news.tells(&mut bob, &[]);

    for (cursor, seen) in &bob.cursors {
        let own: Vec<_> = all[*seen..].iter().filter(|event| event["to"] == "bob").collect();
        let mut resumed = server.socket();
        resumed.request("hello", json!({"token": token("bob"), "cursor": cursor}));
        resumed.next_answer();
        // Not even a new watch replays the earlier one's events.
        watch(&mut resumed, &news);
        assert_eq!(Vec::from_iter(&resumed.exactly(own.len())), own);
    }
    watch(&mut bob, &news);
    let cursor = bob.cursor();
    bob.close();
    let mut bob = server.login_with("bob", json!({"cursor": cursor}));
    news.say(&mut alice, "on another connection");
    news.tells(&mut bob, &[]);
}

/// In a cluster, the watchers are on both nodes, so some are far from the channel's lane.
#[test]
fn a_list_after_the_watch_and_the_events_miss_no_post_in_a_stream_of_them() {
    let server = Deployment::unlimited("");
    let [mut alice] = login(&server, ["alice"]);
    let news = Chat::channel(&mut alice, "News", []);
    news.say(&mut alice, "first");
    thread::scope(|scope| {
        let watchers = scope.spawn(|| {
            for _ in 0..20 {
                let mut bob = server.socket();
                bob.request("hello", json!({"token": token("bob")}));
                bob.request("conversation.watch", news.with(json!({})));
                bob.request("message.list", news.with(json!({"limit": 1})));
                let [_, watched, page] = [(); 3].map(|()| bob.next_answer());
                assert_eq!(watched["type"], "ok");
                let listed = page["messages"][0]["seq"].as_u64().unwrap();
                let seqs = posts(&bob.take_events(10));
                assert!(seqs[0] <= listed + 1, "listed {listed}, and then got {seqs:?}");
                assert_eq!(seqs, Vec::from_iter(seqs[0]..seqs[0] + 10));
            }
        });
        while !watchers.is_finished() {
            news.say(&mut alice, "more");
        }
    });
}

#[test]
fn following_and_unfollowing_in_a_stream_of_posts_gives_each_once() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let (news, mut last) = (Chat::channel(&mut alice, "News", []), 0);
    watch(&mut bob, &news);
    thread::scope(|scope| {
        let fickle = scope.spawn(|| {
            for _ in 0..25 {
                news.follow(&mut bob);
                news.unfollow(&mut bob);
            }
        });
        while !fickle.is_finished() {
            last = news.say_all(&mut alice, &["post"; 3])[2]["seq"].as_u64().unwrap();
        }
    });
    assert_eq!(posts(&news.events(&mut bob, last as usize + 50)), Vec::from_iter(1..=last));
}

#[test]
fn a_slow_watcher_gets_each_event_once_from_storage_across_follows_and_a_deletion() {
    let server = Deployment::unlimited("--idle-timeout 10m");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let news = Chat::channel(&mut alice, "News", []);
    news.say(&mut alice, "before");
    discard_events([&mut alice, &mut bob]);
    watch(&mut bob, &news);

    let last = post_until_overflow(&server, &mut alice, &news);
    for change in ["channel.follow", "channel.unfollow", "channel.follow", "channel.unfollow"] {
        server.api(change, news.with(json!({"actor": "bob"})));
        news.say(&mut alice, change);
    }
    news.react(&mut alice, last, "+1", true);
    news.delete(&mut alice, 1);
    alice.say("bob", "own");

    let events = news.events(&mut bob, last as usize - 1 + 10);
    assert_eq!(posts(&events), Vec::from_iter(2..=last + 4));
    let types = column(&events[last as usize - 1..], "type").join(" ");
    assert_eq!(types, "membership message ".repeat(4) + "reaction message.deleted");
    assert_eq!(events[events.len() - 2].get("user"), None);
    assert_eq!(bob.exactly(1)[0]["key"], "own");

    // The watch is live again, and also outlasts a second replay.
    discard_events([&mut alice]);
    let first = last + 5;
    let last = post_until_overflow(&server, &mut alice, &news);
    server.api("conversation.delete", news.with(json!({})));
    let events = news.events(&mut bob, (last - first) as usize + 2);
    assert_eq!(posts(&events), Vec::from_iter(first..=last));
    assert_eq!(events.last().unwrap()["type"], "conversation.deleted");
}

#[test]
fn a_watch_that_begins_during_the_replay_after_hello_misses_nothing() {
    const BACKLOG: usize = 800;
    let server = Deployment::unlimited("--idle-timeout 10m");
    let [mut alice] = login(&server, ["alice"]);
    let news = Chat::channel(&mut alice, "News", []);
    news.say(&mut alice, "before");
    // More than the sockets' buffers hold, so the replay waits for Bob.
    let long = json!({"to": "bob", "body": "x".repeat(30_000)});
    for _ in 0..BACKLOG / 10 {
        alice.all_ok("message.send", std::iter::repeat_n(long.clone(), 10));
        discard_events([&mut alice]);
    }

    let mut bob = server.socket();
    let hello = bob.request("hello", json!({"token": token("bob")}));
    let watched = bob.request("conversation.watch", news.with(json!({})));
    assert_eq!([hello, watched].map(|asked| bob.answer(asked)["type"].take()), ["ok", "ok"]);
    news.say(&mut alice, "during");
    news.delete(&mut alice, 1);
    assert!(bob.events.len() < BACKLOG / 2);

    bob.notice("synced");
    let during = ["message seq=2 from=alice body=during", "message.deleted seq=1 rev=1 by=alice"];
    news.tells(&mut bob, &during);
    assert_eq!(posts(&drain(&mut bob)), Vec::from_iter(1..=BACKLOG as u64));
}

#[test]
fn a_connection_watches_as_many_conversations_as_hello_says() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob, mut other_device] = login(&server, ["alice", "bob", "bob"]);
    let limit = bob.welcome["limits"]["conversation_watches"].as_u64().unwrap();
    let [news, more] = ["News", "More"].map(|title| Chat::channel(&mut alice, title, []));
    watch(&mut bob, &news);
    bob.all_ok("conversation.watch", (1..limit).map(|n| json!({"to": format!("u{n}")})));

    more.refuses(&mut bob, "conversation.watch", json!({}), "limit_reached");
    watch(&mut bob, &news);
    watch(&mut other_device, &more);
    more.say(&mut alice, "refused");
    more.tells(&mut other_device, &["message seq=1 from=alice body=refused"]);
    more.tells(&mut bob, &[]);
    bob.ok("conversation.unwatch", json!({"to": "u1"}));
    watch(&mut bob, &more);
}

#[test]
fn watching_is_charged_as_reading() {
    let server = Deployment::with("--quota read=1/h:2");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let news = Chat::channel(&mut alice, "News", []);
    watch(&mut bob, &news);
    unwatch(&mut bob, &news);
    for r#type in ["conversation.watch", "conversation.unwatch", "message.list"] {
        news.refuses(&mut bob, r#type, json!({}), "rate_limited");
    }
}

#[test]
fn watching_stores_nothing_and_makes_no_follower() {
    const ROUNDS: u64 = 200;
    let server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let news = Chat::channel(&mut alice, "News", []);
    let before = server.metric("tidings_rows_total");
    for _ in 0..ROUNDS {
        unwatch(&mut bob, &news);
        watch(&mut bob, &news);
    }
    // Idle lanes and presence write a few rows meanwhile.
    assert!(before > 0 && server.metric("tidings_rows_total") - before < ROUNDS / 2);
    let listed = bob.ok("channel.list", json!({}));
    assert_eq!(line(&listed["channels"][0]), "title=News followers=1 following=false");
    assert_eq!(bob.ok("conversation.list", json!({}))["conversations"], json!([]));
}

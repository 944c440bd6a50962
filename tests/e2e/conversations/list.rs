//! The conversation list, unread counts and mute.

use std::{thread, time::Duration};

use serde_json::{Value, json};

use super::{
    CONVERSATIONS, Chat, column, discard_events, lines, login, paged, paged_with, unread_total,
};
use crate::support::{Deployment, Socket, assert_error, numbered};

/// Without the conversation that barriers make.
fn entries(mut listed: Vec<Value>) -> Vec<Value> {
    listed.retain(|entry| entry["peer"] != "the barrier");
    listed
}

#[track_caller]
fn counts(chat: &Chat, devices: &mut [Socket; 2], unread: u64, total: u64) {
    for device in devices {
        let entry = chat.get(device);
        assert_eq!(
            json!([entry["unread"], unread_total(device)]),
            json!([unread, total]),
            "{entry}"
        );
        assert!(paged(device, CONVERSATIONS, json!({})).contains(&entry), "{entry}");
    }
}

#[test]
fn unread_counts_are_exact_on_every_device_and_after_a_crash() {
    let mut server = Deployment::unlimited("");
    let mut bob = login(&server, ["bob", "bob"]);
    let mut alice = server.login("alice");
    let (group, channel) = (Chat::group(&mut alice, &[]), Chat::channel(&mut alice, "News", []));
    let direct = Chat::direct(&mut bob[0], "alice", "1");
    direct.say(&mut bob[0], "2");
    group.say_all(&mut alice, &["1", "2"]);
    channel.say_all(&mut alice, &["1", "2"]);
    group.add(&mut alice, &["bob"]);
    channel.follow(&mut bob[0]);

    let chats = [direct, group, channel];
    // Each conversation is left with two unread.
    for (chat, rest) in chats.iter().zip([0, 2, 4]) {
        counts(chat, &mut bob, 0, rest);
        chat.say_all(&mut alice, &numbered(3..9));
        counts(chat, &mut bob, 6, rest + 6);
        chat.edit(&mut alice, 3, "an edit or a reaction is no message");
        chat.react(&mut alice, 3, "x", true);
        chat.ok(&mut bob[0], "receipt.mark", json!({"delivered_seq": 8}));
        counts(chat, &mut bob, 6, rest + 6);
        for seq in [4, 8, 8] {
            chat.delete(&mut alice, seq);
        }
        counts(chat, &mut bob, 4, rest + 4);
        chat.ok(&mut bob[1], "receipt.mark", json!({"read_seq": 5}));
        chat.delete(&mut alice, 5);
        counts(chat, &mut bob, 2, rest + 2);

        discard_events(bob.iter_mut().chain([&mut alice]));
        chat.ok(&mut bob[0], "conversation.mute", json!({}));
        chat.ok(&mut bob[1], "conversation.mute", json!({"muted": true}));
        chat.say(&mut alice, "9");
        counts(chat, &mut bob, 3, rest);
        chat.ok(&mut bob[1], "conversation.mute", json!({"muted": false}));
        let message = if chat.kind == "direct" {
            "message seq=9 from=alice to=bob body=9"
        } else {
            "message seq=9 from=alice body=9"
        };
        for device in &mut bob {
            chat.tells(
                device,
                &["conversation.muted muted=true", message, "conversation.muted muted=false"],
            );
        }
        chat.tells(&mut alice, &[message]);
        chat.delete(&mut alice, 9);
        counts(chat, &mut bob, 2, rest + 2);
    }

    // Deletions on both sides of the history's partitions.
    let [direct, group, channel] = &chats;
    group.say_all(&mut alice, &numbered(10..1101));
    for seq in [255, 256, 257, 511, 512, 1023, 1024, 1025, 1100] {
        group.delete(&mut alice, seq);
    }
    counts(group, &mut bob, 1084, 1088);
    group.ok(&mut bob[0], "receipt.mark", json!({"read_seq": 256}));
    channel.ok(&mut bob[0], "conversation.mute", json!({}));
    counts(group, &mut bob, 837, 839);
    server.kill_and_restart();

    let mut bob = login(&server, ["bob", "bob"]);
    counts(group, &mut bob, 837, 839);
    direct.say(&mut bob[0], "sending reads");
    counts(direct, &mut bob, 0, 837);
    assert_eq!(
        lines(&entries(paged(&mut bob[1], CONVERSATIONS, json!({})))),
        [
            "role=member peer=alice read_seq=10 unread=0 muted=false last={seq=10 from=bob to=alice body=sending reads}",
            "role=member read_seq=256 unread=837 muted=false last={seq=1100 rev=1 from=alice deleted=true}",
            "role=member title=News read_seq=5 unread=2 muted=true last={seq=9 rev=1 from=alice deleted=true}",
        ]
    );
    group.remove(&mut bob[0], &["bob"]);
    assert_eq!(unread_total(&mut bob[1]), 0);
}

/// The list is sorted by milliseconds.
fn let_the_clock_move() {
    thread::sleep(Duration::from_millis(2));
}

#[test]
fn the_list_is_latest_first_and_pages_while_conversations_move() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    assert_eq!(
        bob.ok("conversation.list", json!({})),
        json!({"conversations": [], "unread_total": 0, "mention_total": 0})
    );
    assert_error(&bob.call("conversation.get", json!({"to": "alice"})), "not_found", None);

    let old =
        Chat::create(&mut alice, "group", json!({"members": [], "title": "old", "history": "all"}));
    old.say(&mut alice, "before all others");
    let create = |title: &String| {
        let_the_clock_move();
        Chat::create(&mut alice, "group", json!({"members": ["bob"], "title": title}))
    };
    let groups: Vec<_> = numbered(0..6).iter().map(create).collect();
    let_the_clock_move();
    let sent = groups[2].say(&mut alice, "to the top");
    let_the_clock_move();
    old.add(&mut alice, &["bob"]);
    // These move nothing.
    groups[2].edit(&mut alice, 1, "edited");
    groups[0].ok(&mut alice, "conversation.update", json!({"data": 1}));
    groups[1].add(&mut alice, &["carol"]);

    let listed = entries(paged(&mut bob, CONVERSATIONS, json!({"limit": 3})));
    assert_eq!(column(&listed, "title"), ["old", "m2", "m5", "m4", "m3", "m1", "m0"]);
    assert_eq!(listed[0]["active_at"], old.events(&mut bob, 1)[0]["at"]);
    assert_eq!(listed[0]["active_at"], old.members(&mut bob)[1]["joined_at"]);
    assert_eq!(listed[1]["active_at"], sent["at"]);
    assert_eq!(listed[1]["last"], groups[2].messages(&mut bob)[0]);

    let moved = paged_with(&mut bob, CONVERSATIONS, json!({"limit": 3}), |bob, _| {
        groups[2].say(bob, "already listed");
        groups[1].say(bob, "not listed yet");
    });
    assert_eq!(column(&entries(moved), "title"), ["old", "m2", "m5", "m4", "m3", "m0"]);

    // Many share a millisecond, and they are too large for one page.
    let large = |to| json!({"to": to, "body": "x".repeat(5000)});
    let mut peers = numbered(0..120);
    let mut carol = server.login_with("carol", json!({"start": "now"}));
    carol.all_ok("message.send", peers.iter().map(large));
    peers.push("null".to_owned());
    peers.sort();
    for limit in [7, 200] {
        let listed = entries(paged(&mut carol, CONVERSATIONS, json!({"limit": limit})));
        assert!(listed.is_sorted_by(|a, b| a["active_at"].as_u64() >= b["active_at"].as_u64()));
        let mut listed = column(&listed, "peer");
        listed.sort();
        assert_eq!(listed, peers);
    }
    assert!(carol.largest_frame < 300 * 1024, "a frame took {} bytes", carol.largest_frame);
}

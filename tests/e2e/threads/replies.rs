//! Replies, their counts and their pages.

use serde_json::{Value, json};

use super::{large_group, reply, seqs};
use crate::{
    conversations::{Chat, drain, line, login, paged},
    support::{Deployment, Socket, assert_error},
};

/// Each followed thread as its root and its unread count.
#[track_caller]
fn threads(socket: &mut Socket) -> Vec<(u64, u64)> {
    let all = paged(socket, ("thread.list", "threads"), json!({"limit": 2}));
    all.iter()
        .map(|one| (one["thread_seq"].as_u64().unwrap(), one["unread"].as_u64().unwrap()))
        .collect()
}

#[test]
fn a_reply_is_unread_only_in_its_thread_and_only_for_those_who_follow_it() {
    let server = Deployment::unlimited("");
    let [mut ann, mut ben, mut cat] = login(&server, ["ann", "ben", "cat"]);
    for group in [Chat::group(&mut ann, &["ben", "cat"]), large_group(&mut ann, &["ben", "cat"])] {
        group.say_all(&mut ann, &["one", "two", "three"]);
        group.ok(&mut cat, "receipt.mark", json!({"read_seq": 2}));
        for root in [1, 3, 2, 1] {
            reply(&group, &mut ben, root);
        }
        let unread =
            [&mut ann, &mut ben, &mut cat].map(|socket| group.get(socket)["unread"].take());
        assert_eq!(unread, [0, 3, 1]);
        assert_eq!(threads(&mut ann), [(1, 2), (2, 1), (3, 1)]);
        assert_eq!((threads(&mut ben), threads(&mut cat)), (vec![(1, 0), (2, 0), (3, 0)], vec![]));

        group.ok(&mut cat, "thread.follow", json!({"thread_seq": 1}));
        group.ok(&mut ann, "thread.follow", json!({"thread_seq": 2, "on": false}));
        let (last, _) = (reply(&group, &mut ben, 1), reply(&group, &mut ben, 2));
        assert_eq!((threads(&mut ann), threads(&mut cat)), (vec![(1, 3), (3, 1)], vec![(1, 1)]));
        group.delete(&mut ben, last);
        group.ok(&mut ann, "receipt.mark", json!({"thread_seq": 1, "read_seq": 4}));
        assert_eq!((threads(&mut ann), threads(&mut cat)), (vec![(1, 1), (3, 1)], vec![(1, 0)]));
        assert_eq!(line(&group.messages(&mut cat)[0]["thread"]), "users=[ben] last_seq=8 count=2");

        // Somebody who has read all but replies is not behind.
        group.ok(&mut cat, "message.send", json!({"body": "four", "read_seq": 3}));
        assert_eq!(group.get(&mut cat)["last"].get("behind"), None);
        group.remove(&mut ann, &["ben", "cat"]);
        group.add(&mut ann, &["ben"]);
        group.remove(&mut ann, &["ann"]);
        assert_eq!([threads(&mut ann), threads(&mut ben), threads(&mut cat)], [[], [], []]);
    }
}

#[test]
fn a_mention_in_a_reply_stays_with_its_thread_for_a_newcomer_and_for_one_who_unfollowed() {
    let server = Deployment::unlimited("");
    let [mut ann, mut ben, mut cat] = login(&server, ["ann", "ben", "cat"]);
    let group = Chat::group(&mut ann, &["ben"]);
    group.say_all(&mut ann, &["secret", "secret too"]);
    reply(&group, &mut ann, 2);
    group.ok(&mut ben, "thread.follow", json!({"thread_seq": 1, "on": false}));
    group.add(&mut ann, &["cat"]);
    group.ok(
        &mut ann,
        "message.send",
        json!({"body": "look", "thread_seq": 1, "mentions": ["ben", "cat"]}),
    );
    group.say(&mut ann, "later");
    for (socket, has_root) in [(&mut ben, true), (&mut cat, false)] {
        group.ok(socket, "receipt.mark", json!({"read_seq": 5}));
        let list = socket.ok("thread.list", json!({}));
        let thread = &list["threads"][0];
        assert_eq!([&list["mention_total"], &thread["unread_mentions"]], [1, 1]);
        assert_eq!(thread.get("root").is_some(), has_root);
        reply(&group, socket, 1);
        assert_eq!(socket.ok("thread.list", json!({}))["mention_total"], 0);
    }
    // She may read no reply of this thread, and the last is a reply itself.
    for root in [2, 3] {
        group.refuses(
            &mut cat,
            "message.send",
            json!({"body": 1, "thread_seq": root}),
            "not_found",
        );
    }
    assert!(!json!(drain(&mut cat)).to_string().contains("secret"));
}

#[test]
fn pages_cross_long_runs_of_what_they_leave_out() {
    let server = Deployment::unlimited("");
    let [mut ann] = login(&server, ["ann"]);
    let chat = Chat::group(&mut ann, &[]);
    // The roots are pipelined with their replies, so some share a commit with them.
    let root_of = |seq: u64| match seq {
        1 | 2 | 1500 | 2290..=2292 => None,
        3 | 1024 | 2299 => Some(2),
        _ => Some(1),
    };
    chat.ok(&mut ann, "conversation.update", json!({"title": "Early"}));
    ann.all_ok(
        "message.send",
        (1..=2300).map(|seq| chat.with(json!({"body": seq, "thread_seq": root_of(seq)}))),
    );
    chat.ok(&mut ann, "conversation.update", json!({"title": "Late"}));

    let mut page = |fields: Value| chat.ok(&mut ann, "message.list", fields);
    for (fields, expected, more) in [
        (json!({"top_level": true}), vec![1, 2, 1500, 2290, 2291, 2292], false),
        (json!({"top_level": true, "limit": 6}), vec![1, 2, 1500, 2290, 2291, 2292], false),
        (json!({"top_level": true, "limit": 2, "before_seq": 2290}), vec![2, 1500], true),
        (
            json!({"top_level": true, "limit": 4, "after_seq": 2}),
            vec![1500, 2290, 2291, 2292],
            false,
        ),
        (json!({"top_level": true, "limit": 3, "around_seq": 1500}), vec![2, 1500, 2290], true),
        (json!({"thread_seq": 2}), vec![3, 1024, 2299], false),
        (json!({"thread_seq": 2, "limit": 1, "after_seq": 3}), vec![1024], true),
        (json!({"thread_seq": 1, "limit": 2}), vec![2298, 2300], true),
        (json!({"thread_seq": 1500}), vec![], false),
    ] {
        let found = page(fields.clone());
        assert_eq!(
            (seqs(&found["messages"]), &found["more"]),
            (expected, &json!(more)),
            "{fields}"
        );
    }
    assert_eq!(page(json!({"thread_seq": 1}))["root"]["thread"]["count"], 2291);
    let titles = |page: Value| {
        Vec::from_iter(
            page["changes"].as_array().unwrap().iter().filter_map(|one| one.get("title").cloned()),
        )
    };
    assert_eq!(titles(page(json!({"top_level": true, "changes": true, "limit": 1}))), ["Late"]);
    assert_eq!(
        titles(page(json!({"top_level": true, "changes": true, "before_seq": 2292}))),
        ["Early"]
    );

    for (r#type, fields, code, field) in [
        ("message.send", json!({"body": 1, "thread_seq": 3}), "bad_request", "thread_seq"),
        ("message.send", json!({"body": 1, "thread_seq": u64::MAX}), "not_found", "thread_seq"),
        ("message.list", json!({"thread_seq": 3}), "bad_request", "thread_seq"),
        ("message.list", json!({"thread_seq": 1, "top_level": true}), "bad_request", "top_level"),
        ("thread.follow", json!({"thread_seq": u64::MAX}), "not_found", "thread_seq"),
        ("receipt.mark", json!({"thread_seq": u64::MAX, "read_seq": 1}), "not_found", "thread_seq"),
        ("receipt.mark", json!({"thread_seq": 1, "delivered_seq": 1}), "bad_request", "read_seq"),
    ] {
        assert_error(&ann.call(r#type, chat.with(fields)), code, Some(field));
    }
}

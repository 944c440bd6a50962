//! Mentions and their badge.

use serde_json::json;

use super::{large_group, mention};
use crate::{
    conversations::{Chat, column, login, make_snapshots, paged},
    support::{Deployment, Receiver, Socket, assert_error},
};

/// The entry's count, the total, and the `seq`s of the whole list, which is read in small pages.
#[track_caller]
fn badge(chat: &Chat, socket: &mut Socket) -> String {
    let listed = paged(socket, ("mention.list", "messages"), json!({"limit": 2}));
    assert_eq!(listed, paged(socket, ("mention.list", "messages"), chat.with(json!({"limit": 1}))));
    let total = socket.ok("conversation.list", json!({}))["mention_total"].take();
    format!(
        "{} {total} [{}]",
        chat.get(socket)["unread_mentions"],
        column(&listed, "seq").join(" ")
    )
}

#[test]
fn the_badge_is_exact_through_a_mute_edits_deletions_marks_and_leaving() {
    let server = Deployment::unlimited("");
    for kind in ["small", "large", "channel"] {
        let [mut ann, mut ben] = login(&server, ["ann", kind]);
        let chat = match kind {
            "small" => {
                Chat::create(&mut ann, "group", json!({"members": [kind], "history": "all"}))
            }
            "large" => large_group(&mut ann, &[kind]),
            _ => Chat::channel(&mut ann, "News", [&mut ben]),
        };
        chat.ok(&mut ben, "conversation.mute", json!({}));
        make_snapshots(&server, kind);
        for mentions in
            [json!([kind, "stranger", kind]), json!("all"), json!([]), json!([kind, "ann"])]
        {
            mention(&chat, &mut ann, mentions);
        }
        assert_eq!(badge(&chat, &mut ben), "3 3 [4 2 1]", "{kind}");
        assert_eq!(chat.messages(&mut ben)[0]["mentions"], json!([kind]));
        assert_eq!(chat.get(&mut ann)["unread_mentions"], 0);

        for (seq, mentions, expected) in [
            (1, json!(null), "3 3 [4 2 1]"),
            (1, json!([]), "2 2 [4 2]"),
            (3, json!("all"), "3 3 [4 3 2]"),
            (2, json!([kind]), "3 3 [4 3 2]"),
        ] {
            chat.ok(
                &mut ann,
                "message.edit",
                json!({"seq": seq, "body": "new", "mentions": mentions}),
            );
            assert_eq!(badge(&chat, &mut ben), expected, "{kind}");
        }
        chat.delete(&mut ann, 3);
        chat.ok(&mut ben, "receipt.mark", json!({"read_seq": 2}));
        assert_eq!(badge(&chat, &mut ben), "1 1 [4 2]", "{kind}");
        chat.ok(&mut ben, "conversation.mark_unread", json!({"seq": 1}));
        chat.ok(&mut ann, "message.send", json!({"body": 5, "thread_seq": 1, "mentions": [kind]}));
        assert_eq!(badge(&chat, &mut ben), "3 3 [5 4 2]", "{kind}");
        chat.ok(&mut ben, "receipt.mark", json!({"thread_seq": 1, "read_seq": 5}));
        assert_eq!(badge(&chat, &mut ben), "2 2 [5 4 2]", "{kind}");

        chat.remove(&mut ann, &[kind]);
        assert_eq!(paged(&mut ben, ("mention.list", "messages"), json!({})).len(), 0);
        if kind == "channel" {
            chat.follow(&mut ben)
        } else {
            chat.add(&mut ann, &[kind])
        }
        mention(&chat, &mut ann, json!([kind]));
        assert_eq!(badge(&chat, &mut ben), "1 1 [6]", "{kind}");
    }
}

#[test]
fn everybody_is_for_admins_in_a_large_group_and_costs_the_same_at_any_size() {
    let server = Deployment::unlimited("");
    let [mut ann, mut ben] = login(&server, ["ann", "ben"]);
    mention(&Chat::group(&mut ann, &["ben"]), &mut ben, json!("all"));
    let large = large_group(&mut ann, &["ben"]);
    let too_many: Vec<_> = (0..101).map(|number| number.to_string()).collect();
    for (mentions, code) in [
        (json!("all"), "forbidden"),
        (json!("ann"), "bad_request"),
        (json!([1]), "bad_request"),
        (json!(too_many), "limit_reached"),
    ] {
        assert_error(
            &ben.call("message.send", large.with(json!({"body": 1, "mentions": mentions}))),
            code,
            Some("mentions"),
        );
    }
    let before = server.metric("tidings_rows_total");
    mention(&large, &mut ann, json!("all"));
    let rows = server.metric("tidings_rows_total") - before;
    assert!(rows < 16, "{rows} rows");

    ann.ok("block.add", json!({"user": "ben"}));
    mention(&large, &mut ben, json!(["ann", "other1"]));
    assert_eq!(large.get(&mut ann)["last"]["mentions"], json!(["other1"]));
}

#[test]
fn a_mention_notifies_through_a_mute_and_a_reply_notifies_its_followers() {
    let receiver = Receiver::start();
    let server = receiver
        .for_webhooks("--webhook-events message.undelivered --undelivered-after 0s")
        .start();
    let group = server.api("group.create", json!({"members": ["ann", "mutes", "never", "plain"]}));
    let group = Chat { id: group["conversation"].clone(), kind: "group" };
    server.api("conversation.mute", group.with(json!({"actor": "mutes"})));
    server.api("conversation.preferences", group.with(json!({"actor": "never", "notify": "none"})));
    for fields in [
        json!({"actor": "ann", "body": "root"}),
        json!({"actor": "plain", "body": "reply", "thread_seq": 1}),
        json!({"body": "named", "mentions": ["mutes", "never"], "thread_seq": 1}),
        json!({"body": "all", "mentions": "all"}),
    ] {
        server.api("message.send", group.with(fields));
    }
    receiver.wait("message.undelivered", 8);
    crate::support::eventually("all are checked", || {
        let webhooks = server.webhooks();
        webhooks["unchecked"] == 0 && webhooks["backlog"] == 0
    });
    let told = receiver.taken("message.undelivered");
    let mut told: Vec<_> = told
        .iter()
        .map(|one| format!("{} {}", one["message"]["seq"], one["user"].as_str().unwrap()))
        .collect();
    told.sort();
    assert_eq!(
        told,
        ["1 plain", "2 ann", "3 ann", "3 mutes", "3 plain", "4 ann", "4 mutes", "4 plain"]
    );
}

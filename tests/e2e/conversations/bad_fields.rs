//! Malformed fields and page tokens.

use serde_json::json;

use super::{BLOCKS, CHANNELS, CONVERSATIONS, Chat, FEED, MEMBERS, discard_events, login};
use crate::support::{Deployment, assert_error};

#[test]
fn a_wrong_field_or_page_token_is_named_and_changes_nothing() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let (group, channel) =
        (Chat::group(&mut alice, &["bob"]), Chat::channel(&mut alice, "News", [&mut bob]));
    group.say(&mut alice, "1");
    discard_events([&mut alice, &mut bob]);

    for (r#type, fields, field) in [
        ("message.edit", json!({"seq": 1}), "body"),
        ("message.edit", json!({"body": 1}), "seq"),
        ("message.delete", json!({"seq": -1}), "seq"),
        ("message.delete", json!({"seq": "1"}), "seq"),
        ("message.react", json!({"seq": 1}), "reaction"),
        ("message.react", json!({"seq": 1, "reaction": ""}), "reaction"),
        ("message.react", json!({"seq": 1, "reaction": "x", "on": 1}), "on"),
        ("receipt.mark", json!({"read_seq": 0.5}), "read_seq"),
        ("receipt.mark", json!({"delivered_seq": u64::MAX}), "delivered_seq"),
        ("conversation.mute", json!({"muted": "yes"}), "muted"),
        ("conversation.update", json!({"title": 5}), "title"),
        ("group.create", json!({}), "members"),
        ("group.create", json!({"members": ["bob", ""]}), "members"),
        ("group.create", json!({"members": [], "history": "some"}), "history"),
        ("group.create", json!({"members": [], "key": ""}), "key"),
        ("member.add", json!({"users": "carol"}), "users"),
        ("member.add", json!({"users": ["carol"], "role": "king"}), "role"),
        ("member.remove", json!({}), "users"),
        ("member.role", json!({"users": ["bob"]}), "role"),
        ("channel.create", json!({}), "title"),
        ("channel.create", json!({"title": ""}), "title"),
        ("channel.list", json!({"following": 1}), "following"),
        ("block.add", json!({"user": "alice"}), "user"),
        ("block.remove", json!({}), "user"),
    ] {
        assert_error(&alice.call(r#type, group.with(fields)), "bad_request", Some(field));
    }
    let untitled = alice.call("conversation.update", channel.with(json!({"title": ""})));
    assert_error(&untitled, "bad_request", Some("title"));
    for r#type in
        ["typing", "conversation.get", "conversation.mute", "member.list", "channel.follow"]
    {
        assert_error(&alice.call(r#type, json!({})), "bad_request", None);
        assert_error(
            &alice.call(r#type, json!({"conversation": "news"})),
            "bad_request",
            Some("conversation"),
        );
    }
    assert_error(&alice.call("typing", group.with(json!({"to": "bob"}))), "bad_request", None);

    for (r#type, _) in [BLOCKS, CHANNELS, CONVERSATIONS, FEED, MEMBERS] {
        for chat in [&group, &channel] {
            for token in
                [json!(""), json!("\u{0}名 !".repeat(40)), json!("A".repeat(5000)), json!(7)]
            {
                let answer = alice.call(r#type, chat.with(json!({"page_token": token})));
                assert_eq!(answer["type"], "error", "{type} took the token {token}");
                assert_error(&answer, "bad_request", Some("page_token"));
            }
        }
        assert_error(
            &alice.call(r#type, group.with(json!({"limit": -1}))),
            "bad_request",
            Some("limit"),
        );
    }
    alice.exactly(0);
    bob.exactly(0);
}

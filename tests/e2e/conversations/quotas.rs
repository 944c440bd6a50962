//! Which quota pays for which request.

use serde_json::{Value, json};

use super::{Chat, discard_events, login};
use crate::support::{Deployment, assert_error};

/// In an order in which they all succeed, whichever quota's requests are left out.
fn requests(group: &Chat, channel: &Chat) -> Vec<(&'static str, &'static str, Value)> {
    let here = |fields| group.with(fields);
    vec![
        ("send", "message.send", here(json!({"body": 2}))),
        ("send", "message.edit", here(json!({"seq": 1, "body": 2}))),
        ("read", "message.list", here(json!({}))),
        ("read", "message.search", json!({"query": "word"})),
        ("read", "conversation.get", here(json!({}))),
        ("read", "member.list", here(json!({}))),
        ("read", "conversation.list", json!({})),
        ("read", "channel.list", json!({})),
        ("read", "feed.list", json!({})),
        ("read", "block.list", json!({})),
        ("presence", "presence.unwatch", json!({"users": ["x"]})),
        ("create", "group.create", json!({"members": ["witness"]})),
        ("create", "channel.create", json!({"title": "t"})),
        ("membership", "channel.follow", channel.with(json!({}))),
        ("membership", "channel.unfollow", channel.with(json!({}))),
        ("membership", "member.add", here(json!({"users": ["x"]}))),
        ("membership", "member.role", here(json!({"users": ["witness"], "role": "admin"}))),
        ("membership", "member.remove", here(json!({"users": ["witness"]}))),
        ("membership", "conversation.update", here(json!({"title": "t"}))),
        ("react", "message.react", here(json!({"seq": 1, "reaction": "x"}))),
        ("receipt", "receipt.mark", here(json!({"read_seq": 1}))),
        ("typing", "typing", here(json!({}))),
        ("update", "conversation.mute", here(json!({}))),
        ("update", "block.add", json!({"user": "x"})),
        ("update", "block.remove", json!({"user": "x"})),
        ("update", "message.delete", here(json!({"seq": 1}))),
    ]
}

#[test]
fn each_quota_limits_its_own_requests_and_no_others() {
    let server = Deployment::unlimited("");
    let mut witness = server.login("witness");
    let channel = Chat::channel(&mut witness, "News", []);
    // Each user is named after the quota that they run out of.
    let actions = [
        "send",
        "read",
        "presence",
        "create",
        "membership",
        "react",
        "receipt",
        "typing",
        "update",
    ];
    let users = login(&server, actions).map(|mut user| {
        let group = Chat::group(&mut user, &["witness"]);
        group.say(&mut user, "1");
        (user, group)
    });
    for action in actions {
        let quota = json!({"user": action, "action": action, "rate": "1/h", "burst": 1});
        assert_eq!(server.admin("quota.set", quota).status, 200);
    }
    server.wait_for_quota_propagation();

    for (action, (mut user, group)) in actions.into_iter().zip(users) {
        let (own, others): (Vec<_>, Vec<_>) =
            requests(&group, &channel).into_iter().partition(|(payer, ..)| *payer == action);
        // The burst. What the user spent before the change may have used it up.
        user.call(own[0].1, own[0].2.clone());
        discard_events([&mut witness]);
        for (_, r#type, fields) in own {
            let refusal = user.call(r#type, fields);
            assert_error(&refusal, "rate_limited", None);
            assert!(refusal["retry_after_ms"].as_u64() > Some(60_000), "{refusal}");
        }
        witness.exactly(0);
        for (_, r#type, fields) in others {
            let answer = user.call(r#type, fields);
            assert_eq!(answer["type"], "ok", "{type} without a {action} quota: {answer}");
        }
    }
}

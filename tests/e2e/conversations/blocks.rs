//! Blocking. What it forbids in a direct conversation is in the table of roles.

use serde_json::json;

use super::{
    BLOCKS, CONVERSATIONS, Chat, column, discard_events, drain, lines, login, paged, unread_total,
};
use crate::support::{Deployment, assert_error};

#[test]
fn a_block_hides_the_blocker_closes_the_direct_conversation_and_spares_shared_groups() {
    let mut server = Deployment::unlimited("");
    let [mut alice, mut bob, mut laptop] = login(&server, ["alice", "bob", "bob"]);
    let direct = Chat::direct(&mut alice, "bob", "before");
    let (shared, other) = (Chat::group(&mut alice, &["bob"]), Chat::group(&mut alice, &[]));
    if alice.ok("presence.watch", json!({"users": ["bob"]}))["users"][0]["state"] != "online" {
        assert_eq!(alice.presence_of("bob")["state"], "online");
    }
    discard_events([&mut alice, &mut laptop]);

    for user in ["alice", "alice", "stranger"] {
        bob.ok("block.add", json!({"user": user}));
    }
    bob.ok("block.remove", json!({"user": "never blocked"}));
    let mut told = lines(&laptop.exactly(2));
    told.sort();
    assert_eq!(told, ["block user=alice on=true", "block user=stranger on=true"]);
    let hidden = json!({"user": "bob", "state": "offline"});
    assert_eq!(alice.presence_of("bob"), hidden);
    alice.exactly(0);
    server.kill_and_restart();

    let [mut alice, mut bob, mut stranger] = login(&server, ["alice", "bob", "stranger"]);
    assert_eq!(paged(&mut bob, BLOCKS, json!({"limit": 1})), ["alice", "stranger"]);
    assert_eq!(alice.ok("block.list", json!({})), json!({"users": []}));
    assert_eq!(alice.ok("presence.watch", json!({"users": ["bob"]}))["users"], json!([hidden]));
    for blocked in [&mut alice, &mut stranger] {
        for r#type in ["message.send", "message.list", "typing", "conversation.get"] {
            assert_error(&blocked.call(r#type, json!({"to": "bob", "body": 1})), "forbidden", None);
        }
        assert_error(
            &blocked.call("group.create", json!({"members": ["carol", "bob"]})),
            "forbidden",
            None,
        );
    }
    other.refuses(&mut alice, "member.add", json!({"users": ["carol", "bob"]}), "forbidden");
    assert_eq!(other.roles(&mut alice), "alice:owner");
    server.login("carol").exactly(0);
    assert_eq!(column(&paged(&mut stranger, CONVERSATIONS, json!({})), "peer"), ["the barrier"]);
    shared.say(&mut alice, "in the group");
    assert_eq!(lines(&bob.exactly(1)), ["message seq=1 from=alice body=in the group"]);
    Chat::group(&mut bob, &["alice"]);

    drain(&mut bob);
    bob.ok("block.remove", json!({"user": "alice"}));
    assert_eq!(lines(&bob.exactly(1)), ["block user=alice on=false"]);
    assert_eq!(alice.presence_of("bob")["state"], "online");
    assert_eq!(direct.say(&mut alice, "after")["seq"], 2);
    other.add(&mut alice, &["bob"]);
    assert_eq!(paged(&mut bob, BLOCKS, json!({})), ["stranger"]);
}

#[test]
fn a_blocked_user_can_mark_and_mute_and_the_blocker_learns_nothing_by_it() {
    let mut server = Deployment::unlimited("");
    let [mut ann, mut ben] = login(&server, ["ann", "ben"]);
    let chat = Chat::direct(&mut ann, "ben", "one");
    chat.ok(&mut ben, "receipt.mark", json!({"delivered_seq": 1}));
    ann.ok("block.add", json!({"user": "ben"}));
    chat.say(&mut ann, "two");
    discard_events([&mut ann, &mut ben]);
    let before = chat.members(&mut ann);
    assert_eq!(unread_total(&mut ben), 2);

    chat.ok(&mut ben, "receipt.mark", json!({"read_seq": 1}));
    ben.ok("receipt.mark", json!({"to": "ann", "read_seq": 2}));
    assert_eq!(unread_total(&mut ben), 0);
    chat.ok(&mut ben, "conversation.mute", json!({}));
    let receipt = |seq| format!("receipt user=ben delivered_seq={seq} read_seq={seq}");
    chat.tells(&mut ben, &[&receipt(1), &receipt(2), "conversation.muted muted=true"]);
    ann.exactly(0);

    // Lifting the block does not show her what he read meanwhile. His next mark does.
    server.kill_and_restart();
    let [mut ann, mut ben] = login(&server, ["ann", "ben"]);
    assert_eq!(chat.members(&mut ann), before);
    ann.ok("block.remove", json!({"user": "ben"}));
    assert_eq!(chat.members(&mut ann), before);
    assert_eq!(chat.members(&mut ben)[1]["read_seq"], 2);
    chat.say(&mut ann, "three");
    chat.ok(&mut ben, "receipt.mark", json!({"read_seq": 3}));
    assert_eq!(lines(&chat.events(&mut ann, 2))[1..], [receipt(3)]);
    assert_eq!(chat.members(&mut ann)[1]["read_seq"], 3);
}

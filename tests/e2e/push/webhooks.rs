//! `message.unread`, the other webhooks that must be asked for, and fairness between groups.

use serde_json::json;

use crate::{
    conversations::{Chat, column, large_groups::fill, login},
    support::{Receiver, eventually, now_ms, numbered},
};

#[test]
fn message_unread_comes_whether_or_not_a_tab_has_acknowledged() {
    let receiver = Receiver::start();
    let setup = receiver.for_webhooks("--webhook-events message.unread,message.undelivered");
    let mut server = setup.clone().flags("--unread-after 1h --undelivered-after 1h").start();
    let users = ["alice", "acks", "reads", "blocks", "quiet"];
    let [mut alice, mut acks, mut reads, mut blocks, mut quiet] = login(&server, users);
    let group = Chat::group(&mut alice, &[&users[1..], &["offline"]].concat());
    blocks.ok("block.add", json!({"user": "alice"}));
    quiet.ok("settings.set", json!({"quiet_until": now_ms() + 3_600_000}));
    group.say(&mut alice, "hi");
    acks.take_events(2);
    acks.ack();
    group.ok(&mut reads, "receipt.mark", json!({"read_seq": 1}));

    server.kill();
    server.setup = setup.flags("--unread-after 0s --undelivered-after 0s");
    server.start_again();
    eventually("all are sent", || {
        server.webhooks() == json!({"backlog": 0, "unchecked": 0, "dropped": 0})
    });
    let (unread, undelivered) =
        (receiver.taken("message.unread"), receiver.taken("message.undelivered"));
    let mut users = column(&unread, "user");
    users.sort();
    assert_eq!(
        (users, column(&undelivered, "user")),
        (vec!["acks".into(), "offline".into()], vec!["offline".into()])
    );
    assert!(unread.contains(&undelivered[0]));
    let ids =
        std::collections::BTreeSet::from_iter(receiver.calls().into_iter().map(|call| call.id));
    assert_eq!(ids.len(), 3);
}

#[test]
fn a_big_group_holds_up_no_direct_message_or_mention_and_the_backlog_counts_all_that_is_owed() {
    for r#type in ["message.undelivered", "message.unread"] {
        let receiver = Receiver::start();
        let flags = format!(
            "--webhook-events {type} --undelivered-after 0s --unread-after 0s --webhook-timeout 1h"
        );
        let server = receiver.for_webhooks(&flags).start();
        let (members, mut alice) = (numbered(0..900), server.login("alice"));
        let big = Chat::create(&mut alice, "group", json!({"members": []}));
        fill(&server, &big, 0..900);
        receiver.answer(|call| {
            let (message, user) = (&call["data"]["message"], &call["data"]["user"]);
            (call["data"]["kind"] == "direct" || message["mentions"][0] == *user)
                .then(|| (204, String::new()))
        });
        big.say_all(&mut alice, &numbered(0..20));
        big.ok(&mut alice, "message.send", json!({"body": "you", "mentions": [members[899]]}));
        alice.say("bob", "psst");
        let mut first = column(&receiver.wait(r#type, 2), "user");
        first.sort_by_key(|user| user == "bob");
        assert_eq!(first, [&members[899], "bob"]);
        // A member whose turn has not come counts, even the sender.
        let owed = 21 * 900 - 1;
        eventually("all are counted", || {
            (owed..=owed + 22).contains(&server.webhooks()["backlog"].as_u64().unwrap())
        });
    }
}

#[test]
fn receipts_reactions_and_deleted_conversations_are_sent_if_asked_for() {
    let receiver = Receiver::start();
    let server =
        receiver.for_webhooks("--webhook-events receipt,reaction,conversation.deleted").start();
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let channel = Chat::channel(&mut alice, "News", [&mut bob]);
    channel.say(&mut alice, "hi");
    bob.ok("settings.set", json!({"read_receipts": false}));
    channel.ok(&mut bob, "receipt.mark", json!({"read_seq": 1}));
    channel.react(&mut bob, 1, "👍", true);
    let (receipt, reaction) = (&receiver.wait("receipt", 1)[0], &receiver.wait("reaction", 1)[0]);
    assert_eq!(json!([receipt["user"], receipt["read_seq"]]), json!(["bob", 1]));
    assert_eq!(
        json!([reaction["user"], reaction["reaction"], reaction["on"]]),
        json!(["bob", "👍", true])
    );
    server.api("conversation.delete", channel.with(json!({})));
    assert_eq!(receiver.wait("conversation.deleted", 1)[0]["conversation"], channel.id);
    let team = server.api("group.create", json!({"external_id": "team-7", "members": ["bob"]}));
    server.api("conversation.delete", json!({"conversation": team["conversation"]}));
    let deleted = &receiver.wait("conversation.deleted", 2)[1];
    assert_eq!(
        json!([deleted["conversation"], deleted["external_id"]]),
        json!([team["conversation"], "team-7"])
    );
    assert_eq!(receiver.calls().len(), 4);
}

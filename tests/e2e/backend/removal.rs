//! Deleting conversations, and the retention period.

use serde_json::json;

use super::{create, history, list};
use crate::{
    conversations::{Chat, column, discard_events, login, unread_total},
    support::{Deployment, eventually, now_ms},
};

const RETENTION_MS: u64 = 3000;

#[test]
fn a_deleted_conversation_is_gone_by_every_route() {
    let mut server = Deployment::unlimited("");
    let [mut alice, mut bob, mut carol] = login(&server, ["alice", "bob", "carol"]);
    let order = json!({"actor": "alice", "external_id": "order-7", "members": ["bob", "carol"]});
    let keyed = json!({"title": "News", "key": "k"});
    let channel = Chat::create(&mut alice, "channel", keyed.clone());
    [&mut bob, &mut carol].into_iter().for_each(|follower| channel.follow(follower));
    let chats = [
        Chat::direct(&mut alice, "carol", "secret"),
        create(&server, "group", order.clone()),
        channel,
    ];
    discard_events([&mut carol]);
    let away = carol.cursor();
    carol.close();
    for chat in &chats {
        chat.ok(&mut alice, "message.send", json!({"key": "anew", "body": "secret"}));
        chat.say(&mut alice, "secret");
        chat.edit(&mut alice, 2, "secret too");
    }
    assert_eq!(list(&bob.ok("feed.list", json!({}))["messages"]).len(), 2);
    discard_events([&mut alice, &mut bob]);

    for chat in &chats {
        server.api("conversation.delete", chat.with(json!({})));
        chat.tells(&mut alice, &["conversation.deleted"]);
    }
    for chat in &chats[1..] {
        chat.tells(&mut bob, &["conversation.deleted"]);
    }
    for restart in [false, true] {
        if restart {
            server.stop();
            server.start_again();
        }
        let mut carol = server.login_with("carol", json!({"cursor": away}));
        for chat in &chats {
            let events = chat.events(&mut carol, 4);
            assert_eq!(
                column(&events, "type"),
                ["message", "message", "message.edited", "conversation.deleted"]
            );
            assert!(
                events[..3].iter().all(|event| event["deleted"] == true && event["body"].is_null()),
                "{events:?}"
            );
            for (r#type, fields) in [
                ("message.list", json!({})),
                ("conversation.get", json!({})),
                ("message.send", json!({"body": 1})),
            ] {
                chat.refuses(&mut carol, r#type, fields.clone(), "not_found");
                server.call(r#type, chat.with(fields)).assert_error(404, "not_found", "");
            }
            server.call("conversation.delete", chat.with(json!({}))).assert_error(
                404,
                "not_found",
                "",
            );
        }
        chats[2].refuses(&mut carol, "channel.follow", json!({}), "not_found");
        assert_eq!(carol.history("alice").len(), 0);
        assert_eq!(carol.ok("feed.list", json!({})), json!({"messages": []}));
        for following in [true, false] {
            assert_eq!(
                carol.ok("channel.list", json!({"following": following})),
                json!({"channels": []})
            );
        }
        assert_eq!(
            column(list(&carol.ok("conversation.list", json!({}))["conversations"]), "peer"),
            ["the barrier"]
        );
    }

    // What begins again goes on from its last `seq`, with no history, and its keys are free.
    let [mut alice, mut carol] = login(&server, ["alice", "carol"]);
    assert_eq!(alice.say("carol", "anew")["seq"], 4);
    assert_eq!(
        server.api("group.create", order),
        json!({"conversation": chats[1].id, "created": true})
    );
    chats[1].say(&mut alice, "anew");
    assert_eq!(history(&server, &chats[1]), ["seq=3 from=alice body=anew"]);
    assert_eq!((carol.history("alice").len(), unread_total(&mut carol)), (1, 2));
    chats[0].refuses(
        &mut alice,
        "message.send",
        json!({"body": 1, "reply_to_seq": 3}),
        "not_found",
    );
    crate::support::assert_error(&alice.call("channel.create", keyed), "conflict", Some("key"));
    server.stop_and_check();
}

#[test]
fn messages_past_the_retention_period_are_gone_and_newer_ones_stay() {
    let mut server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let away = bob.cursor();
    let chats = [
        Chat::direct(&mut alice, "bob", "old"),
        Chat::group(&mut alice, &["bob"]),
        Chat::channel(&mut alice, "News", [&mut bob]),
    ];
    // More than one bucket of the history.
    chats[0].say_all(&mut alice, &["old"; 1099]);
    chats[1..].iter().for_each(|chat| _ = chat.say_all(&mut alice, &["old"; 40]));
    chats.iter().for_each(|chat| _ = chat.delete(&mut alice, 2));
    let abandoned = Chat::group(&mut alice, &[]);
    abandoned.say(&mut alice, "old");
    abandoned.remove(&mut alice, &["alice"]);

    server.stop();
    let for_ever = server.setup.clone();
    server.setup = for_ever.clone().flags(&format!("--history-retention {RETENTION_MS}ms"));
    server.start_again();
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    assert!(server.output().contains("History: deleted after 3 seconds"));
    assert_eq!([&alice, &bob].map(|one| &one.welcome["history_retention_ms"]), [RETENTION_MS; 2]);
    let (mut sent, began) = (Vec::new(), now_ms());
    eventually("the old messages, and the first new ones, are gone", || {
        // Paced, so that they fit a page.
        std::thread::sleep(std::time::Duration::from_millis(100));
        sent.push(chats.each_ref().map(|chat| chat.say(&mut alice, "new")));
        let gone = chats.iter().enumerate().map(|(index, chat)| {
            let page = server.call("message.list", chat.with(json!({"after_seq": 0, "limit": 1})));
            // A purge may overtake the read, which then asks to be tried again.
            let first = page.json()["messages"][0]["seq"].as_u64()?;
            let oldest_due = now_ms() - RETENTION_MS;
            let mut lost = sent
                .iter()
                .map(|round| &round[index])
                .filter(|sent| sent["seq"].as_u64() < Some(first));
            assert!(
                lost.clone().all(|sent| sent["at"].as_u64().unwrap() < oldest_due),
                "deleted too early"
            );
            lost.next()
        });
        gone.flatten().count() == chats.len() && history(&server, &abandoned).is_empty()
    });
    assert!(now_ms() - began >= RETENTION_MS);
    eventually("the cached posts are gone", || {
        let feed = bob.call("feed.list", json!({"limit": 200}));
        feed["type"] == "ok" && !feed.to_string().contains("old")
    });

    // Every other view agrees with the history, and nothing comes back with a longer period.
    server.stop();
    server.setup = for_ever;
    server.start_again();
    let mut bob = server.login_with("bob", json!({"cursor": away}));
    assert_eq!(bob.welcome.get("history_retention_ms"), None);
    assert!(!json!(bob.events).to_string().contains(r#""old""#));
    assert_eq!(
        bob.events.iter().filter(|event| event["type"] == "message").count(),
        1180 + 3 * sent.len()
    );
    let kept = chats.each_ref().map(|chat| chat.messages(&mut bob));
    for (chat, kept) in chats.iter().zip(&kept) {
        assert!(kept.len() < sent.len() && kept.iter().all(|message| message["body"] == "new"));
        assert_eq!(chat.get(&mut bob)["unread"], kept.len());
        chat.refuses(&mut bob, "message.react", json!({"seq": 1, "reaction": "+1"}), "not_found");
    }
    assert_eq!(list(&bob.ok("feed.list", json!({"limit": 200}))["messages"]).len(), kept[2].len());
    server.stop_and_check();
}

/// Clients drop their copies by this rule, from the period that `hello` gives.
#[test]
fn a_message_ages_from_its_sending_however_it_is_revised_and_its_entry_stays() {
    let server = Deployment::unlimited(&format!("--history-retention {RETENTION_MS}ms"));
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let group = Chat::group(&mut alice, &["bob"]);
    let (sent, mut round) = (group.say(&mut alice, "old"), 0);
    eventually("the message expires", || {
        round += 1;
        bob.call(
            "message.react",
            group.with(json!({"seq": 1, "reaction": "+1", "on": round % 2 == 0})),
        );
        alice.call("message.edit", group.with(json!({"seq": 1, "body": round})))["code"]
            == "not_found"
    });
    assert!(now_ms() >= sent["at"].as_u64().unwrap() + RETENTION_MS);

    let entry = bob.ok("conversation.list", json!({}))["conversations"][0].take();
    assert_eq!((entry.get("last"), &entry["unread"]), (None, &json!(0)));
    assert_eq!((&entry["conversation"], &entry["active_at"]), (&group.id, &sent["at"]));
    let page = group.ok(&mut bob, "message.list", json!({"changes": true}));
    assert_eq!(page, json!({"messages": [], "more": false, "changes": []}));
}

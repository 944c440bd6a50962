//! Exporting and erasing a user.

use serde_json::{Value, json};

use super::{history, list};
use crate::{
    conversations::{Chat, column, line, lines, login, unread_total},
    support::{Deployment, Socket, eventually, fresh_token, token},
};

/// All pages joined, and how many there were.
fn export(server: &Deployment, user: &str) -> (Value, usize) {
    let (mut all, mut pages) = (server.api("user.export", json!({"user": user})), 1);
    while let Some(token) = all.as_object_mut().unwrap().remove("next_page_token") {
        let page = server.api("user.export", json!({"user": user, "page_token": token}));
        assert!(page.get("profile").is_none() && page.to_string().len() < 300 * 1024);
        for (name, value) in page.as_object().unwrap() {
            match all[name].as_array_mut() {
                Some(items) => items.extend_from_slice(list(value)),
                None => all[name] = value.clone(),
            }
        }
        pages += 1;
    }
    (all, pages)
}

fn sorted(mut lines: Vec<String>) -> Vec<String> {
    lines.sort();
    lines
}

/// Bob leaves something in every place that he can: a direct conversation, a group that he is in,
/// one that he has left, and a channel.
fn live_a_life(server: &Deployment, alice: &mut Socket) -> [Chat; 4] {
    let mut bob = server.login_with("bob", json!({"device": "phone"}));
    let chats = [
        Chat::direct(alice, "bob", "hers"),
        Chat::create(&mut bob, "group", json!({"members": ["alice"], "title": "Stays"})),
        Chat::create(alice, "group", json!({"members": ["bob"], "title": "Left"})),
        Chat::channel(alice, "News", [&mut bob]),
    ];
    chats[3].appoint(alice, &["bob"], "admin");
    chats[1..].iter().for_each(|chat| _ = chat.say(alice, "hers"));
    for chat in &chats {
        chat.ok(&mut bob, "message.send", json!({"body": "his", "key": "his"}));
        chat.react(&mut bob, 1, "+1", true);
        chat.react(alice, 1, "+1", true);
        chat.react(alice, 2, "+2", true);
    }
    chats[2].remove(&mut bob, &["bob"]);
    bob.ok("contact.add", json!({"user": "alice"}));
    bob.ok("block.add", json!({"user": "mallory"}));
    bob.ok("settings.set", json!({"read_receipts": false}));
    server.admin("quota.set", json!({"user": "bob", "rate": "99999/s", "burst": 9999}));
    bob.ack();
    chats
}

#[test]
fn an_export_has_all_that_a_user_wrote_and_nothing_of_others() {
    let server = Deployment::unlimited("");
    let [mut alice] = login(&server, ["alice"]);
    let chats = live_a_life(&server, &mut alice);
    server.let_quotas_spread();
    eventually("presence has stored when Bob was seen", || {
        export(&server, "bob").0["profile"]["last_seen"].is_u64()
    });
    let (mut bob, _) = export(&server, "bob");
    bob["profile"].as_object_mut().unwrap().remove("last_seen");
    assert_eq!(
        bob["profile"],
        json!({
            "user": "bob", "banned": false, "erasing": false, "devices": ["phone"], "contacts": ["alice"],
            "blocks": ["mallory"], "settings": {"presence": "everyone", "read_receipts": false},
            "quotas": {"send": {"rate": "99999/s", "burst": 9999}},
        })
    );
    assert_eq!(
        sorted(lines(list(&bob["conversations"]))),
        [
            "membership={role=admin delivered_seq=2 read_seq=2 muted=false} title=News",
            "membership={role=member peer=alice delivered_seq=2 read_seq=2 muted=false}",
            "membership={role=owner delivered_seq=2 read_seq=2 muted=false} title=Stays",
            "title=Left",
        ]
    );
    assert_eq!(column(list(&bob["messages"]), "body"), ["his"; 4]);
    assert_eq!(lines(list(&bob["reactions"])), ["seq=1 reaction=+1"; 4]);
    assert!(!bob.to_string().contains("hers") && !bob.to_string().contains("+2"));

    let bodies: Vec<_> = (0..1100).map(|number| format!("{number:0500}")).collect();
    chats[1].say_all(&mut alice, &bodies);
    alice.all_ok("group.create", (0..210).map(|_| json!({"members": []})));
    let (all, pages) = export(&server, "alice");
    let mut exported = column(list(&all["messages"]), "body");
    exported.retain(|body| body != "hers");
    assert!(exported == bodies && pages >= 3, "{} messages in {pages} pages", exported.len());
    assert_eq!(list(&all["conversations"]).len(), 214);
}

#[test]
fn an_erasure_survives_a_crash_and_leaves_nothing_of_the_user() {
    let mut server = Deployment::unlimited("");
    let [mut alice, mut carol] = login(&server, ["alice", "carol"]);
    let away = alice.cursor();
    let chats = live_a_life(&server, &mut alice);
    let (big, [mut bob]) = (Chat::group(&mut carol, &["bob"]), login(&server, ["bob"]));
    big.say_all(&mut bob, &["his"; 1100]);
    big.say(&mut carol, "hers");
    server.api("conversation.freeze", chats[1].with(json!({})));
    let standing = |server: &Deployment| server.api("user.get", json!({"user": "bob"}));

    assert_eq!(server.api("user.erase", json!({"user": "bob"}))["erasing"], true);
    assert_eq!(bob.close_code(), 4501);
    server.kill_and_restart();
    eventually("Bob is erased", || standing(&server)["erasing"] == false);
    assert!(standing(&server)["erased_at"].is_u64());

    let (mut left, mut stranger) = (export(&server, "bob").0, export(&server, "never here").0);
    for profile in [&mut left["profile"], &mut stranger["profile"]] {
        profile.as_object_mut().unwrap().retain(|name, _| {
            !["user", "erased_at", "revoked_before", "quotas"].contains(&&**name)
        });
    }
    assert_eq!(left, stranger);
    eventually("his quota is gone", || {
        server.admin("quota.get", json!({"user": "bob"})).json()["quotas"][0]["source"]
            == "settings"
    });
    assert_eq!(
        server.api("presence.get", json!({"users": ["bob"]}))["users"],
        json!([{"user": "bob", "state": "offline"}])
    );

    let mut alice = server.login_with("alice", json!({"cursor": away}));
    let replayed = json!(alice.events).to_string();
    assert!(!replayed.contains(r#""his""#) && !replayed.contains(r#""from":"bob""#), "{replayed}");
    chats[0].refuses(&mut alice, "message.list", json!({}), "not_found");
    for chat in &chats[1..] {
        let messages = chat.messages(&mut alice);
        assert_eq!(
            line(&messages[0]),
            "seq=1 rev=3 from=alice body=hers reactions=[{users=[alice] reaction=+1 count=1}]"
        );
        assert_eq!(line(&messages[1]), "seq=2 rev=2 deleted=true");
        assert_eq!(chat.roles(&mut alice), "alice:owner");
    }
    assert_eq!(unread_total(&mut alice), 0);
    let tail = history(&server, &big);
    assert_eq!(tail[198..], ["seq=1100 rev=1 deleted=true", "seq=1101 from=carol body=hers"]);
    assert_eq!(export(&server, "carol").0["messages"][0]["body"], "hers");

    // The name is free again, for a new token.
    let mut old = server.socket();
    old.call("hello", json!({"token": token("bob")}));
    assert_eq!(old.close_code(), 4500);
    let mut new = server.login_with("bob", json!({"token": fresh_token("bob"), "device": "phone"}));
    assert_eq!(new.welcome["resumed"], "new");
    new.exactly(0);
    assert_eq!(new.history("alice").len(), 0);
}

#[test]
fn an_erasure_finds_the_reactions_of_a_user_who_never_wrote() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let chats = [
        Chat::group(&mut alice, &["bob"]),
        Chat::group(&mut alice, &["bob"]),
        Chat::channel(&mut alice, "News", [&mut bob]),
    ];
    for chat in &chats {
        chat.say(&mut alice, "hers");
        // Also puts a post in the gateway's cache, where a reaction must reach it.
        assert_eq!(lines(&chat.messages(&mut alice)), ["seq=1 from=alice body=hers"]);
        chat.react(&mut bob, 1, "+1", true);
        assert_eq!(chat.messages(&mut alice)[0]["reactions"][0]["count"], 1);
    }
    chats[1].remove(&mut bob, &["bob"]);
    server.api("user.erase", json!({"user": "bob"}));
    eventually("Bob is erased", || {
        server.api("user.get", json!({"user": "bob"}))["erasing"] == false
    });
    for chat in &chats {
        assert_eq!(lines(&chat.messages(&mut alice)), ["seq=1 rev=2 from=alice body=hers"]);
    }
}

//! Exporting and erasing a user.

use serde_json::{Value, json};

use super::{history, list};
use crate::{
    conversations::{Chat, column, discard_events, line, lines, login, unread_total},
    support::{Deployment, Socket, assert_error, eventually, fresh_token, token},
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
    server.wait_for_quota_propagation();
    eventually("presence has stored when Bob was seen", || {
        export(&server, "bob").0["profile"]["last_seen"].is_u64()
    });
    let (mut bob, _) = export(&server, "bob");
    bob["profile"].as_object_mut().unwrap().remove("last_seen");
    assert_eq!(
        bob["profile"],
        json!({
            "user": "bob", "banned": false, "erasing": false, "devices": ["phone"], "contacts": ["alice"],
            "blocks": ["mallory"],
            "settings": {"presence": "everyone", "read_receipts": false, "reachable_by": "everyone", "push_preview": true},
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
    let status = |server: &Deployment| server.api("user.get", json!({"user": "bob"}));

    assert_eq!(server.api("user.erase", json!({"user": "bob"}))["erasing"], true);
    assert_eq!(bob.close_code(), 4501);
    server.kill_and_restart();
    eventually("Bob is erased", || status(&server)["erasing"] == false);
    assert!(status(&server)["erased_at"].is_u64());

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
    for chat in &chats {
        let messages = chat.messages(&mut alice);
        assert_eq!(
            line(&messages[0]),
            "seq=1 rev=3 from=alice body=hers reactions=[{users=[alice] reaction=+1 count=1}]"
        );
        let (to, role) =
            if chat.kind == "direct" { ("to=alice ", "member") } else { ("", "owner") };
        assert_eq!(line(&messages[1]), format!("seq=2 rev=2 {to}deleted=true"));
        assert_eq!(chat.roles(&mut alice), format!("alice:{role}"));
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
    server.stop_and_check();
}

#[test]
fn an_erasure_finds_the_reactions_of_a_user_who_never_wrote_and_crowns_no_follower() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let his = Chat::channel(&mut bob, "His", [&mut alice]);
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
    erase(&server, &["bob"]);
    his.refuses(&mut alice, "message.send", json!({"body": 1}), "forbidden");
    for chat in &chats {
        assert_eq!(lines(&chat.messages(&mut alice)), ["seq=1 rev=2 from=alice body=hers"]);
    }
}

#[track_caller]
fn erase(server: &Deployment, users: &[&str]) {
    users.iter().for_each(|user| _ = server.api("user.erase", json!({"user": user})));
    eventually("they are erased", || {
        users.iter().all(|user| server.api("user.get", json!({"user": user}))["erasing"] == false)
    });
}

#[track_caller]
fn next_holder(server: &Deployment, name: &str) -> Socket {
    server.login_with(name, json!({"token": fresh_token(name)}))
}

#[test]
fn the_other_user_keeps_a_direct_conversation_and_the_next_holder_of_the_name_sees_none_of_it() {
    let mut server = Deployment::unlimited("");
    let [mut alice, mut bob, mut carol, mut dave] =
        login(&server, ["alice", "bob", "carol", "dave"]);
    let chat = Chat::direct(&mut alice, "bob", "hers");
    chat.ok(&mut bob, "message.send", json!({"body": "his", "key": "1"}));
    let frozen = Chat::direct(&mut carol, "bob", "evidence");
    server.api("conversation.freeze", frozen.with(json!({})));
    let (spam, both) = (Chat::direct(&mut bob, "erin", "his"), Chat::direct(&mut dave, "bob", "1"));
    both.say(&mut bob, "2");
    discard_events([&mut alice]);

    erase(&server, &["bob", "dave"]);
    chat.tells(
        &mut alice,
        &["membership removed users=[bob] last_seq=2", "message.deleted seq=2 rev=1"],
    );
    for nothing_is_left in [spam, both] {
        let answer = server.call("conversation.get", nothing_is_left.with(json!({})));
        answer.assert_error(404, "not_found", "");
    }
    assert_eq!(server.cli("backup b").code, Some(0));
    server.stop();
    assert_eq!(server.on_data("restore b --force").code, Some(0));
    server.start_again();

    let ([mut alice, mut carol], mut bob) =
        (login(&server, ["alice", "carol"]), next_holder(&server, "bob"));
    let kept = ["seq=1 from=alice body=hers", "seq=2 rev=1 to=alice deleted=true"];
    assert_eq!(lines(&chat.messages(&mut alice)), kept);
    assert_eq!(lines(&alice.history("bob")), kept);
    let entries = alice.ok("conversation.list", json!({}));
    let entry = list(&entries["conversations"]).iter().find(|one| one["conversation"] == chat.id);
    assert_eq!(
        line(entry.unwrap()),
        format!("role=member read_seq=1 unread=0 muted=false last={{{}}}", kept[1])
    );
    assert_eq!(chat.roles(&mut alice), "alice:member");
    assert!(lines(list(&export(&server, "alice").0["messages"])).contains(&kept[0].to_owned()));
    chat.refuses(&mut alice, "message.send", json!({"body": 1}), "forbidden");
    frozen.refuses(&mut carol, "message.delete", json!({"seq": 1}), "forbidden");
    assert_error(&carol.call("message.send", json!({"to": "bob", "body": 1})), "forbidden", None);

    // His block keeps her from him, and not from what she wrote.
    bob.ok("block.add", json!({"user": "alice"}));
    assert_error(&alice.call("message.send", json!({"to": "bob", "body": 1})), "forbidden", None);
    alice.ok("typing", json!({"to": "bob"}));
    chat.edit(&mut alice, 1, "still hers");
    bob.ok("block.remove", json!({"user": "alice"}));
    assert_eq!(column(&bob.exactly(2), "type"), ["block", "block"]);
    assert!(bob.notices.iter().all(|frame| frame["type"] != "typing"));
    assert_eq!(bob.history("alice").len(), 0);
    for r#type in ["message.list", "conversation.get", "member.list", "message.send"] {
        chat.refuses(&mut bob, r#type, json!({"body": 1}), "not_found");
    }

    // The earlier holder's key is free.
    discard_events([&mut alice]);
    bob.ok("message.send", json!({"to": "alice", "body": "new"   , "key": "1"}));
    assert_eq!(column(&chat.events(&mut bob, 1), "seq"), ["3"]);
    let told = chat.events(&mut alice, 2);
    assert_eq!(line(&told[0]), "membership added users=[bob] role=member by=bob last_seq=2");
    chat.edit(&mut alice, 1, "hers alone");
    chat.tells(&mut bob, &[]);
    for (r#type, fields) in [
        ("message.react", json!({"seq": 1, "reaction": "+1"})),
        ("message.send", json!({"body": 1, "reply_to_seq": 1})),
    ] {
        chat.refuses(&mut bob, r#type, fields, "not_found");
    }
    server.kill_and_restart();
    let ([mut alice, mut carol], mut bob) =
        (login(&server, ["alice", "carol"]), next_holder(&server, "bob"));
    assert_eq!(column(&chat.messages(&mut bob), "body"), ["new"]);
    assert_eq!(column(&chat.messages(&mut alice), "body"), ["hers alone", "null", "new"]);
    assert_eq!(chat.get(&mut alice)["peer"], "bob");
    assert!(!json!([export(&server, "bob").0, bob.events]).to_string().contains("hers"));

    // Only the backend ends a freeze, or he could let her delete the evidence.
    assert_error(&bob.call("message.send", json!({"to": "carol", "body": 1})), "forbidden", None);
    server.api("conversation.freeze", frozen.with(json!({"frozen": false})));
    bob.say("carol", "hello");
    frozen.say(&mut carol, "hello");
    assert_eq!(column(&frozen.messages(&mut bob), "seq"), ["2", "3"]);
    server.stop_and_check();
}

#[test]
fn an_erased_users_cursor_gets_a_reset_and_the_next_holders_does_not() {
    let server = Deployment::start();
    let mut alice = server.login("alice");
    alice.say("bob", "cached on her device");
    alice.take_events(1);
    let old = alice.cursor();
    erase(&server, &["alice"]);

    let resume = |cursor: Value| {
        server.login_with("alice", json!({"token": fresh_token("alice"), "cursor": cursor}))
    };
    let mut next = resume(json!(old));
    next.exactly(0);
    let reset = next.notice("reset");
    assert_eq!(reset["reason"], "erased");
    let mut again = resume(reset["cursor"].clone());
    again.exactly(0);
    assert!(again.frame_types.iter().all(|frame| frame != "reset"), "{:?}", again.frame_types);
}

#[test]
fn an_erased_users_keys_do_not_lead_the_next_holder_to_what_they_created() {
    let server = Deployment::unlimited("");
    let create = |bob: &mut Socket| {
        ["group.create", "channel.create"].map(|r#type| {
            bob.ok(r#type, json!({"title": "mine", "key": "k", "members": []}))["conversation"]
                .clone()
        })
    };
    let old = create(&mut server.login("bob"));
    erase(&server, &["bob"]);
    let mut bob = next_holder(&server, "bob");
    let new = create(&mut bob);
    assert!(new[0] != old[0] && new[1] != old[1]);
    assert_eq!(create(&mut bob), new);
    let retried = server
        .api("group.create", json!({"actor": "bob", "title": "mine", "key": "k", "members": []}));
    assert_eq!(retried["conversation"], new[0]);
}

#[test]
fn the_next_holder_of_an_erased_name_is_nobodys_contact_but_is_still_blocked() {
    let server = Deployment::unlimited("");
    let [mut alice, mut carol] = login(&server, ["alice", "carol"]);
    carol.ok("block.add", json!({"user": "bob"}));
    alice.ok("settings.set", json!({"presence": "contacts"}));
    for name in ["dave", "bob"] {
        alice.ok("contact.add", json!({"user": name}));
        let seen = || server.api("presence.get", json!({"users": ["alice"], "viewer": name}));
        eventually("a contact sees her", || seen()["users"][0]["state"] == "online");
        discard_events([&mut alice]);
        erase(&server, &[name]);
        assert_eq!(lines(&alice.exactly(1)), [format!("contact user={name} on=false")]);
        assert_eq!(alice.ok("contact.list", json!({})), json!({"contacts": []}));
        eventually("she is hidden", || seen()["users"][0]["state"] == "offline");
    }
    let refused =
        next_holder(&server, "bob").call("message.send", json!({"to": "carol", "body": 1}));
    assert_error(&refused, "forbidden", None);
}

#[test]
fn an_export_and_an_erasure_reach_every_page_of_conversations() {
    let server = Deployment::unlimited("");
    let mut shop = server.login_with("shop", json!({"start": "now"}));
    let sends = (0..300).map(|number| json!({"to": format!("customer{number}"), "body": number}));
    let mut written = shop.all_ok("message.send", sends);
    // These lie between the others by their ids, and are in another list.
    for _ in 0..10 {
        let group = shop.ok("group.create", json!({"members": ["bob"]}))["conversation"].take();
        written.push(shop.ok("message.send", json!({"conversation": group, "body": "bye"})));
        shop.ok("member.remove", json!({"conversation": group, "users": ["shop"]}));
    }
    let id = |item: &Value| item["conversation"].to_string();
    let exported = |field: &str| {
        let (mut ids, mut request) = (Vec::new(), json!({"user": "shop"}));
        loop {
            let page = server.api("user.export", request.clone());
            ids.extend(page[field].as_array().unwrap().iter().map(id));
            let Some(token) = page.get("next_page_token") else { return ids };
            request["page_token"] = token.clone();
        }
    };
    let mut expected: Vec<_> = written.iter().map(id).collect();
    expected.sort();
    assert_eq!([exported("conversations"), exported("messages")], [&expected[..]; 2]);

    server.api("user.erase", json!({"user": "shop"}));
    let is_erased = || server.api("user.get", json!({"user": "shop"}))["erasing"] == false;
    eventually("the shop is erased", is_erased);
    assert_eq!(exported("conversations"), [""; 0]);
}

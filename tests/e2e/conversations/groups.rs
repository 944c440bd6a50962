//! Creating groups, their members and their history.

use std::thread;

use serde_json::{Value, json};

use super::{CONVERSATIONS, Chat, column, discard_events, login, paged};
use crate::support::{Deployment, assert_error, numbered};

#[test]
fn a_group_is_created_once_updated_and_passed_on_across_a_crash() {
    let mut server = Deployment::unlimited("");
    let [mut alice, mut carol] = login(&server, ["alice", "carol"]);
    let create = json!({"members": ["dave", "carol", "alice", "dave"], "title": "Trip", "data": 1, "key": "k"});
    let group = Chat::create(&mut alice, "group", create.clone());
    let members = "membership added users=[carol,dave] role=member by=alice last_seq=0";
    let owner = "membership added users=[alice] role=owner by=alice last_seq=0";
    group.tells(&mut alice, &[owner, members]);
    group.tells(&mut carol, &[members]);
    assert_ne!(Chat::create(&mut carol, "group", json!({"members": [], "key": "k"})).id, group.id);

    for update in [
        json!({"title": "Tour"}),
        json!({"title": "Tour", "data": 1}),
        json!({"data": null}),
        json!({"title": "", "data": [2]}),
    ] {
        group.ok(&mut alice, "conversation.update", update);
    }
    group.add(&mut alice, &["bob", "carol"]);
    group.ok(&mut alice, "member.add", json!({"users": ["zoe"], "role": "admin"}));
    group.ok(&mut alice, "member.add", json!({"users": ["yan"], "role": "admin"}));
    // None of these changes anything.
    group.ok(&mut alice, "member.add", json!({"users": ["carol"], "role": "admin"}));
    group.remove(&mut alice, &["stranger"]);
    group.appoint(&mut alice, &["zoe"], "admin");
    let role = |users: &[&str]| json!({"users": users, "role": "admin"});
    group.refuses(&mut alice, "member.role", role(&["bob", "stranger"]), "not_found");
    group.refuses(&mut alice, "member.role", role(&["bob", "alice"]), "conflict");
    group.tells(
        &mut carol,
        &[
            "conversation.updated by=alice title=Tour data=1",
            "conversation.updated by=alice title=Tour",
            "conversation.updated by=alice data=[2]",
            "membership added users=[bob] role=member by=alice last_seq=0",
            "membership added users=[zoe] role=admin by=alice last_seq=0",
            "membership added users=[yan] role=admin by=alice last_seq=0",
        ],
    );

    let before = group.members(&mut carol);
    server.kill_and_restart();
    let [mut alice, mut dave] = login(&server, ["alice", "dave"]);
    assert_eq!(group.members(&mut dave), before);
    assert_eq!(
        group.roles(&mut dave),
        "alice:owner bob:member carol:member dave:member yan:admin zoe:admin"
    );
    assert_eq!(group.entry(&mut dave), "role=member data=[2] read_seq=0 unread=0 muted=false");
    assert_eq!(Chat::create(&mut alice, "group", create.clone()).id, group.id);
    for (field, value) in [
        ("members", json!(["dave"])),
        ("title", json!("T")),
        ("data", json!(2)),
        ("history", json!("all")),
    ] {
        let mut other = create.clone();
        other[field] = value;
        assert_error(&alice.call("group.create", other), "conflict", Some("key"));
    }

    // Admins by age, then members by age, then by name.
    for (owner, heir) in [("alice", "zoe"), ("zoe", "yan"), ("yan", "carol"), ("carol", "dave")] {
        group.remove(&mut server.login(owner), &[owner]);
        group.tells(
            &mut dave,
            &[
                &format!("membership removed users=[{owner}] by={owner} last_seq=0"),
                &format!("membership role users=[{heir}] role=owner last_seq=0"),
            ],
        );
    }
    group.tells(&mut alice, &["membership removed users=[alice] by=alice last_seq=0"]);
    group.ok(&mut dave, "member.add", json!({"users": ["erin"], "role": "owner"}));
    group.appoint(&mut dave, &["bob"], "admin");
    group.remove(&mut dave, &["dave"]);
    let mut erin = server.login("erin");
    group.tells(
        &mut erin,
        &[
            "membership added users=[erin] role=owner by=dave last_seq=0",
            "membership role users=[bob] role=admin by=dave last_seq=0",
            "membership removed users=[dave] by=dave last_seq=0",
        ],
    );
    group.remove(&mut erin, &["erin", "bob"]);
    group.refuses(&mut erin, "conversation.get", json!({}), "not_found");
}

/// What `user` may get of all events: from each addition to the next removal.
fn while_a_member(user: &str, events: &[Value]) -> Vec<Value> {
    let mut is_member = false;
    let visible = events.iter().filter(|event| {
        let is_about_user = event["users"] == json!([user]);
        is_member ^= is_about_user;
        is_member || is_about_user
    });
    visible.cloned().collect()
}

#[test]
fn membership_is_ordered_with_concurrent_messages_and_a_removed_member_gets_nothing_more() {
    let server = Deployment::unlimited("");
    let [mut alice, mut guest, mut bob, mut carol] =
        login(&server, ["alice", "guest", "bob", "carol"]);
    let (group, start) = (Chat::group(&mut alice, &["bob", "carol"]), guest.cursor());
    discard_events([&mut alice, &mut bob, &mut carol]);

    let guest_said = thread::scope(|scope| {
        for sender in [&mut bob, &mut carol] {
            scope.spawn(|| {
                numbered(0..100).chunks(2).for_each(|two| _ = group.say_all(sender, two))
            });
        }
        let mut accepted = 0;
        for _ in 0..12 {
            group.add(&mut alice, &["guest"]);
            group.say(&mut alice, "while you are here");
            let racing = guest.request("message.send", group.with(json!({"body": "racing"})));
            group.remove(&mut alice, &["guest"]);
            match guest.answer(racing) {
                answer if answer["type"] == "ok" => accepted += 1,
                answer => assert_error(&answer, "not_found", None),
            }
            group.refuses(&mut guest, "message.send", json!({"body": "late"}), "not_found");
            group.say(&mut alice, "while you are gone");
        }
        accepted
    });
    group.ok(&mut alice, "typing", json!({}));
    bob.notice("typing");

    let all = group.events(&mut alice, 200 + 4 * 12 + guest_said);
    assert_eq!(all.len(), 200 + 4 * 12 + guest_said);
    let mut last_seq = 0;
    for event in &all {
        last_seq += u64::from(event["type"] == "message");
        assert_eq!(event.get("seq").unwrap_or(&event["last_seq"]), last_seq, "{event}");
    }
    for member in [&mut bob, &mut carol] {
        assert_eq!(group.events(member, all.len()), all);
    }
    let expected = while_a_member("guest", &all);
    assert_eq!(
        column(&expected, "from").iter().filter(|from| *from == "guest").count(),
        guest_said
    );
    for guest in [&mut guest, &mut server.login_with("guest", json!({"cursor": start}))] {
        assert_eq!(group.events(guest, expected.len()), expected);
        assert!(guest.notices.iter().all(|frame| frame["type"] != "typing"));
    }
}

#[test]
fn the_history_setting_decides_what_a_new_or_returning_member_may_read() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    for history in [json!(null), json!("joined"), json!("all")] {
        let group =
            Chat::create(&mut alice, "group", json!({"members": ["bob"], "history": history}));
        group.say(&mut alice, "first stay");
        group.ok(&mut bob, "conversation.mute", json!({}));
        group.appoint(&mut alice, &["bob"], "admin");
        group.remove(&mut bob, &["bob"]);
        group.say(&mut alice, "absence");
        assert!(
            paged(&mut bob, CONVERSATIONS, json!({}))
                .iter()
                .all(|entry| entry["conversation"] != group.id)
        );
        discard_events([&mut bob]);
        group.add(&mut alice, &["bob"]);
        let mut told = vec!["membership added users=[bob] role=member by=alice last_seq=2"];
        let mut entry = "role=member read_seq=2 unread=0 muted=false".to_owned();
        if history == "all" {
            entry += " last={seq=2 from=alice body=absence}";
            told.push("message.edited seq=1 rev=1 body=edited");
            told.push("reaction seq=1 rev=2 user=alice reaction=x on=true count=1");
            told.push("message.deleted seq=1 rev=3 by=alice");
        }
        assert_eq!(group.entry(&mut bob), entry);
        group.edit(&mut alice, 1, "edited");
        group.react(&mut alice, 1, "x", true);
        // Or the deletion might withdraw the edit's body on its way.
        bob.barrier();
        group.delete(&mut alice, 1);
        group.say(&mut alice, "second stay");
        told.push("message seq=3 from=alice body=second stay");
        group.tells(&mut bob, &told);
        assert_eq!(group.get(&mut bob)["unread"], 1);

        let mut page = |fields| {
            let page = group.ok(&mut bob, "message.list", fields);
            format!(
                "{} {}",
                column(page["messages"].as_array().unwrap(), "seq").concat(),
                page["more"]
            )
        };
        let pages = [
            json!({}),
            json!({"limit": 1}),
            json!({"before_seq": 3}),
            json!({"after_seq": 0, "limit": 1}),
        ]
        .map(&mut page);
        let touches = [
            ("message.react", json!({"seq": 2, "reaction": "x"})),
            ("message.send", json!({"body": 1, "reply_to_seq": 2})),
        ];
        if history == "all" {
            assert_eq!(pages, ["123 false", "3 true", "12 false", "1 true"]);
            for (r#type, fields) in touches {
                group.ok(&mut bob, r#type, fields);
            }
        } else {
            assert_eq!(pages, ["3 false", "3 false", " false", "3 false"]);
            for (r#type, fields) in touches {
                group.refuses(&mut bob, r#type, fields, "not_found");
            }
            group.appoint(&mut alice, &["bob"], "owner");
            group.refuses(&mut bob, "message.delete", json!({"seq": 2}), "not_found");
        }
    }
}

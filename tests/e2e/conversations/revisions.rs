//! Edits and reactions, live and in a catch-up.

use serde_json::json;

use super::{Chat, column, discard_events, drain, lines, login};
use crate::support::Deployment;

#[test]
fn each_revision_raises_rev_once_and_a_catch_up_shows_messages_as_they_are_now() {
    let mut server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let group = Chat::group(&mut alice, &["bob"]);
    discard_events([&mut bob]);
    let start = bob.cursor();
    group.say(&mut alice, "helo");
    group.ok(&mut bob, "message.send", json!({"body": "what?", "reply_to_seq": 1}));

    assert_eq!(group.edit(&mut alice, 1, "helo"), 0);
    assert_eq!(group.react(&mut bob, 1, "b", false), 0);
    assert_eq!(group.edit(&mut alice, 1, "hello"), 1);
    assert_eq!(
        group.ok(&mut bob, "message.react", json!({"seq": 1, "reaction": "b"})),
        json!({"rev": 2})
    );
    assert_eq!(group.react(&mut bob, 1, "b", true), 2);
    assert_eq!(group.react(&mut alice, 1, "b", true), 3);
    assert_eq!(group.react(&mut alice, 1, "a", true), 4);
    assert_eq!(group.react(&mut bob, 1, "c", true), 5);
    assert_eq!(group.react(&mut bob, 1, "c", false), 6);
    assert_eq!(
        group.ok(&mut alice, "message.edit", json!({"seq": 1, "body": null})),
        json!({"rev": 7})
    );
    assert_eq!(group.edit(&mut bob, 2, "ah"), 1);
    assert_eq!(group.react(&mut alice, 2, "a", true), 2);
    // Or the deletion might withdraw a body on its way.
    bob.wait("the events so far", |bob| (bob.events.len() == 11).then_some(()));
    assert_eq!(group.delete(&mut alice, 2), 3);
    assert_eq!(group.delete(&mut bob, 2), 3);
    for seq in [0, 2, 3, u64::MAX] {
        group.refuses(&mut bob, "message.edit", json!({"seq": seq, "body": 1}), "not_found");
        group.refuses(&mut bob, "message.react", json!({"seq": seq, "reaction": "a"}), "not_found");
    }
    group.refuses(&mut bob, "message.delete", json!({"seq": 3}), "not_found");

    let mut told = vec![
        "message seq=1 from=alice body=helo",
        "message seq=2 from=bob body=what? reply_to_seq=1",
        "message.edited seq=1 rev=1 body=hello",
        "reaction seq=1 rev=2 user=bob reaction=b on=true count=1",
        "reaction seq=1 rev=3 user=alice reaction=b on=true count=2",
        "reaction seq=1 rev=4 user=alice reaction=a on=true count=1",
        "reaction seq=1 rev=5 user=bob reaction=c on=true count=1",
        "reaction seq=1 rev=6 user=bob reaction=c on=false count=0",
        "message.edited seq=1 rev=7 body=null",
        "message.edited seq=2 rev=1 body=ah",
        "reaction seq=2 rev=2 user=alice reaction=a on=true count=1",
        "message.deleted seq=2 rev=3 by=alice",
    ];
    let live = group.events(&mut bob, told.len());
    assert_eq!(lines(&live), told);

    server.kill_and_restart();
    let mut bob = server.login_with("bob", json!({"cursor": start}));
    let now = [
        "seq=1 rev=7 from=alice body=null edited \
         reactions=[{users=[alice] reaction=a count=1},{users=[alice,bob] reaction=b count=2}]",
        "seq=2 rev=3 from=bob reply_to_seq=1 deleted=true",
    ];
    let messages = group.messages(&mut bob);
    assert_eq!(lines(&messages), now);
    assert_eq!(messages[0]["edited_at"], live[8]["at"]);
    assert_eq!([&messages[0]["id"], &messages[0]["at"]], [&live[0]["id"], &live[0]["at"]]);
    let as_events = now.map(|message| format!("message {message}"));
    (told[0], told[1]) = (&as_events[0], &as_events[1]);

    told[9] = "message.edited seq=2 rev=1 deleted=true";
    // The later edit of that message says all that this one would.
    told.remove(2);
    group.tells(&mut bob, &told);
    assert_eq!(group.react(&mut bob, 1, "b", true), 7);
    assert_eq!(group.react(&mut bob, 1, "b", false), 8);
}

#[test]
fn a_former_member_catches_up_to_how_things_were_when_they_left() {
    let mut server = Deployment::unlimited("");
    let mut alice = server.login("alice");
    let group = Chat::group(&mut alice, &["early", "late", "back"]);
    group.say_all(&mut alice, &["one", "two", "secret"]);
    group.edit(&mut alice, 1, "first edit");
    group.remove(&mut alice, &["early", "back"]);
    group.edit(&mut alice, 1, "second edit");
    group.react(&mut alice, 1, "a", true);
    group.remove(&mut alice, &["late"]);
    group.edit(&mut alice, 3, "secret too");
    group.delete(&mut alice, 3);
    server.kill_and_restart();

    let mut alice = server.login("alice");
    group.edit(&mut alice, 1, "later edit");
    group.react(&mut alice, 2, "later reaction", true);
    group.ok(&mut alice, "conversation.update", json!({"title": "later title"}));
    // Returning does not open the messages of an earlier stay.
    group.add(&mut alice, &["back"]);
    group.edit(&mut alice, 2, "later still");

    let reacted = "seq=1 rev=3 from=alice body=second edit edited reactions=[{users=[alice] reaction=a count=1}]";
    let edited = "seq=1 rev=1 from=alice body=first edit edited";
    for (user, first, edit, count) in [
        ("early", edited, (4, "rev=1 body=first edit"), 6),
        ("back", edited, (4, "rev=1 body=first edit"), 7),
        ("late", reacted, (5, "rev=2 body=second edit"), 8),
    ] {
        let events = drain(&mut server.login(user));
        let told = lines(&events);
        assert_eq!(told.len(), count, "{user}: {told:#?}");
        assert_eq!(
            told[1..3],
            [&format!("message {first}"), "message seq=2 from=alice body=two"],
            "{user}"
        );
        assert_eq!(events[3]["deleted"], true, "{user}: {told:#?}");
        assert_eq!(told[edit.0], format!("message.edited seq=1 {}", edit.1), "{user}");
        assert!(
            told.iter().all(|event| !event.contains("later") && !event.contains("secret")),
            "{user}: {told:#?}"
        );
    }
}

mod embedded {
    use super::*;

    #[test]
    fn endless_removals_from_a_group_neither_reset_a_backlog_nor_reveal_a_later_edit() {
        let server = Deployment::unlimited("");
        let [mut alice] = login(&server, ["alice"]);
        let group = Chat::group(&mut alice, &["bob"]);
        group.say(&mut alice, "first");
        let door = server.api("group.create", json!({"members": []}));
        let turn = json!({"conversation": door["conversation"], "users": ["bob"]});
        server.api(
            "member.add",
            json!({"conversation": door["conversation"], "users": ["alice"], "role": "owner"}),
        );
        for _ in 0..101 {
            let types = ["member.add", "member.remove"].repeat(200);
            let asked: Vec<_> = types.iter().map(|one| alice.request(one, turn.clone())).collect();
            asked.into_iter().for_each(|one| assert_eq!(alice.answer(one)["type"], "ok"));
            alice.events.clear();
        }
        group.ok(&mut alice, "member.remove", json!({"users": ["bob"]}));
        group.edit(&mut alice, 1, "later");
        let events = drain(&mut server.login("bob"));
        assert_eq!((events.len(), &events[1]["body"]), (3 + 101 * 400, &json!("first")));
    }
}

#[test]
fn an_emoji_with_and_without_its_selector_is_one_reaction_in_the_spelling_that_came_first() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let chats = [
        Chat::direct(&mut alice, "bob", "hi"),
        Chat::group(&mut alice, &["bob"]),
        Chat::channel(&mut alice, "News", [&mut bob]),
    ];
    chats[1..].iter().for_each(|chat| _ = chat.say(&mut alice, "hi"));
    for chat in &chats {
        for (first, other) in [("👍", "👍\u{FE0F}"), ("❤\u{FE0F}", "❤")] {
            discard_events([&mut bob]);
            let rev = chat.react(&mut alice, 1, first, true);
            assert_eq!(chat.react(&mut alice, 1, other, true), rev);
            chat.react(&mut bob, 1, other, true);
            let users = if chat.kind == "channel" { &["bob"][..] } else { &["alice", "bob"] };
            assert_eq!(
                chat.messages(&mut bob)[0]["reactions"],
                json!([{"reaction": first, "count": 2, "users": users}])
            );
            chat.react(&mut alice, 1, other, false);
            chat.react(&mut bob, 1, first, false);
            let events = chat.events(&mut bob, 4);
            assert_eq!(column(&events, "reaction"), [first; 4]);
            assert_eq!(column(&events, "count"), ["1", "2", "1", "0"]);
            assert_eq!(chat.messages(&mut bob)[0].get("reactions"), None);
        }
        let unseen = json!({"seq": 1, "reaction": "\u{FE0F}"});
        chat.refuses(&mut bob, "message.react", unseen, "bad_request");
    }
}

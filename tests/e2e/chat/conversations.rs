//! Groups, channels and what happens to messages after they are sent.

use serde_json::{Value, json};

use super::{Chat, objects};
use crate::support::{Deployment, Socket, eventually};

/// The id in the line that says which conversation is open.
#[track_caller]
fn opened(chat: &mut Chat, words: &str) -> String {
    chat.sees(&format!("* {words}, id")).trim().to_owned()
}

fn unread(socket: &mut Socket, conversation: Value) -> Value {
    socket.ok("conversation.get", conversation)["unread"].clone()
}

#[test]
fn a_group_is_created_once_and_then_opened_by_title_or_id() {
    let server = Deployment::with("--demo");
    let mut alice = Chat::start(&server, "alice --group Trip --with bob");
    let id = opened(&mut alice, "created group Trip");
    let mut bob = Chat::start(&server, "bob --group Trip --with alice");
    assert_eq!(opened(&mut bob, "opened group Trip"), id);
    bob.sees("[group Trip] * alice added bob");
    alice.write("Friday?\n");
    bob.sees("[group Trip] #1 alice: Friday?");
    bob.write("yes\n");
    alice.sees("[group Trip] #2 bob: yes");

    let refused = Chat::start(&server, "bob --group Trip --with carol --device other").end();
    refused.assert_failed(1, "cannot add the users of --with: forbidden");
    let again = Chat::start(&server, &format!("alice --group {id} --with bob,carol --json")).end();
    let opened = &objects(&again, "opened")[0];
    assert_eq!((&opened["conversation"], &opened["created"]), (&json!(id), &json!(false)));
    bob.sees("[group Trip] * alice added carol");

    server.login("alice").ok("member.remove", json!({"conversation": id, "users": ["bob"]}));
    bob.sees("[group Trip] * alice removed bob");
    bob.write("wait\n");
    bob.end().assert_failed(1, "line 2 was not sent: not_found");
    Chat::start(&server, &format!("bob --group {id}")).end().assert_failed(1, "not_found");
    Chat::start(&server, &format!("alice --channel {id}")).end().assert_failed(2, "with --group");
    assert_eq!(alice.end().code, Some(0));
}

#[test]
fn a_channel_is_created_or_followed_and_only_its_owner_posts() {
    let server = Deployment::with("--demo");
    let mut alice = Chat::start(&server, "alice --channel News");
    let id = opened(&mut alice, "created channel News");
    let mut bob = Chat::start(&server, "bob --channel News");
    assert_eq!(opened(&mut bob, "opened channel News"), id);
    alice.write("Extra!\n");
    bob.sees("[channel News] #1 alice: Extra!");
    server.login("carol").ok("channel.follow", json!({"conversation": id}));
    server
        .login("carol")
        .ok("message.react", json!({"conversation": id, "seq": 1, "reaction": "+"}));
    alice.sees("[channel News] * someone reacted to #1 with +");
    bob.write("me too\n");
    bob.end().assert_failed(1, "line 1 was not sent: forbidden");
    assert_eq!(unread(&mut server.login("bob"), json!({"conversation": id})), 0);
}

#[test]
fn a_title_that_several_share_is_refused_with_their_ids() {
    let server = Deployment::with("--demo --quota create=1000/s:1000");
    let mut alice = server.login("alice");
    let create = |title| json!({"members": [], "title": title});
    let first = alice.ok("group.create", create("Twin"));
    // The twins are on different pages of the list.
    alice.all_ok("group.create", (0..200).map(|_| create("Other")));
    let groups = [first, alice.ok("group.create", create("Twin"))];
    let channels = [(); 2].map(|()| alice.ok("channel.create", json!({"title": "Twin"})));
    for (arguments, twins) in [("alice --group Twin", &groups), ("bob --channel Twin", &channels)] {
        let chat = Chat::start(&server, arguments).end();
        chat.assert_failed(2, "have the title Twin");
        twins.iter().for_each(|twin| chat.assert_failed(2, twin["conversation"].as_str().unwrap()));
    }

    server.login("bob").ok("channel.follow", channels[0].clone());
    let mut bob = Chat::start(&server, "bob --channel Twin");
    assert_eq!(opened(&mut bob, "opened channel Twin"), channels[0]["conversation"]);
    for misuse in ["", "--to bob --group Trip", "--channel News --with bob", "--group="] {
        Chat::start(&server, &format!("alice {misuse}")).end().assert_failed(2, "--");
    }
}

#[test]
fn changes_are_shown_and_titles_and_reactions_stay_text() {
    let server = Deployment::with("--demo");
    let mut for_people = Chat::start(&server, "bob --to alice");
    let mut as_json = Chat::start(&server, "bob --to alice --json --device script");
    as_json.sees("{");
    let mut eve = server.login("eve");
    let group = eve.ok("group.create", json!({"members": ["bob"], "title": "a]\x1b[2J\n"}));
    let label = r#"[group "a]\u{1b}[2J\n"]"#;
    for_people.sees(&format!("{label} * eve added bob"));
    for (r#type, mut fields, shown) in [
        ("message.send", json!({"body": {"text": "helo"}}), "#1 eve: helo"),
        ("message.edit", json!({"seq": 1, "body": {"text": "\x07"}}), r"* #1 was edited: \u{7}"),
        ("message.react", json!({"seq": 1, "reaction": "\r"}), r"* eve reacted to #1 with \r"),
        (
            "message.react",
            json!({"seq": 1, "reaction": "\r", "on": false}),
            r"* eve took back a reaction to #1: \r",
        ),
        ("message.delete", json!({"seq": 1}), "* eve deleted #1"),
        ("member.role", json!({"users": ["bob"], "role": "admin"}), "* bob became admin"),
        (
            "conversation.update",
            json!({"title": "\u{9b}"}),
            r#"* eve updated it; the title is "\u{9b}""#,
        ),
    ] {
        fields["conversation"] = group["conversation"].clone();
        eve.ok(r#type, fields);
        assert_eq!(for_people.sees(&format!("{label} {shown}")), "");
    }
    eve.ok("member.remove", json!({"conversation": group["conversation"], "users": ["eve"]}));
    for_people.sees(r#"[group "\u{9b}"] * eve left"#);
    eve.say("bob", "psst");
    eve.ok("message.delete", json!({"to": "bob", "seq": 1}));
    for_people.sees("[with eve] * eve deleted #1");
    eventually("the script has it all", || {
        as_json.process.stdout().matches("message.deleted").count() == 2
    });

    let (as_json, for_people) = (as_json.end(), for_people.end());
    for output in [&as_json.stdout, &for_people.stdout] {
        assert!(output.chars().all(|c| matches!(c, '\n' | ' '..='~')), "{output:?}");
    }
    assert_eq!(objects(&as_json, "reaction")[0]["reaction"], "\r");
    assert_eq!(objects(&as_json, "conversation.updated")[0]["title"], "\u{9b}");
}

#[test]
fn only_what_was_shown_in_the_open_conversation_is_marked_read() {
    let server = Deployment::unlimited("--demo");
    let (mut alice, mut bob) = (server.login("alice"), server.login("bob"));
    let group = alice.ok("group.create", json!({"members": ["bob"], "title": "Trip"}));
    let post = json!({"conversation": group["conversation"], "body": {"text": "hi"}});
    alice.all_ok("message.send", std::iter::repeat_n(post, 30));
    alice.say("bob", "direct");
    let mut counts = || [json!({"to": "alice"}), group.clone()].map(|of| unread(&mut bob, of));

    let mut direct = Chat::start(&server, "bob --to alice --device one");
    direct.sees("[group Trip] #30 alice: hi");
    eventually("the direct message is read", || counts() == [0, 30]);
    assert_eq!(direct.end().code, Some(0));
    assert_eq!(counts(), [0, 30]);

    alice.say("bob", "another");
    alice.ok("message.send", json!({"conversation": group["conversation"], "body": 1}));
    assert_eq!(Chat::start(&server, "bob --group Trip --device one").end().code, Some(0));
    assert_eq!(counts(), [1, 0]);
}

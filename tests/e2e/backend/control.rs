//! What the backend keeps for itself: managed groups, frozen conversations and denied requests.

use serde_json::json;

use super::{create, history};
use crate::{
    conversations::{Chat, discard_events, login},
    support::{Deployment, Setup, assert_error, run},
};

#[test]
fn an_external_id_names_one_group_and_only_the_backend_changes_a_managed_one() {
    let mut server = Deployment::unlimited("");
    let order = json!({"external_id": "order-7", "members": ["alice", "bob"], "title": "Order", "managed": true});
    let answers: Vec<_> = std::thread::scope(|scope| {
        let calls = [(); 8].map(|()| scope.spawn(|| server.api("group.create", order.clone())));
        calls.map(|call| call.join().unwrap()).into()
    });
    assert_eq!(answers.iter().filter(|answer| answer["created"] == true).count(), 1);
    assert!(answers.iter().all(|answer| answer["conversation"] == answers[0]["conversation"]));
    let empty = create(&server, "group", json!({"external_id": "order-8", "members": []}));
    server.api("message.send", empty.with(json!({"body": "nobody yet"})));

    let locked = json!({"external_id": "order-8", "members": [], "managed": true});
    server.call("group.create", locked).assert_error(409, "conflict", "managed");

    server.stop();
    server.start_again();
    let other = json!({"actor": "carol", "external_id": "order-7", "members": ["dave"]});
    let group = create(&server, "group", other);
    assert_eq!(group.id, answers[0]["conversation"]);
    assert_eq!(server.api("message.send", empty.with(json!({"body": "still"})))["seq"], 2);

    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    assert_eq!(group.roles(&mut alice), "alice:member bob:member");
    assert_eq!(
        group.entry(&mut bob),
        "external_id=order-7 managed=true role=member title=Order read_seq=0 unread=0 muted=false"
    );
    server.api("member.role", group.with(json!({"users": ["alice"], "role": "owner"})));
    for (r#type, fields) in [
        ("member.add", json!({"users": ["carol"]})),
        ("member.role", json!({"users": ["carol"], "role": "admin"})),
        ("member.remove", json!({"users": ["carol"]})),
        ("conversation.update", json!({"title": "Mine"})),
        ("member.remove", json!({"users": ["alice"]})),
    ] {
        group.refuses(&mut alice, r#type, fields.clone(), "forbidden");
        let mut fields = group.with(fields);
        fields["actor"] = json!("alice");
        server.api(r#type, fields);
    }
    assert_eq!(group.roles(&mut bob), "bob:member", "nobody succeeds to a managed group");
    group.say(&mut bob, "hello");
    group.ok(&mut bob, "conversation.mute", json!({}));

    for field in ["external_id", "managed"] {
        let answer = bob.call("group.create", json!({"members": [], field: order[field]}));
        assert_error(&answer, "forbidden", Some(field));
    }
}

#[test]
fn only_the_system_writes_in_a_frozen_conversation() {
    let mut server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let chats = [
        Chat::direct(&mut bob, "alice", "first"),
        Chat::group(&mut alice, &["bob"]),
        Chat::channel(&mut alice, "News", [&mut bob]),
    ];
    let keyed = || json!({"key": "k", "body": "evidence"});
    let sent = chats.each_ref().map(|chat| chat.ok(&mut alice, "message.send", keyed()));
    discard_events([&mut bob]);
    for chat in &chats {
        for told in [&["frozen=true conversation.frozen"][..], &[]] {
            server.api("conversation.freeze", chat.with(json!({})));
            chat.tells(&mut bob, told);
        }
    }

    server.stop();
    server.start_again();
    let [mut alice, mut bob, mut eve] = login(&server, ["alice", "bob", "eve"]);
    for (chat, sent) in chats.iter().zip(sent) {
        let (seq, before) = (&sent["seq"], history(&server, chat));
        for (r#type, fields) in [
            ("message.send", json!({"body": "more"})),
            ("message.edit", json!({"seq": seq, "body": "changed"})),
            ("message.delete", json!({"seq": seq})),
            ("message.react", json!({"seq": seq, "reaction": "+1"})),
            ("typing", json!({})),
            ("conversation.update", json!({"title": "Other"})),
            ("member.remove", json!({"users": ["bob"]})),
        ] {
            chat.refuses(&mut alice, r#type, fields, "forbidden");
        }
        server.call("message.send", chat.with(json!({"actor": "alice", "body": 1}))).assert_error(
            403,
            "forbidden",
            "",
        );
        assert_eq!(chat.ok(&mut alice, "message.send", keyed()), sent, "a retry is still answered");
        assert_eq!(history(&server, chat), before);
        chat.ok(&mut bob, "receipt.mark", json!({"read_seq": seq}));
        assert_eq!(chat.get(&mut bob)["frozen"], true);

        server.api("message.send", chat.with(json!({"body": "under review"})));
        server.api("conversation.freeze", chat.with(json!({"frozen": false})));
        chat.say(&mut alice, "again");
    }
    server.api("conversation.freeze", chats[1].with(json!({})));
    chats[1].refuses(&mut eve, "message.send", json!({"body": "hi"}), "not_found");
    chats[1].remove(&mut bob, &["bob"]);
}

#[test]
fn denied_requests_are_refused_to_clients_but_not_to_the_backend() {
    let server = Setup::default()
        .env("TIDINGS_DENY", "group.create, Direct.Start,presence.watch,\r")
        .start();
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    assert_eq!(alice.welcome["denied"], json!(["group.create", "direct.start", "presence.watch"]));
    assert_error(
        &alice.call("group.create", json!({"members": ["bob"]})),
        "forbidden",
        Some("type"),
    );
    assert_error(
        &alice.call("presence.watch", json!({"users": ["bob"]})),
        "forbidden",
        Some("type"),
    );
    for r#type in ["message.send", "typing"] {
        assert_error(&alice.call(r#type, json!({"to": "bob", "body": "hi"})), "forbidden", None);
    }

    let begun =
        server.api("message.send", json!({"actor": "alice", "to": "bob", "body": "introduced"}));
    assert_eq!(bob.say("alice", "answer")["seq"], 2);
    alice.ok("typing", json!({"to": "bob"}));
    assert_eq!(bob.take_events(1)[0]["body"], "introduced");
    create(&server, "group", json!({"actor": "alice", "members": ["bob"]})).say(&mut bob, "hi");
    server.api("conversation.delete", json!({"conversation": begun["conversation"]}));
    assert_error(
        &bob.call("message.send", json!({"to": "alice", "body": "hi"})),
        "forbidden",
        None,
    );

    assert!(server.output().contains("Backend: clients denied group.create, direct.start"));
    for wrong in ["hello", "group.creat"] {
        run(Setup::default().serve().arg(format!("--deny={wrong}")))
            .assert_failed(2, "direct.start");
    }
}

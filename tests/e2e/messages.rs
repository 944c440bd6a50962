//! Sending and receiving, and promise 4: one order.

use std::thread;

use serde_json::{Value, json};

use crate::support::{
    Deployment, Setup, Socket, assert_error, eventually, id, keys, now_ms, numbered, token,
    token_until,
};

#[test]
fn a_message_reaches_every_connection_of_both_members_and_nobody_else() {
    let server = Deployment::start();
    let mut members = ["alice", "alice", "bob", "bob"].map(|user| server.login(user));
    let mut carol = server.login("carol");

    let before = now_ms();
    let sent = members[0].say("bob", "hi");
    let (conversation, at) = (sent["conversation"].as_str().unwrap(), sent["at"].as_u64().unwrap());
    let id = id(&sent).to_string();
    assert_eq!(sent, json!({"id": id, "conversation": conversation, "seq": 1, "at": at}));
    assert_eq!(conversation.split('-').map(str::len).collect::<Vec<_>>(), [8, 4, 4, 4, 12]);
    assert!((before - 1000..now_ms() + 1000).contains(&at));

    let event = [json!({
        "type": "message", "id": id, "conversation": conversation, "seq": 1, "at": at,
        "from": "alice", "to": "bob", "key": "hi", "body": {"text": "hi"},
    })];
    for member in &mut members {
        assert_eq!(member.exactly(1), event);
    }
    carol.exactly(0);
}

#[test]
fn hello_says_who_the_user_is_and_what_the_limits_are() {
    let server = Setup::default().with_files().start();
    let expiry = now_ms() / 1000 + 600;
    let token = token_until("alice", expiry);
    let quota = |rate, burst| json!({"rate": rate, "burst": burst});
    let alice = server.login_with("alice", json!({"token": token}));
    let left_ms = alice.welcome["expires_in_ms"].as_u64().unwrap();
    assert!((expiry * 1000 - now_ms()..=600_000).contains(&left_ms));
    let welcome = json!({
        "user": "alice", "resumed": "new", "expires_at": expiry * 1000, "heartbeat_ms": 25_000,
        "expires_in_ms": left_ms,
        "limits": {
            "body_bytes": 32_768, "frame_bytes": 65_536, "page_items": 200, "watches": 1000,
            "conversation_watches": 100,
            "file_bytes": 100 << 20,
            "attachments": 10,
            "quotas": {
                "send": quota("20/s", 100), "connect": quota("5/s", 100),
                "read": quota("50/s", 200), "presence": quota("10/s", 100),
                "update": quota("20/s", 200), "create": quota("1/s", 20),
                "membership": quota("5/s", 100), "react": quota("10/s", 50),
                "receipt": quota("50/s", 200), "typing": quota("2/s", 20),
                "storage": quota("44739242/h", 480 << 20), "reach": quota("208/h", 10_000),
                "guess": quota("60/h", 20), "append": quota("200/s", 1000),
                "signal": quota("20/s", 100), "report": quota("60/h", 100),
            },
        },
    });
    assert_eq!(alice.welcome, welcome);
    assert_eq!(alice.frame_types, ["ok", "synced"]);
}

#[test]
fn a_conversation_is_named_by_its_id_or_by_the_other_user() {
    let server = Deployment::start();
    let conversation = &server.login("alice").say("bob", "question")["conversation"];
    let mut bob = server.login("bob");
    bob.ok("message.send", json!({"conversation": conversation, "body": 2, "reply_to_seq": 1}));
    bob.say("alice", "third");

    let events = bob.exactly(3);
    assert!(events.iter().all(|event| &event["conversation"] == conversation));
    let reply = &events[1];
    assert_eq!(
        json!([reply["seq"], reply["from"], reply["to"], reply["reply_to_seq"]]),
        json!([2, "bob", "alice", 1])
    );
    let other = bob.say("carol", "first");
    assert_ne!(&other["conversation"], conversation);
    assert_eq!(other["seq"], 1);
}

#[test]
fn to_an_outsider_a_conversation_does_not_exist() {
    let server = Deployment::start();
    let (mut alice, mut mallory) = (server.login("alice"), server.login("mallory"));
    let real = alice.say("bob", "private")["conversation"].take();
    for conversation in [real, json!("6f1c2a3e-8d4b-4c5a-9e7f-0123456789ab")] {
        for r#type in ["message.send", "message.list"] {
            let fields = json!({"conversation": conversation, "body": 1, "key": "private"});
            assert_error(&mallory.call(r#type, fields), "not_found", None);
        }
    }
    mallory.exactly(0);
    assert_eq!(keys(&alice.history("bob")), ["private"]);
}

#[test]
fn requests_pipelined_behind_hello_take_effect_and_are_answered_in_order() {
    let server = Deployment::start();
    let mut alice = server.socket();
    alice.request("hello", json!({"token": token("alice"), "from_a_newer_client": [1]}));
    for round in 0..20 {
        alice.start_saying("bob", &format!("m{round}"));
        alice.request("no.such.request", json!({}));
        alice.request("message.list", json!({"to": "bob", "from_a_newer_client": {}}));
    }
    assert_eq!(alice.answer(1)["user"], "alice");
    for round in 0..20 {
        assert_eq!(alice.answer(2 + round * 3)["seq"], round + 1);
        assert_error(&alice.answer(3 + round * 3), "bad_request", Some("type"));
        let listed = alice.answer(4 + round * 3);
        assert_eq!(keys(listed["messages"].as_array().unwrap()), numbered(0..round as usize + 1));
    }
}

#[test]
fn without_a_ref_only_an_error_is_answered() {
    let server = Deployment::start();
    let mut alice = server.login("alice");
    alice.write(r#"{"type":"message.send","to":"bob","key":"quiet","body":1}"#);
    alice.write(r#"{"type":"message.send","to":"bob"}"#);
    alice.write(r#"{"type":"settings.get","ref":"any \"text\""}"#);

    let error = alice.next_answer();
    assert_error(&error, "bad_request", Some("body"));
    assert_eq!(error.get("ref"), None);
    assert_eq!(alice.next_answer()["ref"], r#"any "text""#);
    assert_eq!(keys(&alice.exactly(1)), ["quiet"]);
}

#[test]
fn a_body_keeps_its_text_live_in_the_backlog_and_in_the_history() {
    const BODIES: [&str; 8] = [
        "null",
        "false",
        r#""""#,
        "9007199254740993",
        "-123456789012345678901234567890.10",
        "1e308",
        r#"{"z": 1,"a":[ ],"z":2}"#,
        r#""\u00e9 é \ud83d\ude00 \u0000 \u001b[2J \"\\""#,
    ];
    // As text, because parsing would hide a change.
    let expect_bodies = |socket: &mut Socket| {
        let mut text = String::new();
        eventually("all the bodies come", || {
            text.extend(socket.read_text());
            text.matches(r#""body":"#).count() >= BODIES.len()
        });
        for (rest, body) in text.split(r#""body":"#).skip(1).zip(BODIES) {
            let after = rest.strip_prefix(body).unwrap_or_else(|| panic!("{body} became {rest}"));
            assert!(after.starts_with([',', '}']), "{body} became {rest}");
        }
    };

    let server = Deployment::start();
    let (mut alice, mut bob) = (server.login("alice"), server.login("bob"));
    for body in BODIES {
        alice.write(format!(r#"{{"type":"message.send","to":"bob","body":{body}}}"#));
    }
    expect_bodies(&mut bob);
    bob.request("message.list", json!({"to": "alice"}));
    expect_bodies(&mut bob);
    let mut later = server.socket();
    later.request("hello", json!({"token": token("bob")}));
    expect_bodies(&mut later);
}

#[test]
fn any_text_names_a_user_a_device_and_a_key() {
    let (longest, one_shorter) = ("x".repeat(128), "x".repeat(127));
    let names = [
        "auth0|5f",
        "名前",
        "a.*.>",
        "a.b.c",
        "a",
        "A",
        "a ",
        "a\0",
        "a\0b",
        "'; --",
        "../..",
        "\"\\\n\u{1b}[2J",
        &longest,
        &one_shorter,
    ];
    let mut server = Deployment::start();
    let mut alice = server.login("alice");
    for name in names {
        alice.say(name, name);
    }
    server.kill_and_restart();

    let mut alice = server.login("alice");
    for name in names {
        alice.ok("presence.watch", json!({"users": [name]}));
        let mut user = server.login_with(name, json!({"device": name}));
        assert_eq!(user.welcome["user"], name);
        let event = &user.exactly(1)[0];
        assert_eq!(json!([event["to"], event["key"], event["seq"]]), json!([name, name, 1]));
        assert_eq!(alice.presence_of(name)["state"], "online");
        user.ack();
        let mut again = server.login_with(name, json!({"device": name}));
        assert_eq!(again.welcome["resumed"], "device");
        again.exactly(0);
    }
}

#[test]
fn pairs_whose_names_join_to_the_same_text_have_separate_conversations() {
    let server = Deployment::start();
    let first = server.login("ab").say("c", "k");
    let second = server.login("a").say("bc", "k");
    assert_ne!(first["conversation"], second["conversation"]);
}

#[test]
fn concurrent_senders_give_everyone_one_order_without_holes() {
    const EACH: usize = 150;
    let server = Deployment::unlimited("");
    let pairs = [("alice", "bob"), ("alice", "bob"), ("bob", "alice"), ("bob", "alice")];
    let sockets = pairs.map(|(user, peer)| (server.login(user), peer));
    let keys_of = |sender: usize| numbered(sender * EACH..(sender + 1) * EACH);
    let views: Vec<Vec<Value>> = thread::scope(|scope| {
        let talk = |(sender, (mut socket, peer)): (usize, (Socket, &'static str))| {
            scope.spawn(move || {
                for chunk in keys_of(sender).chunks(5) {
                    socket.say_all(peer, chunk);
                }
                socket.exactly(4 * EACH)
            })
        };
        let threads: Vec<_> = sockets.into_iter().enumerate().map(talk).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });

    let order = &views[0];
    assert!(views.iter().all(|view| view == order));
    assert!(order.iter().zip(1..).all(|(event, seq)| event["seq"] == seq));
    assert!(order.is_sorted_by(|earlier, later| id(earlier) < id(later)));
    for own in (0..4).map(keys_of) {
        let mut seen = keys(order);
        seen.retain(|key| own.iter().any(|own| own == key));
        assert_eq!(seen, own);
    }
    assert_eq!(&server.login("bob").exactly(4 * EACH), order);
}

#[test]
fn an_id_is_text_because_a_javascript_number_would_round_it() {
    let server = Deployment::start();
    let mut alice = server.login("alice");
    let sent = id(&alice.say("bob", "hi"));
    assert!(sent > 1 << 53);
    assert_eq!([id(&alice.exactly(1)[0]), id(&alice.history("bob")[0])], [sent; 2]);
}

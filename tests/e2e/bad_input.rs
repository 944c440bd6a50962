//! Bad frames get a clear error and lose nothing.

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{
    Message,
    protocol::frame::{
        Frame,
        coding::{Data, OpCode},
    },
};

use crate::support::{Deployment, assert_error, keys, token};

fn fragment(payload: impl Into<Vec<u8>>, kind: Data, last: bool) -> Message {
    Message::Frame(Frame::message(payload.into(), OpCode::Data(kind), last))
}

fn send_with_body(body: &str) -> String {
    format!(r#"{{"type":"message.send","ref":"r","to":"bob","body":{body}}}"#)
}

#[test]
fn a_frame_that_is_no_request_is_refused_before_and_after_hello() {
    let server = Deployment::start();
    let valid = send_with_body("1");
    let texts = ["", "{", "hello", "null", "[]", r#"["ack"]"#, &valid[1..], &format!("{valid} x")];
    let mut frames = texts.map(Message::text).to_vec();
    frames.extend([Message::text("[".repeat(60_000)), Message::binary(valid)]);

    for mut socket in [server.socket(), server.login("alice")] {
        for frame in &frames {
            socket.write(frame.clone());
            assert_error(&socket.next_answer(), "bad_request", None);
        }
        if socket.welcome.is_null() {
            socket = socket.login("alice", json!({}));
        }
        socket.exactly(0);
    }
}

#[test]
fn a_wrong_field_is_named() {
    let server = Deployment::start();
    let mut alice = server.login("alice");
    let send = |field: &'static str, value: Value| {
        let mut fields = json!({"to": "bob", "body": 1});
        fields[field] = value;
        ("message.send", fields, field)
    };
    for (r#type, fields, field) in [
        ("message.sned", json!({}), "type"),
        ("message.send", json!({"to": "bob"}), "body"),
        send("to", json!(5)),
        send("to", json!("")),
        send("to", json!("名".repeat(43))),
        send("key", json!(["k"])),
        send("key", json!("k".repeat(129))),
        send("after_key", json!(true)),
        send("reply_to_seq", json!("1")),
        ("message.send", json!({"conversation": "general", "body": 1}), "conversation"),
        ("message.list", json!({"to": "bob", "limit": -1}), "limit"),
        ("message.list", json!({"to": "bob", "after_seq": 1.5}), "after_seq"),
        ("ack", json!({}), "cursor"),
        ("presence.set", json!({"state": "busy"}), "state"),
        ("presence.set", json!({"state": "offline"}), "state"),
        ("presence.watch", json!({"users": "bob"}), "users"),
        ("presence.watch", json!({"users": ["bob", null]}), "users"),
        ("contact.add", json!({"user": {}}), "user"),
        ("settings.set", json!({"presence": "friends"}), "presence"),
        ("settings.set", json!({"read_receipts": "no"}), "read_receipts"),
    ] {
        assert_error(&alice.call(r#type, fields), "bad_request", Some(field));
    }
    for (frame, field) in [("{}", "type"), (r#"{"type":1}"#, "type"), (r#"{"ref":[]}"#, "ref")] {
        alice.write(frame);
        assert_error(&alice.next_answer(), "bad_request", Some(field));
    }
    alice.exactly(0);
}

#[test]
fn fields_that_contradict_each_other_are_refused() {
    let server = Deployment::start();
    let mut alice = server.login("alice");
    let conversation = &alice.say("bob", "first")["conversation"];
    for (r#type, fields) in [
        ("message.send", json!({"body": 1})),
        ("message.send", json!({"body": 1, "to": "carol", "conversation": conversation})),
        ("message.list", json!({})),
        ("message.list", json!({"to": "bob", "before_seq": 5, "after_seq": 1})),
    ] {
        assert_error(&alice.call(r#type, fields), "bad_request", None);
    }
    alice.exactly(1);
}

#[test]
fn a_body_may_reach_its_limits_of_size_and_depth_but_not_pass_them() {
    let server = Deployment::start();
    let mut alice = server.login("alice");
    let sized = |bytes: usize| format!(r#""{}""#, "x".repeat(bytes - 2));
    let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    for (body, code) in [
        (sized(32 * 1024 + 1), "too_large"),
        (sized(65_000), "too_large"),
        (nested(64), "bad_request"),
        (nested(16_000), "bad_request"),
    ] {
        alice.write(send_with_body(&body));
        let answer = alice.next_answer();
        assert_error(&answer, code, None);
        assert_eq!(answer["ref"], "r");
    }

    let allowed = [sized(32 * 1024), nested(63)];
    for body in &allowed {
        alice.write(send_with_body(body));
        assert_eq!(alice.next_answer()["type"], "ok");
    }
    let events = server.login("bob").exactly(2);
    assert!(events.iter().map(|event| event["body"].to_string()).eq(allowed));
}

#[test]
fn a_broken_or_oversized_frame_closes_only_its_own_connection() {
    let server = Deployment::start();
    let mut bob = server.login("bob");
    let half = " ".repeat(40_000);
    for (case, frames, code) in [
        ("one byte too many", vec![Message::text(" ".repeat(64 * 1024 + 1))], 1009),
        ("far too large", vec![Message::text(" ".repeat(1 << 20))], 1009),
        (
            "too large in fragments",
            vec![fragment(&*half, Data::Text, false), fragment(&*half, Data::Continue, true)],
            1009,
        ),
        ("not UTF-8", vec![fragment([b'"', 0xff, b'"'], Data::Text, true)], 1007),
        ("continues nothing", vec![fragment("{}", Data::Continue, true)], 1002),
    ] {
        let mut alice = server.login("alice");
        alice.say("bob", case);
        frames.into_iter().for_each(|frame| alice.write(frame));
        assert_eq!(alice.close_code(), code, "{case}");
        assert_eq!(keys(&bob.exactly(1)), [case]);
    }
}

#[test]
fn a_request_may_fill_a_frame_and_come_in_fragments() {
    let server = Deployment::start();
    let mut alice = server.login("alice");
    let request = send_with_body("1");
    let full = request.clone() + &" ".repeat(64 * 1024 - request.len());
    alice.write(fragment(&full[..10], Data::Text, false));
    alice.write(fragment(&full[10..], Data::Continue, true));
    alice.write(full);
    for seq in 1..=2 {
        assert_eq!(alice.next_answer()["seq"], seq);
    }
}

#[test]
fn a_garbled_cursor_is_refused_and_hello_may_be_tried_again() {
    let server = Deployment::start();
    let mut alice = server.login("alice");
    alice.say("bob", "waiting");
    let good = alice.cursor();

    let mut bob = server.socket();
    let cut_short = &good[..good.len() / 2];
    for cursor in ["", "garbage", "名前", cut_short, &format!("{good}!"), &"A".repeat(30_000)] {
        let refusal = bob.call("hello", json!({"token": token("bob"), "cursor": cursor}));
        assert_error(&refusal, "bad_request", Some("cursor"));
        assert_error(&alice.call("ack", json!({"cursor": cursor})), "bad_request", Some("cursor"));
    }
    assert_eq!(keys(&bob.login("bob", json!({})).exactly(1)), ["waiting"]);
}

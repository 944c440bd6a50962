//! `message.list`.

use serde_json::{Value, json};

use crate::support::{Deployment, Socket, keys, numbered};

fn page(socket: &mut Socket, mut fields: Value) -> (Vec<u64>, bool) {
    fields["to"] = json!("alice");
    let page = socket.ok("message.list", fields);
    let messages = page["messages"].as_array().unwrap().iter();
    (messages.map(|message| message["seq"].as_u64().unwrap()).collect(), page["more"] == true)
}

#[test]
fn pages_go_both_ways_and_say_whether_there_is_more() {
    let server = Deployment::unlimited("");
    let mut bob = server.login("bob");
    assert_eq!(
        bob.ok("message.list", json!({"to": "alice"})),
        json!({"messages": [], "more": false})
    );
    server.login("alice").say_all("bob", &numbered(0..1100));

    for (fields, seqs, more) in [
        (json!({}), 1051..1101, true),
        (json!({"limit": 3}), 1098..1101, true),
        (json!({"limit": 5000}), 901..1101, true),
        (json!({"before_seq": 1030, "limit": 40}), 990..1030, true),
        (json!({"before_seq": 12, "limit": 10}), 2..12, true),
        (json!({"before_seq": 11, "limit": 10}), 1..11, false),
        (json!({"before_seq": 1}), 0..0, false),
        (json!({"before_seq": 0}), 0..0, false),
        (json!({"before_seq": u64::MAX, "limit": 1}), 1100..1101, true),
        (json!({"after_seq": 0, "limit": 10}), 1..11, true),
        (json!({"after_seq": 989, "limit": 40}), 990..1030, true),
        (json!({"after_seq": 1089, "limit": 10}), 1090..1100, true),
        (json!({"after_seq": 1090, "limit": 10}), 1091..1101, false),
        (json!({"after_seq": 1100}), 0..0, false),
        (json!({"after_seq": u64::MAX}), 0..0, false),
    ] {
        assert_eq!(page(&mut bob, fields.clone()), (seqs.collect(), more), "{fields}");
    }
    assert_eq!(keys(&bob.history("alice")), numbered(0..1100));
}

#[test]
fn a_listed_message_is_its_event_without_the_type() {
    let server = Deployment::start();
    let mut alice = server.login("alice");
    let sent = alice.say("bob", "hi");
    let mut event = alice.exactly(1).remove(0);
    event.as_object_mut().unwrap().remove("type");
    let listed =
        server.login("bob").ok("message.list", json!({"conversation": sent["conversation"]}));
    assert_eq!(listed, json!({"messages": [event], "more": false}));
}

#[test]
fn large_messages_make_short_pages_in_the_history_and_the_backlog() {
    let server = Deployment::start();
    let large = |key| json!({"to": "bob", "key": key, "body": "x".repeat(30_000)});
    server.login("alice").all_ok("message.send", numbered(0..30).into_iter().map(large));

    let mut bob = server.login("bob");
    assert_eq!(keys(&bob.exactly(30)), numbered(0..30));
    // Eight of them fit in 256 KiB.
    assert_eq!(page(&mut bob, json!({"limit": 200})), ((23..=30).collect(), true));
    assert_eq!(page(&mut bob, json!({"limit": 200, "after_seq": 0})), ((1..=8).collect(), true));
    assert_eq!(keys(&bob.history("alice")), numbered(0..30));
    assert!(bob.largest_frame <= 256 * 1024, "a frame took {} bytes", bob.largest_frame);
}

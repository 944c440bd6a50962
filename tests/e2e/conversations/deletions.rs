//! A deleted body is never served again.

use serde_json::{Value, json};

use super::{CONVERSATIONS, Chat, FEED, column, drain, login, paged};
use crate::support::{Deployment, Socket};

/// The answers of every request that returns messages.
fn read_everything(socket: &mut Socket, chats: &[Chat]) -> Vec<Value> {
    let mut read =
        vec![json!(paged(socket, CONVERSATIONS, json!({}))), json!(paged(socket, FEED, json!({})))];
    for chat in chats {
        read.extend([chat.get(socket), json!(chat.messages(socket))]);
        read.push(chat.ok(socket, "message.list", json!({"after_seq": 1})));
    }
    read
}

fn mentions(value: &Value, text: &str) -> bool {
    value.to_string().contains(text)
}

#[test]
fn no_route_serves_a_deleted_body_on_any_node_or_after_a_crash() {
    let mut server = Deployment::unlimited("");
    let [mut alice, mut former] = login(&server, ["alice", "former"]);
    let mut devices = login(&server, ["bob", "bob"]);
    let chats = [
        Chat::direct(&mut alice, "bob", "kept"),
        Chat::group(&mut alice, &["bob", "former"]),
        Chat::channel(&mut alice, "News", [&mut devices[0], &mut former]),
    ];
    chats[1..].iter().for_each(|chat| _ = chat.say(&mut alice, "kept"));
    for chat in &chats {
        chat.ok(&mut alice, "message.send", json!({"body": "secret", "key": "k"}));
        chat.edit(&mut alice, 2, "secret, edited");
        if chat.kind != "direct" {
            chat.remove(&mut former, &["former"]);
        }
        chat.edit(&mut alice, 2, "secret, edited again");
    }
    // This also fills the caches of both nodes.
    for device in &mut devices {
        assert!(
            read_everything(device, &chats)
                .iter()
                .all(|answer| mentions(answer, "secret, edited again"))
        );
    }
    for chat in &chats {
        chat.delete(&mut alice, 2);
        let retry = chat.ok(&mut alice, "message.send", json!({"body": "secret", "key": "k"}));
        assert_eq!(retry["seq"], 2);
    }

    for _ in ["before a crash", "after it"] {
        for device in &mut devices {
            assert_eq!(
                read_everything(device, &chats).iter().find(|answer| mentions(answer, "secret")),
                None
            );
            assert_eq!(column(&paged(device, FEED, json!({})), "body"), ["kept"]);
        }
        for (user, messages, edits) in [("bob", 3, 3), ("alice", 3, 3), ("former", 2, 2)] {
            let events = drain(&mut server.login(user));
            assert_eq!(events.iter().find(|event| mentions(event, "secret")), None, "{user}");
            let tombstones = |r#type| {
                events
                    .iter()
                    .filter(|event| event["type"] == r#type && event["deleted"] == true)
                    .count()
            };
            assert_eq!(["message", "message.edited"].map(tombstones), [messages, edits], "{user}");
        }
        server.kill_and_restart();
        devices = login(&server, ["bob", "bob"]);
    }
}

/// What has reached a socket's buffers cannot be recalled, and their size is unknown. So readers stall
/// one after another until the first one's queue overflows; by then the next have full sockets too.
#[test]
fn a_body_that_waits_for_a_stalled_reader_is_withdrawn_by_its_deletion() {
    let server = Deployment::unlimited("--idle-timeout 10m");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let chats = [Chat::group(&mut alice, &["bob"]), Chat::channel(&mut alice, "News", [&mut bob])];
    chats.iter().for_each(|chat| _ = chat.say(&mut alice, "first"));
    drop(bob);

    let (filler, mut stalled) = (vec!["x".repeat(30_000); 6], Vec::new());
    let overflowed = (0..1000).find_map(|_| {
        if stalled.len() < 5 {
            stalled.extend(login(&server, ["bob"]));
        }
        chats[0].say_all(&mut alice, &filler);
        drain(&mut alice);
        Some(server.metric("tidings_queue_overflows_total")).filter(|count| *count > 0)
    });
    for chat in &chats {
        let seq = chat.say(&mut alice, "secret")["seq"].as_u64().unwrap();
        chat.edit(&mut alice, seq, "secret, edited");
        chat.delete(&mut alice, seq);
    }
    // Every node has heard of the deletions before anybody reads on.
    login(&server, ["carol", "carol"]).iter_mut().for_each(Socket::barrier);

    let mut spared = 0;
    for reader in &mut stalled {
        reader.wait("both deletions", |reader| {
            let deletions = reader.events.iter().filter(|event| event["type"] == "message.deleted");
            (deletions.count() == 2).then_some(())
        });
        let small: Vec<_> =
            drain(reader).into_iter().filter(|event| event["body"] != *filler[0]).collect();
        assert_eq!(small.len(), 6, "{small:#?}");
        spared += u64::from(!mentions(&json!(small), "secret"));
    }
    assert!(
        spared > overflowed.unwrap(),
        "only the {spared} whose queues overflowed were spared the body"
    );
}

//! Receipts and typing.

use serde_json::{Value, json};

use super::{Chat, discard_events, line, lines, login};
use crate::support::{Deployment, Socket, assert_error, numbered};

#[track_caller]
fn mark(chat: &Chat, socket: &mut Socket, fields: Value) -> String {
    line(&chat.ok(socket, "receipt.mark", fields))
}

#[test]
fn marks_only_rise_and_the_privacy_setting_hides_reading_from_others() {
    let mut server = Deployment::unlimited("");
    let [mut alice, mut bob, mut laptop] = login(&server, ["alice", "bob", "bob"]);
    let chat = Chat::direct(&mut alice, "bob", "1");
    chat.say_all(&mut alice, &numbered(2..7));
    discard_events([&mut alice, &mut bob, &mut laptop]);
    let start = alice.cursor();

    assert_eq!(mark(&chat, &mut bob, json!({"delivered_seq": 2})), "delivered_seq=2 read_seq=0");
    assert_eq!(mark(&chat, &mut bob, json!({"read_seq": 1})), "delivered_seq=2 read_seq=1");
    assert_eq!(
        mark(&chat, &mut laptop, json!({"read_seq": 3, "delivered_seq": 1})),
        "delivered_seq=3 read_seq=3"
    );
    assert_eq!(
        mark(&chat, &mut bob, json!({"read_seq": 2, "delivered_seq": 3})),
        "delivered_seq=3 read_seq=3"
    );
    for field in ["read_seq", "delivered_seq"] {
        let mut fields = json!({"to": "alice", "read_seq": 4, "delivered_seq": 4});
        fields[field] = json!(7);
        assert_error(&bob.call("receipt.mark", fields), "bad_request", Some(field));
    }
    let mut told = vec![
        "receipt user=bob delivered_seq=2 read_seq=0",
        "receipt user=bob delivered_seq=2 read_seq=1",
        "receipt user=bob delivered_seq=3 read_seq=3",
    ];
    chat.tells(&mut laptop, &told);

    bob.ok("settings.set", json!({"read_receipts": false}));
    mark(&chat, &mut bob, json!({"delivered_seq": 5}));
    assert_eq!(mark(&chat, &mut bob, json!({"read_seq": 4})), "delivered_seq=5 read_seq=4");
    chat.tells(
        &mut laptop,
        &[
            "receipt user=bob delivered_seq=5 read_seq=3",
            "receipt user=bob delivered_seq=5 read_seq=4",
        ],
    );
    // Even an event without `read_seq` would tell when he read.
    told.push("receipt user=bob delivered_seq=5");
    chat.tells(&mut alice, &told);

    server.kill_and_restart();
    let (mut alice, [mut bob]) =
        (server.login_with("alice", json!({"cursor": start})), login(&server, ["bob"]));
    chat.tells(&mut alice, &told);
    let hers = "user=alice role=member delivered_seq=6 read_seq=6";
    let his = "user=bob role=member delivered_seq=5 read_seq=4";
    assert_eq!(lines(&chat.members(&mut alice)), [hers, "user=bob role=member delivered_seq=5"]);
    assert_eq!(lines(&chat.members(&mut bob)), [hers, his]);

    bob.ok("settings.set", json!({"read_receipts": true}));
    assert_eq!(lines(&chat.members(&mut alice)), [hers, his]);
    mark(&chat, &mut bob, json!({"read_seq": 5}));
    chat.say(&mut bob, "7");
    chat.tells(
        &mut alice,
        &["receipt user=bob delivered_seq=5 read_seq=5", "message seq=7 from=bob to=alice body=7"],
    );
    assert_eq!(
        lines(&chat.members(&mut alice)),
        [hers, "user=bob role=member delivered_seq=7 read_seq=7"]
    );
}

#[test]
fn a_receipt_goes_to_all_of_32_members_but_not_to_33_or_to_a_channel() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob, mut laptop] = login(&server, ["alice", "bob", "bob"]);
    let group = Chat::create(&mut alice, "group", json!({"members": numbered(0..30)}));
    group.add(&mut alice, &["bob"]);
    let channel = Chat::channel(&mut alice, "News", [&mut bob]);
    group.say_all(&mut alice, &["1", "2", "3"]);
    channel.say(&mut alice, "1");

    let mut read = |chat: &Chat, alice: &mut Socket, seq: u64, is_shared: bool| {
        discard_events([&mut *alice, &mut laptop]);
        mark(chat, &mut bob, json!({"read_seq": seq}));
        let marks = format!("delivered_seq={seq} read_seq={seq}");
        let receipt = format!("receipt user=bob {marks}");
        chat.tells(&mut laptop, &[&receipt]);
        chat.tells(alice, is_shared.then_some(&*receipt).as_slice());
        assert_eq!(line(&chat.members(alice)[1]), format!("user=bob role=member {marks}"));
    };
    read(&group, &mut alice, 1, true);
    group.add(&mut alice, &["the 33rd"]);
    read(&group, &mut alice, 2, false);
    group.remove(&mut alice, &["m0"]);
    read(&group, &mut alice, 3, true);
    read(&channel, &mut alice, 1, false);
    assert_eq!(
        line(&group.members(&mut alice)[31]),
        "user=the 33rd role=member delivered_seq=3 read_seq=3"
    );
}

#[test]
fn typing_reaches_the_other_members_who_may_write_and_is_never_stored() {
    let server = Deployment::unlimited("");
    let mut sockets = login(&server, ["alice", "bob", "carol", "outsider"]);
    let [alice, bob, carol, _] = &mut sockets;
    let direct = Chat::direct(alice, "bob", "hi");
    let group = Chat::group(alice, &["bob", "carol"]);
    let channel = Chat::channel(alice, "News", [&mut *bob, carol]);
    channel.appoint(alice, &["bob"], "admin");
    discard_events(&mut sockets);
    let start = sockets[1].cursor();

    let plain = json!({"type": "typing", "user": "alice"});
    let addressed = json!({"type": "typing", "user": "alice", "to": "bob"});
    for (chat, hearers, frame) in
        [(direct, 1..2, &addressed), (group, 1..3, &plain), (channel, 1..2, &plain)]
    {
        assert_eq!(chat.ok(&mut sockets[0], "typing", json!({})), json!({}));
        for hearer in &mut sockets[hearers] {
            assert_eq!(hearer.notice("typing"), chat.with(frame.clone()));
        }
    }
    let mut later = server.login_with("bob", json!({"cursor": start}));
    for socket in sockets.iter_mut().chain([&mut later]) {
        socket.exactly(0);
        assert_eq!(socket.notices.iter().find(|frame| frame["type"] == "typing"), None);
    }
}

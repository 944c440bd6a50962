//! Unread counts that stay true: writing while behind, marking as unread, and clearing.

use serde_json::json;

use super::{CONVERSATIONS, Chat, column, discard_events, line, lines, login, paged, unread_total};
use crate::support::{Deployment, Socket, numbered};

/// One conversation of each kind in which Ann writes and Ben is an admin or her peer.
fn each_kind(ann: &mut Socket, ben: &mut Socket) -> [Chat; 4] {
    let large = Chat::create(
        ann,
        "group",
        json!({"members": ([numbered(0..70), vec!["ben".into()]].concat())}),
    );
    let (small, channel) = (Chat::group(ann, &["ben"]), Chat::channel(ann, "News", [&mut *ben]));
    channel.appoint(ann, &["ben"], "admin");
    [&small, &large, &channel].iter().for_each(|chat| _ = chat.say(ann, "1"));
    [Chat::direct(ann, "ben", "1"), small, large, channel]
}

fn own_marks(chat: &Chat, socket: &mut Socket) -> String {
    let entry = chat.get(socket);
    format!("read_seq={} unread={}", entry["read_seq"], entry["unread"])
}

fn shown_mark(chat: &Chat, socket: &mut Socket, user: &str) -> String {
    line(&chat.members(socket).iter().find(|member| member["user"] == user).unwrap()["read_seq"])
}

#[test]
fn a_message_written_offline_marks_nothing_as_read() {
    let server = Deployment::unlimited("");
    let [mut ann, mut ben] = login(&server, ["ann", "ben"]);
    for chat in each_kind(&mut ann, &mut ben) {
        chat.say_all(&mut ann, &["2", "3", "4"]);
        discard_events([&mut ann, &mut ben]);
        let late = json!({"body": "late", "read_seq": 1, "key": "k"});
        chat.ok(&mut ben, "message.send", late);
        let events = chat.events(&mut ben, 3);
        assert_eq!(events[0]["behind"], true);
        let receipt = "receipt user=ben delivered_seq=1 read_seq=1";
        assert_eq!(lines(&events[1..]), [receipt, "conversation.unread read_seq=1 unread=3"]);
        if chat.kind == "direct" {
            assert_eq!(line(&chat.events(&mut ann, 2)[1]), receipt);
        }
        assert_eq!(
            chat.ok(&mut ben, "message.send", json!({"body": "late", "key": "k"}))["seq"],
            5
        );
        assert_eq!(
            (own_marks(&chat, &mut ben), unread_total(&mut ben) >= 3),
            ("read_seq=1 unread=3".into(), true)
        );
        assert_eq!(shown_mark(&chat, &mut ann, "ben"), "1");

        // A deleted message is discounted once, also if it is the user's own.
        chat.delete(&mut ben, 5);
        chat.delete(&mut ann, 2);
        assert_eq!(own_marks(&chat, &mut ben), "read_seq=1 unread=2");
        assert_eq!(chat.ok(&mut ben, "receipt.mark", json!({"read_seq": 4}))["read_seq"], 5);
        assert_eq!(own_marks(&chat, &mut ben), "read_seq=5 unread=0");

        // Pipelined messages all give the same mark, and only the sender's own lie between.
        let sends = (0..3).map(|_| chat.with(json!({"body": "more", "read_seq": 5})));
        ben.all_ok("message.send", sends);
        assert!(chat.messages(&mut ann)[5..].iter().all(|message| message.get("behind").is_none()));
        assert_eq!(shown_mark(&chat, &mut ann, "ben"), "8");
    }
    assert_eq!(unread_total(&mut ben), 0);
}

#[test]
fn marking_as_unread_is_the_users_own_affair() {
    let server = Deployment::unlimited("");
    let [mut ann, mut ben] = login(&server, ["ann", "ben"]);
    for chat in each_kind(&mut ann, &mut ben) {
        chat.say(&mut ann, "2");
        chat.say(&mut ben, "3");
        chat.say(&mut ann, "4");
        chat.ok(&mut ben, "receipt.mark", json!({"read_seq": 4}));
        discard_events([&mut ann, &mut ben]);
        for seq in [2, 2, 4] {
            chat.ok(&mut ben, "conversation.mark_unread", json!({"seq": seq}));
        }
        chat.tells(&mut ben, &["conversation.unread read_seq=1 unread=2"]);
        assert_eq!(shown_mark(&chat, &mut ann, "ben"), "4");
        chat.ok(&mut ben, "receipt.mark", json!({"read_seq": 2}));
        chat.tells(&mut ben, &["conversation.unread read_seq=3 unread=1"]);
        chat.tells(&mut ann, &[]);
        for seq in [0, 5, u64::MAX] {
            chat.refuses(&mut ben, "conversation.mark_unread", json!({"seq": seq}), "not_found");
        }
    }
    assert_eq!(unread_total(&mut ben), 4);
}

#[test]
fn marking_as_unread_reaches_back_1000_messages() {
    let server = Deployment::unlimited("");
    let [mut ann, mut ben] = login(&server, ["ann", "ben"]);
    let chat = Chat::direct(&mut ann, "ben", "1");
    chat.say_all(&mut ann, &numbered(0..999));
    chat.say(&mut ben, "read it all");
    chat.refuses(&mut ben, "conversation.mark_unread", json!({"seq": 1}), "limit_reached");
    chat.ok(&mut ben, "conversation.mark_unread", json!({"seq": 2}));
    assert_eq!(own_marks(&chat, &mut ben), "read_seq=1 unread=999");
}

#[test]
fn clearing_hides_the_history_and_the_entry_from_one_user() {
    let server = Deployment::unlimited("");
    let [mut ann, mut ben] = login(&server, ["ann", "ben"]);
    let chats = each_kind(&mut ann, &mut ben);
    discard_events([&mut ann, &mut ben]);
    for chat in chats.iter().chain(&chats) {
        chat.ok(&mut ben, "conversation.clear", json!({}));
    }
    let listed = |ben: &mut Socket| {
        let entries = paged(ben, CONVERSATIONS, json!({}));
        let count = chats
            .iter()
            .filter(|chat| entries.iter().any(|one| one["conversation"] == chat.id))
            .count();
        (count, unread_total(ben))
    };
    assert_eq!(listed(&mut ben), (0, 0));
    let export = server.api("user.export", json!({"user": "ben"}));
    let exported = export["conversations"].as_array().unwrap();
    for chat in &chats {
        let own =
            &exported.iter().find(|one| one["conversation"] == chat.id).unwrap()["membership"];
        assert_eq!([&own["delivered_seq"], &own["read_seq"]], [1, 1]);
    }
    assert_eq!(ben.ok("feed.list", json!({}))["messages"], json!([]));
    for chat in &chats {
        chat.tells(&mut ann, &[]);
        assert_eq!(shown_mark(chat, &mut ann, "ben"), "0");
        chat.edit(&mut ann, 1, "edited");
        chat.say(&mut ann, "2");
        assert_eq!(column(&chat.events(&mut ben, 2), "type"), ["conversation.cleared", "message"]);
        assert_eq!(column(&chat.messages(&mut ben), "body"), ["2"]);
        assert_eq!(chat.ok(&mut ben, "message.get", json!({"seqs": [1]}))["messages"], json!([]));
        assert_eq!(column(&chat.messages(&mut ann), "body"), ["edited", "2"]);
    }
    assert_eq!(listed(&mut ben), (4, 4));
}

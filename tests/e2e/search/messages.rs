//! Which messages are found, and by which of their versions.

use serde_json::json;

use super::{assert_finds, query, restart, until_finds};
use crate::{
    conversations::{Chat, login},
    streams::Answer,
    support::Deployment,
};

#[test]
fn a_hit_is_the_message_as_listed_and_replies_and_closed_streams_are_found() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let chat = Chat::group(&mut alice, &["bob"]);
    chat.say(&mut alice, "topic root");
    chat.ok(&mut bob, "message.send", json!({"body": {"text": "topic reply"}, "thread_seq": 1}));
    chat.react(&mut bob, 1, "👍", true);
    let mut hits = until_finds(&mut bob, query("topic"), &["topic reply", "topic root"]);
    hits.iter_mut().for_each(|hit| _ = hit.as_object_mut().unwrap().remove("highlights"));
    hits.reverse();
    assert_eq!(hits, chat.messages(&mut bob));

    let [mut finished, mut replaced, mut stopped] =
        [(); 3].map(|()| Answer::open(&chat, &mut alice));
    finished.append(&mut alice, "streamed in pie");
    finished.append(&mut alice, "ces");
    replaced.append(&mut alice, "streamed sketch");
    stopped.append(&mut alice, "streamed halfway");
    chat.ok(
        &mut alice,
        "message.send",
        json!({"body": {"text": "streamed on"}, "streaming": true}),
    );
    chat.say(&mut alice, "marker");
    until_finds(&mut bob, query("marker"), &["marker"]);
    assert_finds(&mut bob, query("streamed"), &[]);

    alice.ok("message.finish", finished.with(json!({})));
    alice.ok("message.finish", replaced.with(json!({"body": {"text": "streamed result"}})));
    bob.ok("message.stop", stopped.with(json!({})));
    let closed = ["streamed halfway", "streamed result", "streamed in pieces"];
    until_finds(&mut bob, query("streamed"), &closed);
    assert_finds(&mut bob, query("pieces"), &closed[2..]);
    assert_finds(&mut bob, query("sketch"), &[]);
}

#[test]
fn old_words_are_not_found_straight_after_an_edit_or_a_deletion() {
    let mut server = Deployment::unlimited("");
    let mut alice = server.login("alice");
    let chat = Chat::group(&mut alice, &[]);
    let texts = Vec::from_iter((1..=20).map(|seq| format!("old {seq}")));
    chat.say_all(&mut alice, &texts[..10]);
    drop(alice);
    restart(&mut server, "");
    let mut alice = server.login("alice");
    chat.say_all(&mut alice, &texts[10..]);
    let mut left = Vec::from_iter(texts.iter().rev().map(String::as_str));
    until_finds(&mut alice, query("old"), &left);

    for seq in 1..=20 {
        if seq % 2 == 0 {
            chat.edit(&mut alice, seq, "new");
        } else {
            chat.delete(&mut alice, seq);
        }
        left.pop();
        assert_finds(&mut alice, query("old"), &left);
    }
    until_finds(&mut alice, query("new"), &["new"; 10]);
    assert_finds(&mut alice, json!({"query": "", "from": "alice"}), &["new"; 10]);
    chat.edit(&mut alice, 2, "old again");
    until_finds(&mut alice, query("old"), &["old again"]);
}

//! Who is notified, and when.

use serde_json::json;

use super::{NOTHING, Rig};
use crate::{
    conversations::Chat,
    support::{eventually, now_ms, numbered},
};

#[test]
fn a_user_with_no_connection_is_notified_at_once_and_an_open_tab_only_delays_it() {
    let mut rig = Rig::with_long_wait();
    rig.register(&["offline", "ignores", "reads", "alice"]);
    let [mut ignores, mut reads] = ["ignores", "reads"].map(|user| rig.server.login(user));
    ["offline", "ignores", "reads"].iter().for_each(|user| _ = rig.say("alice", user, "hi"));
    rig.service.wait("offline: hi (1)");
    rig.wait_for_backlog(2);
    assert_eq!(rig.service.attempts().len(), 1);

    ignores.take_events(1);
    ignores.ack();
    ignores.ok("receipt.mark", json!({"to": "alice", "delivered_seq": 1}));
    reads.ok("receipt.mark", json!({"to": "alice", "read_seq": 1}));
    rig.crash_for_an_hour();
    assert_eq!(rig.news(), ["ignores: hi (1)", "offline: hi (1)"]);

    rig.server.kill_and_restart();
    assert_eq!(rig.news(), NOTHING);
}

#[test]
fn a_connected_user_is_not_notified_early() {
    let rig = Rig::start("--push-after 1s");
    rig.register(&["bob"]);
    let _tab = rig.server.login("bob");
    let sent = rig.say("alice", "bob", "hi");
    assert!(rig.service.wait("bob: hi (1)").at >= sent["at"].as_u64().unwrap() + 1000);
}

/// A group with inboxes, one that takes turns, and one with a log.
#[test]
fn mute_levels_blocks_quiet_time_and_threads_hold_in_a_group_of_any_size() {
    let rig = Rig::start("");
    for size in [0, 20, 70] {
        let names = ["all", "muted", "mentions", "none", "blocks", "quiet", "follows"];
        let users @ [all, muted, mentions, none, blocks, quiet, follows] =
            &names.map(|name| format!("{name}{size}"));
        let group = rig.group(&[&users[..], &numbered(0..size)].concat());
        let (pushed, post) = (
            || {
                Vec::from_iter(
                    rig.news()
                        .iter()
                        .map(|line| line.split_once(&format!("{size}:")).unwrap().0.to_owned()),
                )
            },
            |fields| rig.post(&group, "alice", fields),
        );
        post(json!({"body": "root"}));
        rig.act(muted, "conversation.mute", group.with(json!({})));
        rig.act(mentions, "conversation.preferences", group.with(json!({"notify": "mentions"})));
        rig.act(none, "conversation.preferences", group.with(json!({"notify": "none"})));
        rig.act(blocks, "block.add", json!({"user": "alice"}));
        rig.act(quiet, "settings.set", json!({"quiet_until": now_ms() + 3_600_000}));
        rig.act(follows, "thread.follow", group.with(json!({"thread_seq": 1})));
        rig.wait_for_backlog(0);
        rig.register(users);

        post(json!({"body": "reply", "thread_seq": 1}));
        assert_eq!(pushed(), ["follows"]);
        post(json!({"body": "named", "thread_seq": 1, "mentions": [muted, none, quiet]}));
        assert_eq!(pushed(), ["follows", "muted"]);
        post(json!({"body": "plain"}));
        assert_eq!(pushed(), ["all", "follows"]);
        post(json!({"body": "everybody", "mentions": "all"}));
        assert_eq!(pushed(), ["all", "follows", "mentions", "muted"]);
        assert_eq!(rig.devices(all), [all.as_str()]);
    }
}

#[test]
fn a_crowd_and_a_channel_notify_only_of_mentions_unless_a_member_asks_for_all() {
    let rig = Rig::start("");
    let users = ["asks", "named", "plain"];
    rig.register(&users);
    // The last members are on the last page of the fan-out.
    let crowd = rig.group(&[numbered(0..1000), users.map(String::from).into()].concat());
    let channel = Chat::create(&mut rig.server.login("alice"), "channel", json!({"title": "News"}));
    users.iter().for_each(|user| _ = rig.act(user, "channel.follow", channel.with(json!({}))));
    for (chat, before) in [(crowd, 0), (channel, 2)] {
        rig.act("asks", "conversation.preferences", chat.with(json!({"notify": "all"})));
        rig.post(&chat, "alice", json!({"body": "a", "mentions": ["named"]}));
        assert_eq!(rig.news(), ["asks", "named"].map(|user| format!("{user}: a ({})", before + 1)));
        rig.post(&chat, "alice", json!({"body": "b", "mentions": "all"}));
        assert_eq!(rig.news(), users.map(|user| format!("{user}: b ({})", before + 2)));
    }
}

#[test]
fn nothing_piles_up_in_quiet_time_and_a_streamed_message_notifies_at_its_end() {
    let rig = Rig::start("");
    rig.register(&["bob"]);
    let until = now_ms() + 3_600_000;
    let set = |until| rig.act("bob", "settings.set", json!({"quiet_until": until}));
    assert_eq!(set(until)["settings"]["quiet_until"], until);
    rig.say("alice", "bob", "shh");
    assert_eq!(rig.news(), NOTHING);
    assert_eq!(set(0)["settings"].get("quiet_until"), None);

    let refusal =
        rig.server.call("settings.set", json!({"actor": "bob", "quiet_until": until / 1000}));
    refusal.assert_error(400, "bad_request", "quiet_until");
    rig.act("carol", "message.send", json!({"to": "bob", "body": {}, "streaming": true}));
    rig.act("carol", "message.stop", json!({"to": "bob", "seq": 1}));
    rig.act("alice", "message.send", json!({"to": "bob", "body": {}, "streaming": true}));
    rig.act("alice", "message.append", json!({"to": "bob", "seq": 2, "offset": 0, "text": "Done"}));
    assert_eq!(rig.news(), NOTHING);
    rig.say("alice", "bob", "meanwhile");
    assert_eq!(rig.news(), ["bob: meanwhile (4)"]);
    rig.act("alice", "message.finish", json!({"to": "bob", "seq": 2}));
    assert_eq!(rig.news(), ["bob: Done (4)"]);
    // The message from the quiet time does not take the place of a deleted one.
    rig.act("alice", "message.delete", json!({"to": "bob", "seq": 2}));
    assert_eq!(rig.news(), ["bob: deleted (3)"]);
}

#[test]
fn neither_a_later_message_nor_reading_past_it_swallows_a_mention_or_a_reply() {
    let mut rig = Rig::with_long_wait();
    rig.register(&["bob"]);
    let (mut bob, [chatty, threaded]) =
        (rig.server.login("bob"), [(); 2].map(|()| rig.group(&["bob"])));
    for fields in
        [json!({"body": "a"}), json!({"body": "you", "mentions": ["bob"]}), json!({"body": "b"})]
    {
        rig.post(&chatty, "alice", fields);
    }
    threaded.say(&mut bob, "root");
    rig.post(&threaded, "alice", json!({"body": "reply", "thread_seq": 1}));
    threaded.say(&mut bob, "moving on");
    rig.crash_for_an_hour();
    for line in ["bob: you (3)", "bob: reply (3)"] {
        assert_eq!(rig.service.wait(line).json["aps"]["sound"], "default");
    }
}

#[test]
fn the_messages_behind_a_mention_follow_it_when_one_job_stands_for_them_all() {
    let rig = Rig::start("");
    rig.register(&["bob"]);
    let group = rig.group(&["bob"]);
    rig.service.answer(|_| None);
    rig.post(&group, "alice", json!({"body": "first"}));
    eventually("a call hangs", || rig.service.attempts().len() == 1);
    rig.post(&group, "alice", json!({"body": "you", "mentions": ["bob"]}));
    rig.post(&group, "alice", json!({"body": "later"}));
    rig.wait_for_backlog(2);
    rig.service.answer_all(200);
    assert_eq!(rig.news(), ["bob: first (1)", "bob: later (3)", "bob: you (3)"]);
}

#[test]
fn a_mention_sounds_unless_an_earlier_one_is_still_unread() {
    let rig = Rig::start("");
    rig.register(&["bob"]);
    let group = rig.group(&["bob"]);
    let sounds = |mentions: &[&str]| {
        rig.post(&group, "alice", json!({"body": "hi", "mentions": mentions}));
        assert_eq!(rig.news().len(), 1);
        rig.service.accepted().pop().unwrap().json["aps"].get("sound").is_some()
    };
    assert_eq!([sounds(&["bob"]), sounds(&["bob"]), sounds(&[])], [true, false, false]);
    rig.act("bob", "receipt.mark", group.with(json!({"read_seq": 2})));
    assert_eq!(rig.news(), ["bob: badge (1)"]);
    assert!(sounds(&["bob"]));
}

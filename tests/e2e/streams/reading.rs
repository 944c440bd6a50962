//! What readers get of a streamed message, whenever they come and go.

use serde_json::json;

use super::{Answer, assert_no_delta, replayed_text};
use crate::{
    conversations::{Chat, column, drain, login},
    support::Deployment,
};

#[test]
fn whoever_comes_halfway_gets_the_text_so_far_and_then_each_byte_once() {
    let server = Deployment::unlimited("");
    let [mut bot] = login(&server, ["bot"]);
    for join in ["invite", "open"] {
        let names = ["stays", "resumes", "wakes", "joins", "leaves", "sleeps"]
            .map(|name| format!("{name}-{join}"));
        let [mut stays, mut resumes, mut joins, mut leaves] =
            login(&server, [0, 1, 3, 4].map(|at| &*names[at]));
        let members = [0, 1, 2, 4, 5].map(|at| &names[at]);
        // An open group with history has a log.
        let group = Chat::create(
            &mut bot,
            "group",
            json!({"members": members, "history": "all", "join": join}),
        );
        let mut answer = Answer::open(&group, &mut bot);
        // This is enough for a fold, and leaves a tail after it.
        (0..60).for_each(|number| answer.append(&mut bot, &format!("ü{number} \"😀\"\n")));
        let first_half = answer.read(&mut resumes, String::new());
        answer.read(&mut leaves, String::new());
        let cursor = resumes.cursor();
        drop(resumes);
        group.remove(&mut bot, &[&names[4]]);
        answer.append(&mut bot, "after the removal ");

        // These come while the bot is silent.
        let mut resumes = server.login_with(&names[1], json!({"cursor": cursor}));
        let resumed = answer.read(&mut resumes, String::new());
        let mut wakes = server.login(&names[2]);
        let replayed = replayed_text(&wakes);
        let woken = answer.read(&mut wakes, replayed);
        group.add(&mut bot, &[&names[3]]);
        assert_eq!(answer.stored(&mut joins)["body"]["text"], answer.text);

        let appends: Vec<_> = (0..200).map(|number| answer.next(&format!("{number}, "))).collect();
        bot.all_ok("message.append", appends.into_iter());
        bot.ok("message.finish", answer.with(json!({})));
        for (socket, shown) in [
            (&mut stays, String::new()),
            (&mut resumes, resumed),
            (&mut wakes, woken),
            (&mut joins, String::new()),
        ] {
            answer.read(socket, shown);
            assert_no_delta(socket);
            assert_eq!(drain(socket).last().unwrap()["body"]["text"], answer.text);
        }
        assert_no_delta(&mut leaves);
        let mut left = server.login(&names[4]);
        assert!(first_half.starts_with(&replayed_text(&left)));
        assert_no_delta(&mut left);

        let mut sleeps = server.login(&names[5]);
        assert_no_delta(&mut sleeps);
        assert_eq!(replayed_text(&sleeps), answer.text);
        assert!(
            sleeps
                .events
                .iter()
                .all(|event| event["type"] != "message.edited" && event.get("streaming").is_none())
        );
    }
}

#[test]
fn a_watcher_gets_deltas_and_a_member_who_may_not_read_the_message_does_not() {
    let server = Deployment::unlimited("");
    let [mut bot, mut ann] = login(&server, ["bot", "ann"]);
    for group in [Chat::group(&mut bot, &[]), crate::threads::large_group(&mut bot, &[])] {
        let mut answer = Answer::open(&group, &mut bot);
        group.add(&mut bot, &["ann"]);
        answer.append(&mut bot, "hidden");
        assert_no_delta(&mut ann);
        assert_no_delta(&mut server.login("ann"));
    }
    let channel = Chat::channel(&mut bot, "News", []);
    let mut answer = Answer::open(&channel, &mut bot);
    answer.append(&mut bot, "before, ");
    channel.ok(&mut ann, "conversation.watch", json!({}));
    answer.append(&mut bot, "after");
    answer.read(&mut ann, String::new());
    channel.follow(&mut ann);
    assert_eq!(ann.ok("feed.list", json!({}))["messages"][0]["body"]["text"], "before, after");
}

#[test]
fn a_catch_up_sends_a_body_with_its_message_and_its_last_edit_only() {
    let server = Deployment::unlimited("");
    let [mut ann, mut ben] = login(&server, ["ann", "ben"]);
    let chat = Chat::direct(&mut ann, "ben", "draft");
    ben.take_events(1);
    let cursor = ben.cursor();
    // These fill several pages.
    ann.all_ok("message.edit", (0..450).map(|number| chat.with(json!({"seq": 1, "body": number}))));
    crate::support::eventually("the clock has moved on", {
        let edited_at = chat.messages(&mut ann)[0]["edited_at"].as_u64().unwrap();
        move || crate::support::now_ms() > edited_at + 1
    });
    chat.edit(&mut ann, 1, "final");
    chat.react(&mut ann, 1, "+1", true);
    for (hello, types) in [
        (json!({}), &["message", "message.edited", "reaction"][..]),
        (json!({"cursor": cursor}), &["message.edited", "reaction"]),
    ] {
        let events = Vec::from(server.login_with("ben", hello).events);
        assert_eq!(column(&events, "type"), types);
        assert_eq!(
            [&events[types.len() - 2]["rev"], &events[types.len() - 2]["body"]],
            [&json!(451), &json!("final")]
        );
    }
}

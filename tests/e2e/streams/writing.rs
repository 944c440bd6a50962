//! Appending: offsets, limits, quotas and crashes.

use serde_json::json;

use super::Answer;
use crate::{
    conversations::{Chat, login},
    support::{Deployment, assert_error},
};

#[test]
fn an_append_continues_the_text_or_changes_nothing() {
    let server = Deployment::unlimited("");
    let [mut bot, mut ann] = login(&server, ["bot", "ann"]);
    let chat = Chat::direct(&mut ann, "bot", "question");
    for body in [json!("text"), json!({"text": 1})] {
        assert_error(
            &bot.call("message.send", chat.with(json!({"body": body, "streaming": true}))),
            "bad_request",
            Some("body"),
        );
    }
    let mut answer = Answer::open(&chat, &mut bot);
    answer.append(&mut bot, "café");
    for (offset, text, length) in [(0, "café", 5), (3, "é", 5), (0, "", 5), (3, "é au", 8)] {
        assert_eq!(
            bot.ok("message.append", answer.with(json!({"offset": offset, "text": text})))["offset"],
            length
        );
    }
    answer.text = "café au".into();
    for (offset, text) in
        [(9, "gap"), (u64::MAX, ""), (0, "cafe"), (4, "half of a letter"), (5, " ax lait")]
    {
        assert_error(
            &bot.call("message.append", answer.with(json!({"offset": offset, "text": text}))),
            "conflict",
            Some("offset"),
        );
    }
    chat.refuses(
        &mut ann,
        "message.append",
        json!({"seq": 2, "offset": 8, "text": "hers"}),
        "forbidden",
    );
    chat.refuses(
        &mut ann,
        "message.append",
        json!({"seq": 1, "offset": 0, "text": "plain"}),
        "conflict",
    );
    chat.refuses(
        &mut bot,
        "message.append",
        json!({"seq": u64::MAX, "offset": 0, "text": ""}),
        "not_found",
    );
    chat.refuses(&mut bot, "message.edit", json!({"seq": 2, "body": 1}), "conflict");
    chat.react(&mut ann, 2, "+1", true);

    // The limit is on the body, in which a line end takes two bytes.
    let room = (32 << 10) - r#"{"text":"café au"}"#.len();
    answer.append(&mut bot, &"\n".repeat(room / 2));
    answer.append(&mut bot, &"x".repeat(room % 2));
    let beyond = answer.with(json!({"offset": answer.text.len(), "text": "x"}));
    assert_error(&bot.call("message.append", beyond), "too_large", Some("text"));
    answer.read(&mut ann, String::new());
    assert_eq!(chat.get(&mut ann)["last"]["body"]["text"], answer.text);
}

#[test]
fn six_hundred_appends_fit_the_default_quotas_and_cost_little() {
    let server = Deployment::start();
    let [mut bot, mut ann] = login(&server, ["bot", "ann"]);
    let chat = Chat::direct(&mut ann, "bot", "question");
    let (mut answer, before) =
        (Answer::open(&chat, &mut bot), server.metric("tidings_charged_bytes_total"));
    let appends: Vec<_> = (0..600).map(|_| answer.next("word ")).collect();
    bot.all_ok("message.append", appends.into_iter());
    bot.ok("message.finish", answer.with(json!({})));
    answer.read(&mut ann, String::new());
    let charged = server.metric("tidings_charged_bytes_total") - before;
    assert!(charged < 300_000, "{charged} bytes");
}

#[test]
fn accepted_appends_survive_a_crash_and_the_bot_goes_on() {
    let mut server = Deployment::unlimited("");
    let [mut bot, mut ann] = login(&server, ["bot", "ann"]);
    let chat = Chat::direct(&mut ann, "bot", "question");
    let mut answer = Answer::open(&chat, &mut bot);
    (0..150).for_each(|_| answer.append(&mut bot, "word "));
    answer.read(&mut ann, String::new());
    let (cursor, unanswered) = (ann.cursor(), answer.next("perhaps "));
    let accepted = answer.text.len() - "perhaps ".len();
    bot.request("message.append", unanswered.clone());
    server.kill_and_restart();

    let (mut bot, mut ann) =
        (server.login("bot"), server.login_with("ann", json!({"cursor": cursor})));
    // The text so far comes although the bot is still silent.
    let shown = ann.notice("message.delta")["text"].as_str().unwrap().to_owned();
    assert!(shown.len() >= accepted && answer.text.starts_with(&shown));
    assert_eq!(answer.stored(&mut ann)["body"]["text"], shown);
    bot.ok("message.append", unanswered);
    answer.append(&mut bot, "the end");
    answer.read(&mut ann, shown);
    server.api("message.finish", answer.with(json!({"actor": "bot"})));
    assert_eq!(answer.stored(&mut ann)["body"]["text"], answer.text);
}

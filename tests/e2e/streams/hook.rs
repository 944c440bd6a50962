//! Streaming is no way round the before-send hook.

use serde_json::json;

use super::Answer;
use crate::{
    conversations::{Chat, line, login},
    support::{Receiver, assert_error, eventually},
};

fn strict_app() -> Receiver {
    let receiver = Receiver::start();
    receiver.answer(|call| {
        let verdict = match call["data"]["body"]["text"].as_str() {
            _ if call["data"]["streaming"] == true && call["data"]["from"] != "bot" => {
                json!({"action": "reject"})
            }
            Some("rude") => json!({"action": "reject", "message": "be kind"}),
            Some("call 555") => json!({"action": "rewrite", "body": {"text": "call ***"}}),
            _ => json!({"action": "allow"}),
        };
        Some((200, verdict.to_string()))
    });
    receiver
}

#[test]
fn with_a_hook_only_the_backend_streams() {
    let receiver = strict_app();
    let server = receiver.for_hook("--before-send-events all").start();
    let [mut bot] = login(&server, ["bot"]);
    let open = json!({"to": "ann", "body": {}, "streaming": true});
    assert_error(&bot.call("message.send", open), "forbidden", Some("type"));
    server.api("message.send", json!({"actor": "bot", "to": "ann", "body": {}, "streaming": true}));
    for (r#type, mut fields) in [
        ("message.append", json!({"offset": 0, "text": "rude"})),
        ("message.finish", json!({"body": {"text": "rude"}})),
    ] {
        (fields["to"], fields["seq"]) = (json!("ann"), json!(1));
        assert_error(&bot.call(r#type, fields.clone()), "forbidden", Some("type"));
        fields["actor"] = json!("bot");
        server.api(r#type, fields);
    }
    assert_eq!(receiver.calls().len(), 0);
}

#[test]
fn a_stop_keeps_every_accepted_append_and_ends_them_even_if_the_hook_fails() {
    let receiver = Receiver::start();
    receiver.answer(|call| {
        let status = if call["data"]["body"]["text"] == "fails" { 500 } else { 200 };
        Some((status, json!({"action": "allow"}).to_string()))
    });
    let server = receiver.for_hook("--allow-unchecked message.append").start();
    let [mut bot, mut ann] = login(&server, ["bot", "ann"]);
    let chat = Chat::direct(&mut ann, "bot", "question");
    for _ in 0..5 {
        let mut answer = Answer::open(&chat, &mut bot);
        answer.append(&mut bot, "word ");
        let (stop, mut accepted) =
            (ann.request("message.stop", answer.with(json!({}))), answer.text.clone());
        while bot.call("message.append", answer.next("word "))["type"] == "ok" {
            accepted.clone_from(&answer.text);
        }
        assert_eq!(ann.answer(stop)["type"], "ok");
        assert_eq!(answer.stored(&mut ann)["body"]["text"], accepted);
    }

    let mut answer = Answer::open(&chat, &mut bot);
    answer.append(&mut bot, "fails");
    assert_eq!(ann.call("message.stop", answer.with(json!({})))["code"], "unavailable");
    assert_error(&bot.call("message.append", answer.next("more")), "conflict", Some("seq"));
}

#[test]
fn where_clients_may_stream_no_text_stays_that_the_hook_has_not_passed() {
    let receiver = strict_app();
    let server = receiver.for_hook("--allow-unchecked message.append --stream-timeout 4s").start();
    let [mut bot, mut ann] = login(&server, ["bot", "ann"]);
    let chat = Chat::direct(&mut ann, "bot", "question");
    chat.refuses(&mut ann, "message.send", json!({"body": {}, "streaming": true}), "forbidden");
    for (text, closer, outcome, kept) in [
        ("kind", "bot", "ok", "text=kind"),
        ("kind", "ann", "ok", "text=kind"),
        ("call 555", "bot", "ok", "text=call ***"),
        ("call 555", "system", "ok", "text=call ***"),
        ("rude", "bot", "error", "null"),
        ("rude", "ann", "ok", "null"),
        ("rude", "system", "ok", "null"),
        ("kind", "nobody", "ok", "null"),
    ] {
        let mut answer = Answer::open(&chat, &mut bot);
        answer.append(&mut bot, text);
        match closer {
            "bot" => {
                assert_eq!(bot.call("message.finish", answer.with(json!({})))["type"], outcome)
            }
            "ann" => assert_eq!(ann.call("message.stop", answer.with(json!({})))["type"], outcome),
            "system" => _ = server.api("message.stop", answer.with(json!({}))),
            _ => eventually("it is closed", || answer.stored(&mut ann).get("streaming").is_none()),
        }
        assert_eq!(line(&answer.stored(&mut ann)["body"]), kept, "{text} by {closer}");
    }
    let asked = receiver.taken("message.before_send");
    let finished = asked.iter().find(|one| one["seq"] == 3).unwrap();
    assert_eq!(line(finished), "seq=3 from=bot to=ann body={text=kind}");

    // Nor can a client put its own words into a message that the backend has opened.
    let seq =
        server
            .api("message.send", chat.with(json!({"actor": "ann", "body": {}, "streaming": true})))
            ["seq"]
            .take();
    chat.refuses(
        &mut ann,
        "message.finish",
        json!({"seq": seq, "body": {"text": "rude"}}),
        "forbidden",
    );
    chat.ok(&mut ann, "message.append", json!({"seq": seq, "offset": 0, "text": "rude"}));
    chat.refuses(&mut ann, "message.finish", json!({"seq": seq}), "forbidden");
    assert_eq!(chat.get(&mut ann)["last"]["deleted"], true);
}

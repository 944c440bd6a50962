//! The fields that narrow a search.

use image::ImageFormat;
use serde_json::{Value, json};

use super::{assert_finds, query, until_finds};
use crate::{
    conversations::{Chat, login},
    files::{self, picture, put},
    support::{Deployment, Socket, assert_error, eventually, now_ms},
};

#[test]
fn a_search_narrows_to_a_conversation_a_sender_and_a_time() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let group = Chat::group(&mut alice, &["bob"]);
    let say = |socket: &mut Socket, mut fields: Value, text: &str| {
        fields["body"] = json!(text);
        let at = socket.ok("message.send", fields)["at"].as_u64().unwrap();
        eventually("the next message has a later time", || now_ms() > at);
        at
    };
    let first = say(&mut alice, group.with(json!({})), "plan one");
    let second = say(&mut bob, group.with(json!({})), "plan two");
    let third = say(&mut alice, json!({"to": "bob"}), "plan three");
    say(&mut bob, json!({"to": "alice"}), "idea four");
    until_finds(&mut bob, query("plan"), &["plan three", "plan two", "plan one"]);
    until_finds(&mut bob, query("idea"), &["idea four"]);

    let cases: [(Value, &[&str]); 15] = [
        (group.with(query("plan")), &["plan two", "plan one"]),
        (json!({"query": "plan", "to": "alice"}), &["plan three"]),
        (json!({"query": "plan", "to": "a stranger"}), &[]),
        (json!({"query": "plan", "from": "alice"}), &["plan three", "plan one"]),
        (json!({"query": "plan", "from": "Alice"}), &[]),
        (group.with(json!({"query": "plan", "from": "alice"})), &["plan one"]),
        (json!({"query": "plan", "before": second}), &["plan one"]),
        (json!({"query": "plan", "before": second + 1}), &["plan two", "plan one"]),
        (json!({"query": "plan", "after": second}), &["plan three"]),
        (json!({"query": "plan", "after": first, "before": third}), &["plan two"]),
        (json!({"query": "plan", "after": u64::MAX, "before": 0}), &[]),
        (json!({"query": "", "from": "bob"}), &["idea four", "plan two"]),
        (json!({"query": "-plan", "from": "bob"}), &["idea four"]),
        (json!({"query": "", "after": second, "before": u64::MAX}), &["idea four", "plan three"]),
        (group.with(query("")), &[]),
    ];
    for (request, texts) in cases {
        assert_finds(&mut bob, request, texts);
    }
    for (field, value) in [("has", "poll"), ("sort", "oldest"), ("page_token", "x")] {
        let refusal = bob.call("message.search", json!({"query": "plan", field: value}));
        assert_error(&refusal, "bad_request", Some(field));
    }
}

#[test]
fn files_are_found_by_name_and_by_kind_and_links_by_their_start() {
    let server = files::start("");
    let [mut alice] = login(&server, ["alice"]);
    let chat = Chat::group(&mut alice, &[]);
    let mut share = |text: &str, files: &[(&str, &str, &[u8])]| {
        let ids = Vec::from_iter(files.iter().map(|(name, content_type, bytes)| {
            let file = json!({"name": name, "size": bytes.len(), "content_type": content_type});
            let mut upload = chat.ok(&mut alice, "attachment.create", file);
            assert_eq!(put(&server, &upload, bytes).status, 200);
            upload["attachment"].take()
        }));
        chat.ok(&mut alice, "message.send", json!({"body": {"text": text}, "attachments": ids}));
    };
    let notes = ("notes.txt", "text/plain", &b"contents"[..]);
    share("trip papers", &[notes, ("Reisepläne 2027.pdf", "application/pdf", b"contents")]);
    share("trip photo", &[("beach.png", "image/png", &picture(ImageFormat::Png, 8, 8))]);
    share("trip film", &[("waves.webm", "video/webm", b"contents")]);
    share("trip song", &[("gulls.ogg", "audio/ogg", b"contents")]);
    let [secure, plain, none] =
        ["trip https://example.com/a", "trip http://example.com", "trip http"];
    chat.say_all(&mut alice, &[secure, plain, none]);
    let all = [none, plain, secure, "trip song", "trip film", "trip photo", "trip papers"];
    until_finds(&mut alice, query("trip"), &all);

    for (has, texts) in [
        ("file", &all[3..]),
        ("image", &["trip photo"]),
        ("video", &["trip film"]),
        ("audio", &["trip song"]),
        ("link", &[plain, secure]),
    ] {
        assert_finds(&mut alice, json!({"query": "trip", "has": has}), texts);
        assert_finds(&mut alice, json!({"query": "", "has": has}), texts);
    }
    assert_finds(&mut alice, query("beach.png"), &["trip photo"]);
    assert_finds(&mut alice, query("contents"), &[]);
    // A phrase does not run from one text into the next.
    assert_finds(&mut alice, query("\"papers notes\""), &[]);
    let hits = until_finds(&mut alice, query("papers reiseplane"), &["trip papers"]);
    let highlights = json!([
        {"field": "body.text", "parts": [{"text": "trip "}, {"text": "papers", "matched": true}]},
        {"field": "attachments.1.name", "parts": [{"text": "Reisepläne", "matched": true}, {"text": " 2027.pdf"}]},
    ]);
    assert_eq!(hits[0]["highlights"], highlights);

    chat.edit(&mut alice, 2, "a new caption");
    until_finds(&mut alice, query("caption beach"), &["a new caption"]);
}

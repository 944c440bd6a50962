//! No user's JSON can break another's parser.

use serde_json::json;
use tidings_protocol::Json;
use tidings_schema::format::{decode, encode};

use crate::{
    conversations::{Chat, discard_events, login},
    support::{Deployment, assert_error},
};

const HALF_AN_EMOJI: &str = r#""cut \ud83d""#;

#[test]
fn a_lone_surrogate_or_a_huge_number_is_refused_in_whichever_field_it_is() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let group = Chat::group(&mut alice, &["bob"]);
    group.say(&mut alice, "first");
    discard_events([&mut bob]);

    let here = format!(r#""conversation":{}"#, group.id);
    let (first, nines) = (format!(r#"{here},"seq":1"#), "9".repeat(309));
    let texts = [(HALF_AN_EMOJI, "lone surrogate"), (r#""\udc00""#, "lone surrogate")];
    let others =
        [(r#"{"\ud83d":1}"#, "lone surrogate"), ("[-1e999]", "double"), (&nines, "double")];
    let values = [&texts[..], &others].concat();
    for (r#type, rest, field, values) in [
        ("message.send", &*here, "body", &values[..]),
        ("message.edit", &first, "body", &values),
        ("conversation.update", &here, "data", &values),
        ("group.create", r#""members":["bob"]"#, "data", &values),
        ("channel.create", r#""title":"News""#, "data", &values),
        ("conversation.update", &here, "title", &texts),
        ("message.react", &first, "reaction", &texts),
        ("message.send", r#""body":1"#, "to", &texts),
        ("message.send", r#""body":1,"to":"bob""#, "key", &texts),
    ] {
        for (value, cause) in values {
            let fields = format!(r#"{rest},"{field}":{value}"#);
            alice.write(format!(r#"{{"type":"{type}","ref":7,{fields}}}"#));
            let refusal = alice.answer(7);
            assert_error(&refusal, "bad_request", Some(field));
            assert!(refusal["message"].as_str().unwrap().contains(cause), "{refusal}");
            let call = format!(r#"{{"actor":"alice",{fields}}}"#);
            server.call(r#type, call).assert_error(400, "bad_request", field);
        }
    }
    let actor = server.call("settings.get", format!(r#"{{"actor":{HALF_AN_EMOJI}}}"#));
    actor.assert_error(400, "bad_request", "actor");
    assert!(actor.text.contains("lone surrogate"), "{actor:?}");
    alice.write(format!(r#"{{"type":"settings.get","ref":{HALF_AN_EMOJI}}}"#));
    assert_error(&alice.next_answer(), "bad_request", Some("ref"));
    bob.exactly(0);
}

#[test]
fn what_any_parser_reads_passes_unchanged() {
    let server = Deployment::start();
    let body = format!(r#"["\ud83d\ude00", "\\ud83d", 1e308, 1e-999, 1{}]"#, "0".repeat(300));
    let mut alice = server.login("alice");
    alice.write(format!(
        r#"{{"type":"message.send","ref":1,"to":"bob","body":{body},"unknown":{HALF_AN_EMOJI}}}"#
    ));
    assert_eq!(alice.answer(1)["seq"], 1);
    // With the byte order mark that tools on Windows write.
    let list = format!("\u{feff}{}", json!({"actor": "bob", "to": "alice"}));
    let history = server.call("message.list", list);
    assert!(history.text.contains(&body), "{history:?}");
}

#[test]
fn such_a_value_that_is_already_stored_is_read_mended() {
    let stored = encode(&Json::parse(format!("[{HALF_AN_EMOJI}, 1e999]")).unwrap());
    assert!(stored.ends_with(b"1e999]"));
    assert_eq!(decode::<Json>(&stored).unwrap().text(), r#"["cut \ufffd", "1e999"]"#);
}

//! The Rust client writes and reads streamed messages.

use serde_json::json;
use tidings_client::{Error, Event, Update};
use tidings_protocol::{
    ErrorCode, Json,
    request::{MessageSend, MessageStop, Signal},
};

use super::config;
use crate::support::{
    Deployment, Proxy,
    app::{App, finish},
};

fn to_ann() -> MessageSend {
    MessageSend {
        to: Some("ann".parse().unwrap()),
        ..MessageSend::new(Json::parse(r#"{"text":"→"}"#).unwrap())
    }
}

/// Applies deltas until the text is this long.
fn read(reader: &mut App, text: &mut String, bytes: usize) {
    while text.len() < bytes {
        let Update::Delta(delta) = reader.until(|update| matches!(update, Update::Delta(_))) else {
            unreachable!()
        };
        assert!(delta.apply_to(text), "{delta:?} leaves a gap");
    }
}

#[test]
fn an_answer_goes_on_through_a_used_up_quota_and_cut_connections() {
    let server = Deployment::with("--quota append=5/s:2");
    let proxy = Proxy::to(server.address());
    let (bot, mut ann) =
        (App::synced(config(proxy.url(), "bot")), App::synced(config(proxy.url(), "ann")));
    let answer = finish(bot.client.stream(to_ann())).unwrap();
    ann.until(|update| matches!(update, Update::Event(Event::Message(_))));
    let (mut written, mut shown) = (String::from("→"), String::from("→"));
    for round in 0..3 {
        for piece in (0..500).map(|number| format!("{round}😀{number}\n")) {
            written.push_str(&piece);
            answer.append(piece).unwrap();
        }
        proxy.cut();
        read(&mut ann, &mut shown, written.len());
    }
    finish(answer.finish(None)).unwrap();
    assert_eq!(shown, written);
    let stored = server.api("message.list", json!({"actor": "ann", "to": "bot"}));
    assert_eq!(stored["messages"][0]["body"], json!({"text": written}));
}

#[test]
fn a_writer_learns_that_it_was_stopped_and_a_signal_arrives() {
    let server = Deployment::start();
    let [mut bot, ann] = ["bot", "ann"].map(|user| App::synced(config(server.url(), user)));
    let mut answer = finish(bot.client.stream(to_ann())).unwrap();
    let conversation = Some(answer.sent().conversation);
    finish(ann.client.request(MessageStop { conversation, ..MessageStop::new(1) })).unwrap();
    answer.append("too late").unwrap();
    assert!(
        matches!(finish(answer.refused()), Error::Refused(why) if why.code == ErrorCode::Conflict)
    );
    assert!(finish(answer.finish(None)).is_err());

    finish(ann.client.request(Signal { conversation, ..Signal::new(Json::parse("7").unwrap()) }))
        .unwrap();
    bot.until(|update| matches!(update, Update::Signal(signal) if signal.data.text() == "7"));
}

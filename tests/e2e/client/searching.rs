//! Search.

use serde_json::json;
use tidings_protocol::{request::MessageSearch, search::HighlightPart};

use super::config;
use crate::support::{
    Deployment,
    app::{App, accepted, finish},
    eventually,
};

#[test]
fn a_search_gives_typed_hits_and_marks_nothing_as_read() {
    let server = Deployment::unlimited("");
    let mut bob = server.login("bob");
    // Parsing this body as a number would round it.
    let body = r#"{"text":"Café at noon","order":123456789012345678901234567890}"#;
    bob.write(format!(r#"{{"type":"message.send","ref":"r","to":"alice","body":{body}}}"#));
    assert_eq!(bob.next_answer()["seq"], 1);
    let alice = App::synced(config(server.url(), "alice").skip_backlog());

    let mut hits = Vec::new();
    eventually("the message is found", || {
        hits = finish(alice.client.request(MessageSearch::new("cafe".into()))).unwrap().messages;
        !hits.is_empty()
    });
    assert_eq!(hits[0].message.body.as_ref().unwrap().text(), body);
    let part = |text: &str, matched| HighlightPart { text: text.into(), matched };
    assert_eq!(hits[0].highlights[0].parts, [part("Café", true), part(" at noon", false)]);

    accepted(vec![alice.client.send("bob", &json!({"text": "Yes"}))]);
    let entry = server.api("conversation.get", json!({"actor": "alice", "to": "bob"}));
    assert_eq!(entry["unread"], 1);
}

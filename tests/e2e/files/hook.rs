//! Files, and the app's hook and webhooks.

use serde_json::json;

use super::{avatars::upload_avatar, send, upload};
use crate::{
    conversations::{Chat, login},
    support::{Receiver, assert_error, get},
};

#[test]
fn a_hook_that_is_not_shown_files_keeps_clients_from_sending_any() {
    let receiver = Receiver::start();
    receiver.answer(|_| Some((200, json!({"action": "allow"}).to_string())));
    let fields = json!({"to": "bob", "name": "a", "size": 0});
    let server = receiver.for_hook("").with_files().start();
    assert_error(
        &server.login("alice").call("attachment.create", fields.clone()),
        "forbidden",
        Some("type"),
    );

    let server = receiver.for_hook("--allow-unchecked attachment.create").with_files().start();
    let mut alice = server.login("alice");
    let id = alice.ok("attachment.create", fields)["attachment"].take();
    alice.ok("message.send", json!({"to": "bob", "body": 1, "attachments": [id]}));
    assert_eq!(receiver.calls()[0].json["data"]["attachments"][0]["name"], "a");
}

#[test]
fn the_hook_fetches_a_file_before_anybody_else_can() {
    let receiver = Receiver::start();
    let server = receiver.for_hook("--before-send-events all").with_files().start();
    let admin = server.admin_address();
    receiver.answer(move |call| {
        let url = call["data"]["attachments"][0]["url"].as_str();
        let is_bad = url.is_some_and(|url| get(admin, url, &[]).text != "clean");
        Some((200, json!({"action": if is_bad { "reject" } else { "allow" }}).to_string()))
    });
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let chat = Chat::group(&mut alice, &["bob"]);
    let [clean, bad] =
        ["clean", "virus"].map(|text| upload(&server, &mut alice, &chat, text.as_bytes()));
    let message = chat.with(json!({"body": 1, "attachments": [bad["attachment"]]}));
    assert_error(&bob.call("message.send", message.clone()), "not_found", Some("attachments"));
    assert_error(&alice.call("message.send", message), "forbidden", Some("attachments"));
    assert_eq!(send(&mut alice, &chat, &clean)["seq"], 1);
    let avatar = json!({"avatar_attachment": upload_avatar(&server, &mut alice)});
    assert_error(&alice.call("profile.set", avatar), "forbidden", Some("avatar_attachment"));
    let asked =
        receiver.calls().into_iter().filter(|call| call.json["type"] == "attachment.before_send");
    assert_eq!(
        json!(Vec::from_iter(asked.map(|mut call| call.json["data"]["conversation"].take()))),
        json!([chat.id, chat.id, null])
    );
}

#[test]
fn a_webhook_names_the_files_of_its_message() {
    let receiver = Receiver::start();
    let server = receiver.for_webhooks("").with_files().start();
    let [mut alice] = login(&server, ["alice"]);
    let chat = Chat::group(&mut alice, &[]);
    let file = super::share(&server, &mut alice, &chat, b"12345");
    let told = &receiver.wait("message", 1)[0]["attachments"][0];
    assert_eq!(json!([told["attachment"], told["size"]]), json!([file["attachment"], 5]));
}

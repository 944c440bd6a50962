//! Creating an attachment, and sending it.

use serde_json::{Value, json};

use super::{
    MIB, assert_serves, create, fetch, http, noise, put, send, share, start, stored_bytes, upload,
};
use crate::{
    conversations::{Chat, login},
    support::{Setup, assert_error, request},
};

#[test]
fn a_message_carries_its_files_to_everybody_who_reads_it() {
    let mut server = start("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let files = [
        ("年度 \"report\"\r\n.pdf", "application/pdf", noise(1000)),
        ("empty", "text/plain", Vec::new()),
    ];
    let described = files.each_ref().map(|(name, r#type, bytes)| {
        let mut fields =
            json!({"to": "bob", "name": name, "size": bytes.len(), "content_type": r#type});
        let upload = alice.ok("attachment.create", fields.clone());
        fields.as_object_mut().unwrap().remove("to");
        fields["attachment"] = upload["attachment"].clone();
        assert_eq!(put(&server, &upload, bytes).json(), fields);
        fields
    });
    let ids = described.each_ref().map(|one| &one["attachment"]);
    let message = json!({"to": "bob", "key": "k", "body": {"text": "Two"}, "attachments": ids});
    let sent = alice.ok("message.send", message.clone());
    assert_eq!(bob.take_events(1)[0]["attachments"], json!(described));
    alice.ok("message.edit", json!({"to": "bob", "seq": 1, "body": "edited"}));

    server.kill_and_restart();
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    assert_eq!(bob.history("alice")[0]["attachments"], json!(described));
    for (id, (.., bytes)) in ids.iter().zip(&files) {
        let urls = bob.ok("attachment.get", json!({"to": "alice", "seq": 1, "attachment": id}));
        assert_serves(&server, &urls, bytes);
        assert_eq!(urls["thumbnail_url"], Value::Null);
    }
    // A retry gets its first answer, even once the files are gone.
    alice.ok("message.delete", json!({"to": "bob", "seq": 1}));
    assert_eq!(alice.ok("message.send", message.clone())["id"], sent["id"]);
    assert_eq!(bob.history("alice")[0]["attachments"], Value::Null);
    let other = json!({"to": "bob", "key": "k", "body": message["body"], "attachments": [ids[0]]});
    assert_error(&alice.call("message.send", other), "conflict", Some("key"));
}

#[test]
fn an_upload_is_sent_once_by_its_owner_to_where_it_was_meant() {
    let server = start("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let (group, other) = (Chat::group(&mut alice, &["bob"]), Chat::group(&mut alice, &[]));
    let (whole, unfinished) =
        (upload(&server, &mut alice, &group, b"whole"), create(&mut alice, &group, "", 9));
    let (whole, unfinished) = (&whole["attachment"], &unfinished["attachment"]);
    let with = |chat: &Chat, ids: Value| chat.with(json!({"body": 1, "attachments": ids}));
    assert_error(
        &bob.call("message.send", with(&group, json!([whole]))),
        "not_found",
        Some("attachments"),
    );
    for (fields, code) in [
        (with(&other, json!([whole])), "bad_request"),
        (with(&group, json!([whole, unfinished])), "conflict"),
        (with(&group, json!([whole, whole])), "bad_request"),
        (with(&group, json!([whole, group.id])), "not_found"),
        (with(&group, json!(vec![whole; 11])), "limit_reached"),
    ] {
        assert_error(&alice.call("message.send", fields), code, Some("attachments"));
    }
    // Both may be decided in one batch.
    let both = [(); 2].map(|()| alice.request("message.send", with(&group, json!([whole]))));
    assert_eq!(alice.answer(both[0])["seq"], 1);
    assert_error(&alice.answer(both[1]), "conflict", Some("attachments"));
}

#[test]
fn only_who_may_read_the_message_gets_a_url() {
    let server = start("");
    let [mut alice, mut bob, mut eve] = login(&server, ["alice", "bob", "eve"]);
    let group = Chat::create(&mut alice, "group", json!({"members": ["bob"], "history": "joined"}));
    let file = share(&server, &mut alice, &group, b"secret");
    bob.ok("attachment.get", file.clone());
    let own = Chat::group(&mut eve, &[]);
    own.say(&mut eve, "first");
    let borrowed = own.with(json!({"seq": 1, "attachment": file["attachment"]}));
    group.add(&mut alice, &["eve"]);
    group.say(&mut alice, "Eve may read this");
    let later = group.with(json!({"seq": 2, "attachment": file["attachment"]}));
    for mut fields in [file.clone(), borrowed, later] {
        assert_error(&eve.call("attachment.get", fields.clone()), "not_found", Some("attachment"));
        fields["into"] = own.id.clone();
        assert_error(&eve.call("attachment.forward", fields), "not_found", Some("attachment"));
    }
    group.ok(&mut bob, "conversation.clear", json!({}));
    assert_error(&bob.call("attachment.get", file), "not_found", Some("attachment"));
}

#[test]
fn the_backend_sends_and_fetches_files_through_the_admin_listener() {
    let server = start("--deny attachment.create");
    let [mut bob] = login(&server, ["bob"]);
    let fields = json!({"to": "bob", "name": "invoice.txt", "size": 4});
    assert_error(&bob.call("attachment.create", fields.clone()), "forbidden", Some("type"));
    let upload = server.api("attachment.create", fields);
    let admin = |method, url: &Value, body| {
        request(server.admin_address(), method, url.as_str().unwrap(), &[], body)
    };
    assert_eq!(admin("PUT", &upload["upload_url"], b"paid").status, 200);
    server.api(
        "message.send",
        json!({"to": "bob", "body": {}, "attachments": [upload["attachment"]]}),
    );
    let mut file = json!({"to": "bob", "seq": 1, "attachment": upload["attachment"]});
    assert_eq!(admin("GET", &server.api("attachment.get", file.clone())["url"], b"").text, "paid");
    assert_eq!(fetch(&server, &bob.ok("attachment.get", file.clone())["url"]).text, "paid");
    file["into_user"] = json!("carol");
    assert_error(&bob.call("attachment.forward", file), "forbidden", Some("type"));
}

#[test]
fn a_bad_request_for_an_upload_names_its_field() {
    let server = start("--max-file-size 1KiB");
    let mut alice = server.login("alice");
    assert_eq!(alice.welcome["limits"]["file_bytes"], 1024);
    for (change, code, field) in [
        (json!({"size": 1025}), "too_large", "size"),
        (json!({"size": u64::MAX}), "too_large", "size"),
        (json!({"size": -1}), "bad_request", "size"),
        (json!({"size": 0, "content_type": "image/png"}), "bad_request", "size"),
        (json!({"name": " "}), "bad_request", "name"),
        (json!({"name": "é".repeat(513)}), "too_large", "name"),
        (json!({"content_type": "text/html\r\nx: y"}), "bad_request", "content_type"),
        (json!({"avatar": true}), "bad_request", "avatar"),
    ] {
        let mut fields = json!({"to": "bob", "name": "a", "size": 1024});
        fields.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        assert_error(&alice.call("attachment.create", fields), code, Some(field));
    }
}

#[test]
fn bytes_count_against_the_quota_and_leave_room_for_the_message() {
    let server = Setup::default().with_files().flags("--quota storage=1MiB/d:1MiB").start();
    let [mut alice, mut phone, mut bob] = login(&server, ["alice", "alice", "bob"]);
    let (chat, bytes) = (Chat::direct(&mut alice, "bob", "hi"), noise(600_000));
    let of_size = |size: usize| chat.with(json!({"name": "a", "size": size}));
    assert_error(&alice.call("attachment.create", of_size(MIB)), "limit_reached", Some("size"));

    // Two connections cannot spend the same bytes.
    let asked = [&mut alice, &mut phone]
        .map(|socket| socket.request("attachment.create", of_size(bytes.len())));
    let mut answers = [alice.answer(asked[0]), phone.answer(asked[1])];
    answers.sort_by_key(|answer| answer["type"] == "error");
    assert_error(&answers[1], "rate_limited", Some("size"));
    assert!(answers[1]["retry_after_ms"].as_u64().unwrap() > 3_600_000, "{}", answers[1]);
    assert_eq!(http(&server, "DELETE", &answers[0]["upload_url"], &[], b"").status, 204);

    let again = upload(&server, &mut alice, &chat, &bytes);
    let file = send(&mut alice, &chat, &again);
    chat.say(&mut alice, "there is room for this");
    let notes = Chat::direct(&mut bob, "bob", "notes");
    for _ in 0..3 {
        assert_serves(&server, &super::forward(&mut bob, &file, &notes), &bytes);
    }
    assert_eq!(stored_bytes(&server), bytes.len());
}

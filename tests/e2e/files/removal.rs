//! A file goes with its message.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use image::ImageFormat;
use serde_json::json;

use super::{
    MIB, assert_gone, assert_serves, create, forward, http, noise, picture, put, share, start,
    stored_bytes, upload, uploading::begin, wait_until_stored,
};
use crate::{
    conversations::{Chat, login},
    support::{TIMEOUT, assert_error, eventually, now_ms},
};

#[test]
fn a_deletion_ends_the_urls_at_once_and_the_last_one_takes_the_bytes_through_a_crash() {
    let mut server = start("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let (group, channel) = (Chat::group(&mut alice, &["bob"]), Chat::channel(&mut bob, "News", []));
    let bytes = picture(ImageFormat::Png, 50, 50);
    let (file, other) =
        (share(&server, &mut alice, &group, &bytes), share(&server, &mut alice, &group, b"other"));
    let once = stored_bytes(&server);
    let copy = forward(&mut bob, &file, &channel);
    group.ok(&mut bob, "message.report", json!({"seq": 1}));
    group.delete(&mut alice, 1);
    assert_gone(&server, &file["url"]);
    assert_gone(&server, &file["thumbnail_url"]);
    assert_error(&bob.call("attachment.get", file), "not_found", Some("attachment"));

    // Once a later deletion has been carried out, so has this one.
    group.delete(&mut alice, 2);
    wait_until_stored(&server, once - 5);
    assert_gone(&server, &other["url"]);
    assert_serves(&server, &copy, &bytes);
    channel.delete(&mut bob, 1);
    server.kill_and_restart();
    assert_gone(&server, &copy["url"]);
    wait_until_stored(&server, 0);
}

#[test]
fn a_deleted_conversation_and_retention_take_their_files() {
    let mut server = start("");
    let [mut alice] = login(&server, ["alice"]);
    let chats = [
        Chat::direct(&mut alice, "bob", "hi"),
        Chat::group(&mut alice, &[]),
        Chat::channel(&mut alice, "News", []),
    ];
    for chat in &chats {
        let file = share(&server, &mut alice, chat, b"doomed");
        server.api("conversation.delete", chat.with(json!({})));
        assert_gone(&server, &file["url"]);
    }
    let kept = Chat::group(&mut alice, &[]);
    let old = share(&server, &mut alice, &kept, b"old");
    wait_until_stored(&server, 3);

    server.stop();
    server.setup = server.setup.clone().flags("--history-retention 1s");
    server.start_again();
    let [mut alice] = login(&server, ["alice"]);
    eventually("the message expires", || kept.messages(&mut alice).is_empty());
    assert_gone(&server, &old["url"]);
    wait_until_stored(&server, 0);
}

#[test]
fn an_erasure_takes_the_sent_the_unsent_and_the_avatar() {
    let server = start("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let (group, left) = (Chat::group(&mut bob, &["alice"]), Chat::group(&mut bob, &["alice"]));
    let sent = [&group, &left].map(|chat| share(&server, &mut alice, chat, b"hers"));
    let (unsent, avatar) =
        (upload(&server, &mut alice, &group, b"unsent"), super::avatars::set(&server, &mut alice));
    let his = share(&server, &mut bob, &group, b"his");
    let her_copy = forward(&mut alice, &his, &left);
    left.remove(&mut bob, &["alice"]);

    server.api("user.erase", json!({"user": "alice"}));
    for url in [&sent[0]["url"], &sent[1]["url"], &her_copy["url"], &avatar] {
        assert_gone(&server, url);
    }
    put(&server, &unsent, b"unsent").assert_error(404, "not_found", "");
    eventually("the erasure ends", || {
        server.api("user.get", json!({"user": "alice"}))["erasing"] == false
    });
    assert_gone(&server, &avatar);
    wait_until_stored(&server, 3);
    assert_serves(&server, &his, b"his");
}

#[test]
fn an_upload_that_is_never_sent_is_removed_with_what_a_crash_has_left() {
    let mut server = start("--upload-retention 6s");
    let [mut alice] = login(&server, ["alice"]);
    let chat = Chat::group(&mut alice, &[]);
    let sent = share(&server, &mut alice, &chat, b"sent");
    let (unsent, cancelled) =
        (upload(&server, &mut alice, &chat, b"unsent"), upload(&server, &mut alice, &chat, b"x"));
    assert_eq!(http(&server, "DELETE", &cancelled["upload_url"], &[], b"").status, 204);
    let mut unsent_copy = sent.clone();
    unsent_copy["into"] = chat.id.clone();
    alice.ok("attachment.forward", unsent_copy);
    let cut = create(&mut alice, &chat, "", 6 * MIB);
    let _running =
        begin(&server, "PUT", &cut, &format!("Content-Length: {}", 6 * MIB), &noise(5 * MIB));
    eventually("a piece is stored", || stored_bytes(&server) > 4 * MIB);
    server.kill_and_restart();

    wait_until_stored(&server, 4);
    assert_serves(&server, &sent, b"sent");
    put(&server, &unsent, b"unsent").assert_error(404, "not_found", "");
    let [mut alice] = login(&server, ["alice"]);
    let message = chat.with(json!({"body": 1, "attachments": [unsent["attachment"]]}));
    assert_error(&alice.call("message.send", message), "not_found", Some("attachments"));
    chat.delete(&mut alice, 1);
    wait_until_stored(&server, 0);
}

#[test]
fn a_running_download_ends_with_its_message_although_a_forwarded_copy_keeps_the_bytes() {
    let server = start("");
    let [mut alice] = login(&server, ["alice"]);
    let chat = Chat::group(&mut alice, &[]);
    let (file, witness) = (
        share(&server, &mut alice, &chat, &noise(24 * MIB)),
        share(&server, &mut alice, &chat, b"x"),
    );
    forward(&mut alice, &file, &chat);
    let mut stream = TcpStream::connect(server.address()).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    write!(stream, "GET {} HTTP/1.1\r\nHost: test\r\n\r\n", file["url"].as_str().unwrap()).unwrap();
    stream.read_exact(&mut [0; 1000]).unwrap();
    chat.delete(&mut alice, 1);
    // A download looks for its message once a second.
    let check_is_due = now_ms() + 1000;
    chat.delete(&mut alice, witness["seq"].as_u64().unwrap());
    wait_until_stored(&server, 24 * MIB);
    eventually("the download's next check is due", || now_ms() > check_is_due);
    let mut rest = Vec::new();
    drop(stream.read_to_end(&mut rest));
    assert!(rest.len() < 20 * MIB, "{}", rest.len());
}

//! Uploaded avatars.

use image::ImageFormat;
use serde_json::{Value, json};

use super::{assert_gone, fetch, picture, put, start, stored_bytes, upload, wait_until_stored};
use crate::{
    conversations::{Chat, login},
    support::{Deployment, Socket, assert_error},
};

pub fn upload_avatar(server: &Deployment, socket: &mut Socket) -> Value {
    let bytes = picture(ImageFormat::Png, 30, 30);
    let mut upload = socket.ok(
        "attachment.create",
        json!({"avatar": true, "name": "passport.png", "size": bytes.len()}),
    );
    assert_eq!(put(server, &upload, &bytes).status, 200);
    upload["attachment"].take()
}

/// Returns the profile's `avatar`.
pub fn set(server: &Deployment, socket: &mut Socket) -> Value {
    let fields = json!({"avatar_attachment": upload_avatar(server, socket)});
    socket.ok("profile.set", fields)["profile"]["avatar"].take()
}

#[test]
fn an_avatar_is_served_until_it_is_replaced() {
    let server = start("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let id = upload_avatar(&server, &mut alice);
    let (path, once) =
        (json!(format!("/v1/avatars/{}", id.as_str().unwrap())), stored_bytes(&server));
    assert_gone(&server, &path);
    assert_error(
        &bob.call("profile.set", json!({"avatar_attachment": id})),
        "not_found",
        Some("avatar_attachment"),
    );
    for same in [
        json!({"avatar_attachment": id}),
        json!({"avatar_attachment": id}),
        json!({"avatar": path}),
        json!({"name": "A"}),
    ] {
        assert_eq!(alice.ok("profile.set", same)["profile"]["avatar"], path);
    }
    // Whoever copies the path does not own the picture.
    bob.ok("profile.set", json!({"avatar": path}));
    bob.ok("profile.set", json!({"avatar": ""}));
    let served = fetch(&server, &path);
    assert_eq!(image::load_from_memory(&served.bytes).unwrap().width(), 30);
    assert!(!served.header("content-disposition").contains("passport"));

    let next = set(&server, &mut alice);
    assert_gone(&server, &path);
    wait_until_stored(&server, once);
    alice.ok("profile.set", json!({"avatar": "https://example.com/a.png"}));
    assert_gone(&server, &next);
    wait_until_stored(&server, 0);
}

#[test]
fn only_a_picture_that_was_uploaded_for_it_becomes_an_avatar() {
    let server = start("");
    let [mut alice] = login(&server, ["alice"]);
    let text = alice.ok(
        "attachment.create",
        json!({"avatar": true, "name": "a.svg", "size": 6, "content_type": "image/svg+xml"}),
    );
    put(&server, &text, b"<svg/>").assert_error(400, "bad_request", "");
    let large = json!({"avatar": true, "name": "a", "size": (25 << 20) + 1});
    assert_error(&alice.call("attachment.create", large), "too_large", Some("size"));
    let chat = Chat::group(&mut alice, &[]);
    let other = upload(&server, &mut alice, &chat, b"text");
    let answer = alice.call("profile.set", json!({"avatar_attachment": other["attachment"]}));
    assert_error(&answer, "bad_request", Some("avatar_attachment"));
}

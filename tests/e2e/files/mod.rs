//! Attachments: their uploads, downloads and removal.

mod avatars;
mod backups;
mod bucket;
mod downloading;
mod hook;
mod model;
mod pictures;
mod removal;
mod sending;
mod stored;
mod uploading;

use std::io::Cursor;

use image::{ImageFormat, Rgb, RgbImage};
use rand::{Rng, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

pub use self::stored::{stored_bytes, wait_until_stored};
use crate::{
    conversations::Chat,
    support::{Deployment, Response, Setup, Socket, request},
};

const MIB: usize = 1 << 20;

/// A server that stores files, with quotas that no test reaches.
pub fn start(flags: &str) -> Deployment {
    Setup::default().unlimited().with_files().flags(flags).start()
}

pub fn noise(bytes: usize) -> Vec<u8> {
    let mut block = vec![0; 65_521];
    StdRng::seed_from_u64(bytes as u64).fill_bytes(&mut block);
    // The block's length is prime, so that a piece in the wrong place shows.
    let mut all = block.repeat(bytes.div_ceil(block.len()));
    all.truncate(bytes);
    all
}

/// Red on its left half, and blue on its right.
pub fn picture(format: ImageFormat, width: u32, height: u32) -> Vec<u8> {
    let color = |x, _| if x < width / 2 { Rgb([255, 0, 0]) } else { Rgb([0, 0, 255]) };
    let mut bytes = Cursor::new(Vec::new());
    RgbImage::from_fn(width, height, color).write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

/// Successive requests go round the nodes.
pub fn http(
    server: &Deployment,
    method: &str,
    url: &Value,
    headers: &[(&str, &str)],
    body: &[u8],
) -> Response {
    request(server.address(), method, url.as_str().unwrap(), headers, body)
}

pub fn fetch(server: &Deployment, url: &Value) -> Response {
    http(server, "GET", url, &[], b"")
}

pub fn put(server: &Deployment, upload: &Value, bytes: &[u8]) -> Response {
    http(server, "PUT", &upload["upload_url"], &[], bytes)
}

#[track_caller]
pub fn create(socket: &mut Socket, chat: &Chat, content_type: &str, size: usize) -> Value {
    chat.ok(
        socket,
        "attachment.create",
        json!({"name": "a file", "size": size, "content_type": content_type}),
    )
}

/// Returns the answer to `attachment.create`.
#[track_caller]
pub fn upload(server: &Deployment, socket: &mut Socket, chat: &Chat, bytes: &[u8]) -> Value {
    let upload = create(socket, chat, "", bytes.len());
    let response = put(server, &upload, bytes);
    assert_eq!(response.status, 200, "{response:?}");
    upload
}

/// Returns the fields with which `attachment.get` names the file.
#[track_caller]
pub fn send(socket: &mut Socket, chat: &Chat, upload: &Value) -> Value {
    let sent =
        chat.ok(socket, "message.send", json!({"body": {}, "attachments": [upload["attachment"]]}));
    chat.with(json!({"seq": sent["seq"], "attachment": upload["attachment"]}))
}

/// Uploads and sends a file. Returns its fields, with its URLs among them.
#[track_caller]
pub fn share(server: &Deployment, socket: &mut Socket, chat: &Chat, bytes: &[u8]) -> Value {
    let upload = upload(server, socket, chat, bytes);
    let file = send(socket, chat, &upload);
    with_urls(socket, file)
}

#[track_caller]
pub fn with_urls(socket: &mut Socket, mut file: Value) -> Value {
    let mut urls = socket.ok("attachment.get", file.clone());
    (file["url"], file["thumbnail_url"]) = (urls["url"].take(), urls["thumbnail_url"].take());
    file
}

#[track_caller]
pub fn forward(socket: &mut Socket, file: &Value, into: &Chat) -> Value {
    let mut fields = file.clone();
    fields["into"] = into.id.clone();
    let forwarded = socket.ok("attachment.forward", fields);
    let file = send(socket, into, &forwarded);
    with_urls(socket, file)
}

#[track_caller]
pub fn assert_serves(server: &Deployment, file: &Value, bytes: &[u8]) {
    let response = fetch(server, &file["url"]);
    assert!(
        response.status == 200 && response.bytes == bytes,
        "{} {} bytes",
        response.status,
        response.bytes.len()
    );
}

/// On every node.
#[track_caller]
pub fn assert_gone(server: &Deployment, url: &Value) {
    (0..server.node_count()).for_each(|_| fetch(server, url).assert_error(404, "not_found", ""));
}

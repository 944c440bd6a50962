//! Pictures through the server. `crates/media` has the tests of each format.

use std::{fs, process::Command};

use image::ImageFormat;
use serde_json::{Value, json};

use super::{
    MIB, assert_serves, create, fetch, noise, picture, put, send, share, start, stored_bytes,
    wait_until_stored, with_urls,
};
use crate::{
    conversations::{Chat, login},
    support::{assert_error, run},
};

#[test]
fn a_picture_gets_its_size_a_thumbnail_and_a_placeholder() {
    let server = start("");
    let [mut alice] = login(&server, ["alice"]);
    let chat = Chat::group(&mut alice, &[]);
    for format in [ImageFormat::Jpeg, ImageFormat::Png, ImageFormat::Gif, ImageFormat::WebP] {
        let bytes = picture(format, 800, 20);
        let upload = create(&mut alice, &chat, "image/jpg", bytes.len());
        assert_eq!(put(&server, &upload, &bytes).status, 200);
        let file = send(&mut alice, &chat, &upload);
        let file = with_urls(&mut alice, file);
        let shown = chat.messages(&mut alice).pop().unwrap()["attachments"][0].take();
        assert_eq!(
            json!([shown["width"], shown["height"], shown["content_type"]]),
            json!([800, 20, format.to_mime_type()])
        );
        let placeholder = shown["placeholder"].as_str().unwrap();
        assert!(
            placeholder.starts_with("data:image/png;base64,iVBOR") && placeholder.len() < 600,
            "{placeholder}"
        );
        assert_serves(&server, &file, &bytes);
        let thumbnail = fetch(&server, &file["thumbnail_url"]);
        assert_eq!(thumbnail.header("content-type"), "image/jpeg");
        assert_eq!(
            image::load_from_memory(&thumbnail.bytes).unwrap().to_rgb8().dimensions(),
            (640, 16)
        );
    }
}

#[test]
fn a_broken_picture_and_a_bomb_are_refused_but_pass_as_plain_files() {
    let server = start("");
    let [mut alice] = login(&server, ["alice"]);
    let chat = Chat::group(&mut alice, &[]);
    let mut half = picture(ImageFormat::Png, 300, 300);
    half.truncate(half.len() / 2);
    let mut bomb = picture(ImageFormat::Gif, 4, 4);
    bomb[6..10].fill(0xff);
    let refused = [
        (half, 400, "bad_request"),
        (b"<svg/>".to_vec(), 400, "bad_request"),
        (bomb, 413, "too_large"),
    ];
    for (bytes, status, code) in &refused {
        let upload = create(&mut alice, &chat, "image/png", bytes.len());
        put(&server, &upload, bytes).assert_error(*status, code, "");
        put(&server, &upload, bytes).assert_error(404, "not_found", "");
        let message = chat.with(json!({"body": 1, "attachments": [upload["attachment"]]}));
        assert_error(&alice.call("message.send", message), "not_found", Some("attachments"));
    }
    assert_eq!((server.metric("tidings_uploads_refused_total"), stored_bytes(&server)), (3, 0));
    for (bytes, ..) in &refused {
        let upload = create(&mut alice, &chat, "application/octet-stream", bytes.len());
        assert_eq!(put(&server, &upload, bytes).json()["width"], Value::Null);
        let file = send(&mut alice, &chat, &upload);
        assert_serves(&server, &with_urls(&mut alice, file), bytes);
    }
}

/// Runs exiftool on the file, and returns what it prints and the file afterwards.
fn exiftool(bytes: &[u8], arguments: &str) -> (String, Vec<u8>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let finished = run(Command::new("exiftool").args(arguments.split(' ')).arg(file.path()));
    assert_eq!(finished.code, Some(0), "{finished:?}");
    (finished.stdout, fs::read(file.path()).unwrap())
}

#[test]
#[ignore = "needs exiftool"]
fn the_location_leaves_the_original_and_the_thumbnail_is_upright() {
    let tags = "-overwrite_original -n -Orientation=6 -Artist=Alice -GPSLatitude=48.8584 -XMP:GPSLatitude=48.8584";
    let small = exiftool(&picture(ImageFormat::Jpeg, 80, 40), tags).1;
    // The location of this one is in a piece that is stored before the file is examined.
    let large = [small.clone(), vec![0; 5 * MIB]].concat();
    let read = |bytes: &[u8]| exiftool(bytes, "-a -n -s3 -GPSLatitude -Orientation -Artist").0;
    assert_eq!(read(&small), "48.8584\n48.8584\n6\nAlice\n");

    let server = start("");
    let [mut alice] = login(&server, ["alice"]);
    let (chat, mut kept) = (Chat::group(&mut alice, &[]), 0);
    for (bytes, claim) in
        [(&small, "image/jpeg"), (&large, "image/jpeg"), (&small, "application/octet-stream")]
    {
        let upload = create(&mut alice, &chat, claim, bytes.len());
        let shown = put(&server, &upload, bytes).json();
        let file = send(&mut alice, &chat, &upload);
        let file = with_urls(&mut alice, file);
        let original = fetch(&server, &file["url"]).bytes;
        assert_eq!((original.len(), read(&original).trim()), (bytes.len(), "6\nAlice"));
        kept += original.len();
        if claim == "image/jpeg" {
            let thumbnail = fetch(&server, &file["thumbnail_url"]).bytes;
            let pixels = image::load_from_memory(&thumbnail).unwrap().to_rgb8();
            assert_eq!(
                json!([shown["width"], shown["height"], pixels.dimensions()]),
                json!([40, 80, [40, 80]])
            );
            assert!(pixels[(20, 10)][0] > 200 && pixels[(20, 70)][2] > 200, "red is on top");
            kept += thumbnail.len();
        }
    }
    wait_until_stored(&server, kept);

    let server = start("--keep-location");
    let [mut alice] = login(&server, ["alice"]);
    let chat = Chat::group(&mut alice, &[]);
    for bytes in [small, noise(1000)] {
        assert_serves(&server, &share(&server, &mut alice, &chat, &bytes), &bytes);
    }
}

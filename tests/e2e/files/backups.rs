//! Files in an export, a backup and a restore.

use std::{fs, io::Read, io::Write, net::TcpStream, process::Command};

use image::ImageFormat;
use serde_json::json;
use tidings_schema::backup::{Content, Reader};

use super::{
    MIB, assert_gone, assert_serves, avatars, create, fetch, http, noise, picture, put, share,
    start, stored_bytes, wait_until_stored,
};
use crate::{
    conversations::{Chat, login},
    support::{API_KEY, Deployment, Finished, Setup, eventually, run},
};

#[track_caller]
pub fn succeeds(finished: Finished) -> Finished {
    assert_eq!(finished.code, Some(0), "{finished:?}");
    finished
}

fn restore(server: &mut Deployment, backup: &str) -> Finished {
    server.stop();
    let restored = succeeds(server.on_data(&format!("restore {backup} --force")));
    server.start_again();
    restored
}

#[test]
fn an_export_has_the_users_own_files() {
    let server = start("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let chat = Chat::group(&mut alice, &["bob"]);
    let upload =
        chat.ok(&mut alice, "attachment.create", json!({"name": "../up\n.txt", "size": 4}));
    put(&server, &upload, b"hers");
    super::send(&mut alice, &chat, &upload);
    share(&server, &mut bob, &chat, b"his");
    avatars::set(&server, &mut alice);

    let export = succeeds(server.cli("user export alice --files saved")).json();
    let saved = |at: usize, name| {
        fs::read(
            server
                .file("saved")
                .join(format!("{}-{name}", export["files"][at]["attachment"].as_str().unwrap())),
        )
        .unwrap()
    };
    assert_eq!(saved(0, "passport.png"), picture(ImageFormat::Png, 30, 30));
    assert_eq!(saved(1, "_up_.txt"), b"hers");
    assert_eq!(fs::read_dir(server.file("saved")).unwrap().count(), 2);
    assert_serves(&server, &export["files"][1], b"hers");
    assert!(succeeds(server.cli("user export alice")).stderr.contains("--files"));
}

#[test]
fn a_restore_brings_back_the_backups_files_and_removes_all_others() {
    let mut server = start("");
    let [mut alice] = login(&server, ["alice"]);
    let (chat, large) = (Chat::group(&mut alice, &[]), noise(5 * MIB));
    let (file, photo) = (
        share(&server, &mut alice, &chat, &large),
        share(&server, &mut alice, &chat, &picture(ImageFormat::Png, 9, 9)),
    );
    let (thumbnail, kept) = (fetch(&server, &photo["thumbnail_url"]).bytes, stored_bytes(&server));
    let unfinished = create(&mut alice, &chat, "", 9);
    let tus = [("Content-Type", "application/offset+octet-stream"), ("Upload-Offset", "0")];
    assert_eq!(http(&server, "PATCH", &unfinished["upload_url"], &tus, b"half").status, 204);
    assert_eq!(succeeds(server.cli("backup all --json")).json()["file_bytes"], kept);
    assert_eq!(
        succeeds(server.cli("backup rows --without-files --json")).json()["files_left_out"],
        2
    );

    chat.delete(&mut alice, 1);
    chat.delete(&mut alice, 2);
    let later = share(&server, &mut alice, &chat, b"later");
    assert_eq!(http(&server, "DELETE", &unfinished["upload_url"], &[], b"").status, 204);
    wait_until_stored(&server, 5);
    restore(&mut server, "all");
    assert_eq!(stored_bytes(&server), kept);
    assert_serves(&server, &file, &large);
    assert_eq!(fetch(&server, &photo["thumbnail_url"]).bytes, thumbnail);
    assert_gone(&server, &later["url"]);
    assert_eq!(
        http(&server, "HEAD", &unfinished["upload_url"], &[], b"").header("upload-offset"),
        "0"
    );

    assert!(restore(&mut server, "rows").stderr.contains("lacks the bytes of 2 files"));
    assert_serves(&server, &file, &large);
    server.api("conversation.delete", chat.with(json!({})));
    wait_until_stored(&server, 0);
}

#[test]
fn a_file_that_is_deleted_during_a_backup_is_in_it_and_goes_afterwards() {
    let server = start("");
    let [mut alice] = login(&server, ["alice"]);
    let chat = Chat::group(&mut alice, &[]);
    // The backup stalls in these, because they exceed its buffers.
    (0..2).for_each(|_| drop(share(&server, &mut alice, &chat, &noise(24 * MIB))));
    let mut stream = TcpStream::connect(server.admin_address()).unwrap();
    write!(stream, "GET /v1/admin/backup HTTP/1.0\r\nAuthorization: Bearer {API_KEY}\r\n\r\n")
        .unwrap();
    let mut start = vec![0; MIB];
    stream.read_exact(&mut start).unwrap();
    server.api("conversation.delete", chat.with(json!({})));
    // A removal would take two rounds of the janitor, a second apart.
    let until = crate::support::now_ms() + 3000;
    eventually("the janitor has had its time", || crate::support::now_ms() > until);

    let body = start.windows(4).position(|end| end == b"\r\n\r\n").unwrap() + 4;
    let (mut reader, _) = Reader::open(start[body..].chain(stream)).unwrap();
    let bytes = std::iter::from_fn(|| reader.content().unwrap()).map(|content| match content {
        Content::Piece(_, _, bytes) => bytes.len(),
        _ => 0,
    });
    assert_eq!(bytes.sum::<usize>(), 48 * MIB);
    wait_until_stored(&server, 0);
}

#[test]
fn a_piece_that_is_lost_or_cut_short_fails_only_its_own_file() {
    let server = Setup::default().start_on(1, None);
    let [mut alice] = login(&server, ["alice"]);
    let chat = Chat::group(&mut alice, &[]);
    let [lost, short, whole] =
        [100, 200, 300].map(|size| share(&server, &mut alice, &chat, &noise(size)));
    for harm in ["-size 100c -delete", "-size 200c -exec truncate -s 50 {} +"] {
        succeeds(run(Command::new("find").arg(server.data().join("files")).args(harm.split(' '))));
    }
    assert_gone(&server, &lost["url"]);
    assert_gone(&server, &short["url"]);
    assert_serves(&server, &whole, &noise(300));
    assert_eq!(server.metric("tidings_file_storage_failures_total"), 2);
    assert!(succeeds(server.cli("backup b")).stderr.contains("has lost 2 files"));
    assert!(server.node(0).health()["problems"].to_string().contains("has lost files"));
    let export = server.cli("user export alice --files saved");
    assert!(
        export.code == Some(1) && export.stderr.contains("2 files could not be saved"),
        "{export:?}"
    );
    assert!(export.stdout.contains(whole["attachment"].as_str().unwrap()));
    assert_eq!(fs::read_dir(server.file("saved")).unwrap().count(), 1);
}

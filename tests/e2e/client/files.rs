//! Files through the Rust client: order, resuming, cancelling, saving, forwarding and avatars.

use std::{fs, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;
use tempfile::TempDir;
use tidings_client::{Error, Event, MessageFile, NewFile, Update};
use tidings_protocol::{
    ErrorCode, Json,
    event::Message,
    request::{MessageDelete, MessageSend},
};
use tokio::io::AsyncReadExt;

use super::config;
use crate::support::{
    Deployment, Proxy, Setup, TIMEOUT,
    app::{App, finish},
};

#[path = "../../../clients/rust/examples/first_file.rs"]
#[allow(dead_code, reason = "its `main` has the default address")]
mod example;

const MIB: usize = 1 << 20;
const ONE_PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn start(flags: &str) -> Deployment {
    Setup::default().with_files().flags(flags).start()
}

fn to(user: &str) -> MessageSend {
    MessageSend { to: user.parse().ok(), ..MessageSend::new(Json::of(&json!({})).unwrap()) }
}

/// The pattern's length is prime, so that a piece at a wrong offset shows.
fn bytes(size: usize) -> Vec<u8> {
    let pattern: Vec<u8> = (0..65_521).map(|_| rand::random()).collect();
    let mut bytes = [b"data".to_vec(), pattern.repeat(size / pattern.len() + 1)].concat();
    bytes.truncate(size);
    bytes
}

fn next_message(app: &mut App) -> Message {
    match app.until(|update| matches!(update, Update::Event(Event::Message(_)))) {
        Update::Event(Event::Message(message)) => message,
        _ => unreachable!(),
    }
}

fn downloaded(app: &App, file: &MessageFile) -> Vec<u8> {
    let mut bytes = Vec::new();
    finish(app.client.download(file, &mut bytes)).unwrap();
    bytes
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, Error>, code: ErrorCode) {
    assert!(matches!(&outcome, Err(Error::Refused(why)) if why.code == code), "{outcome:?}");
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = entries.map(|name| name.into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn the_manuals_example_sends_and_saves_a_file() {
    let (server, folder) = (start("--demo"), TempDir::new().unwrap());
    let path = folder.path().join("notes.txt");
    fs::write(&path, "Hello").unwrap();
    let saved = finish(example::first_file(&server.address().to_string(), &path, folder.path()));
    assert_eq!(saved.unwrap(), folder.path().join("notes (2).txt"));
    assert_eq!(fs::read(folder.path().join("notes (2).txt")).unwrap(), b"Hello");
    super::assert_quoted("## Files", include_str!("../../../clients/rust/examples/first_file.rs"));
}

#[test]
fn files_keep_their_place_and_can_be_saved_forwarded_and_made_an_avatar() {
    let (server, folder) = (start(""), TempDir::new().unwrap());
    let [alice, mut bob, mut carol] =
        ["alice", "bob", "carol"].map(|user| App::synced(config(server.url(), user)));
    let (data, picture) = (bytes(MIB), BASE64_STANDARD.decode(ONE_PIXEL).unwrap());
    let files = [
        NewFile::from_bytes("../a.bin", data.clone()),
        NewFile::from_bytes("empty", "").content_type("text/plain"),
        NewFile::from_bytes("dot", picture.clone()),
    ];
    let sends = [alice.client.send_files(to("bob"), files), alice.client.send("bob", &"later")];
    assert_eq!(sends.map(|sending| finish(sending).unwrap().seq), [1, 2]);

    let files = MessageFile::all_of(&next_message(&mut bob));
    let types = files.iter().map(|file| &*file.attachment.content_type);
    assert_eq!(Vec::from_iter(types), ["application/octet-stream", "text/plain", "image/png"]);
    assert_eq!(downloaded(&bob, &files[1]), b"");
    let urls = finish(bob.client.file_urls(&files[2])).unwrap();
    assert!(ureq::get(urls.thumbnail_url.unwrap()).config().proxy(None).build().call().is_ok());
    let saved = finish(bob.client.save_in(&files[0], folder.path())).unwrap();
    assert!(fs::read(&saved).unwrap() == data);
    finish(bob.client.save(&files[2], &saved)).unwrap();
    assert_eq!(fs::read(&saved).unwrap(), picture);

    finish(bob.client.forward(to("carol"), &files[0])).unwrap();
    finish(alice.client.request(MessageDelete { to: "bob".parse().ok(), ..MessageDelete::new(1) }))
        .unwrap();
    let forwarded = MessageFile::all_of(&next_message(&mut carol));
    assert!(downloaded(&carol, &forwarded[0]) == data);
    assert_refused(finish(bob.client.save(&files[0], &saved)), ErrorCode::NotFound);
    assert_eq!(names(folder.path()), ["_a.bin"]);
    assert_eq!(fs::read(&saved).unwrap(), picture);

    let early = finish(alice.client.upload("carol", NewFile::from_bytes("early", "x"))).unwrap();
    finish(alice.client.send_with(MessageSend { attachments: Some(vec![early]), ..to("carol") }))
        .unwrap();
    assert_eq!(next_message(&mut carol).attachments[0].name, "early");
    let set = finish(alice.client.set_avatar(NewFile::from_bytes("me", picture))).unwrap();
    let avatar = format!("http://{}{}", server.address(), set.profile.avatar.unwrap());
    assert!(ureq::get(avatar).config().proxy(None).build().call().is_ok());
}

#[test]
fn transfers_resume_after_a_cut_connection_and_a_crash() {
    let (mut server, folder) = (start(""), TempDir::new().unwrap());
    let proxy = Proxy::to(server.address());
    let (path, data) = (folder.path().join("large"), bytes(40 * MIB));
    fs::write(&path, &data).unwrap();
    // The client runs only inside `block_on`, so each fault meets a transfer that is under way.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let _entered = runtime.enter();
    let run = |work: std::pin::Pin<Box<dyn Future<Output = ()> + '_>>| {
        runtime.block_on(tokio::time::timeout(TIMEOUT, work)).unwrap();
    };
    let (alice, _updates) = config(proxy.url(), "alice").start().unwrap();
    let file = NewFile::from_path(&path).unwrap();
    let mut progress = file.progress();
    let sends = [alice.send_files(to("bob"), [file]), alice.send("bob", &"later")];
    run(Box::pin(async { while progress.next().await.unwrap() < 16 * MIB as u64 {} }));
    proxy.cut();
    run(Box::pin(async { while progress.next().await.unwrap() < 32 * MIB as u64 {} }));
    server.kill_and_restart();
    run(Box::pin(async {
        while let Some(sent) = progress.next().await {
            assert!(sent >= 4 * MIB as u64, "the upload began again");
        }
        for (sending, seq) in sends.into_iter().zip(1..) {
            assert_eq!(sending.await.unwrap().seq, seq);
        }
    }));
    drop(_entered);

    let mut bob = App::connect(config(proxy.url(), "bob"));
    let file = MessageFile::all_of(&next_message(&mut bob)).remove(0);
    let ((mut writer, mut reader), mut received) = (tokio::io::duplex(MIB), vec![0; data.len()]);
    let reading = async {
        let (start, rest) = received.split_at_mut(MIB);
        reader.read_exact(start).await.unwrap();
        proxy.cut();
        reader.read_exact(rest).await.unwrap();
    };
    finish(async { tokio::join!(bob.client.download(&file, &mut writer), reading) }).0.unwrap();
    assert!(received == data);
}

#[test]
fn a_file_that_fails_or_is_cancelled_fails_only_its_message() {
    let server = start("--max-file-size 20MiB --quota storage=1MiB/d:30MiB");
    let folder = TempDir::new().unwrap();
    let alice = App::synced(config(server.url(), "alice"));
    let send = |file| finish(alice.client.send_files(to("bob"), [file]));
    for path in [folder.path(), &folder.path().join("missing"), Path::new("/dev/null")] {
        assert!(matches!(NewFile::from_path(path), Err(Error::File(_))));
    }
    assert_refused(send(NewFile::from_bytes("large", vec![0; 21 * MIB])), ErrorCode::TooLarge);
    let broken = BASE64_STANDARD.decode(&ONE_PIXEL[..48]).unwrap();
    assert_refused(
        send(NewFile::from_bytes("a", broken).content_type("image/png")),
        ErrorCode::BadRequest,
    );
    let path = folder.path().join("changing");
    fs::write(&path, "short").unwrap();
    let changing = NewFile::from_path(&path).unwrap();
    fs::write(&path, "and now longer").unwrap();
    assert!(matches!(send(changing), Err(Error::File(why)) if why.contains("changed")));

    // Nothing else runs on this runtime's thread, so the upload cannot end before it is cancelled.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let cancelling = async {
        let (alice, _updates) = config(server.url(), "alice").start().unwrap();
        let file = || NewFile::from_bytes("large", vec![0; 20 * MIB]);
        let first = file();
        let mut progress = first.progress();
        let (cancelled, later) =
            (alice.send_files(to("bob"), [first]), alice.send("bob", &"later"));
        progress.next().await.unwrap();
        progress.cancel();
        assert_eq!(cancelled.await, Err(Error::Cancelled));
        assert_eq!(later.await.unwrap().seq, 1);
        // The quota has room for this only if the cancelled upload was removed.
        alice.upload("bob", file()).await.unwrap();
    };
    runtime.block_on(async { tokio::time::timeout(TIMEOUT, cancelling).await }).unwrap();
}

#[test]
fn files_trust_the_same_authorities_as_the_socket() {
    let folder = TempDir::new().unwrap();
    let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    fs::write(folder.path().join("cert"), pair.cert.pem()).unwrap();
    fs::write(folder.path().join("key"), pair.signing_key.serialize_pem()).unwrap();
    let server = start(&format!("--tls-cert {0}/cert --tls-key {0}/key", folder.path().display()));
    let url = format!("wss://{}/v1/ws", server.address());
    let mut alice = App::synced(config(url, "alice").authorities(pair.cert.pem()));
    finish(alice.client.send_files(to("bob"), [NewFile::from_bytes("a", "secret")])).unwrap();
    let files = MessageFile::all_of(&next_message(&mut alice));
    assert_eq!(downloaded(&alice, &files[0]), b"secret");
}

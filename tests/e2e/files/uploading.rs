//! One `PUT`, and tus. `clients/test` has the tests with `tus-js-client`.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::Value;

use super::{
    MIB, assert_serves, create, http, noise, put, send, start, stored::stored_pieces, stored_bytes,
    wait_until_stored, with_urls,
};
use crate::{
    conversations::{Chat, login},
    support::{Deployment, Response, Socket, TIMEOUT, eventually},
};

const TUS: [(&str, &str); 2] =
    [("Tus-Resumable", "1.0.0"), ("Content-Type", "application/offset+octet-stream")];

fn patch(server: &Deployment, upload: &Value, offset: usize, bytes: &[u8]) -> Response {
    let offset = offset.to_string();
    http(
        server,
        "PATCH",
        &upload["upload_url"],
        &[TUS[0], TUS[1], ("Upload-Offset", &offset)],
        bytes,
    )
}

fn offset(server: &Deployment, upload: &Value) -> usize {
    http(server, "HEAD", &upload["upload_url"], &TUS[..1], b"")
        .header("upload-offset")
        .parse()
        .unwrap()
}

/// A request to the first node, of which only these bytes of the body have been sent.
pub fn begin(
    server: &Deployment,
    method: &str,
    upload: &Value,
    headers: &str,
    bytes: &[u8],
) -> TcpStream {
    let mut stream = TcpStream::connect(server.node(0).address()).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    let (url, tus) = (upload["upload_url"].as_str().unwrap(), TUS[1].1);
    write!(
        stream,
        "{method} {url} HTTP/1.1\r\nHost: test\r\nContent-Type: {tus}\r\n{headers}\r\n\r\n"
    )
    .unwrap();
    stream.write_all(bytes).unwrap();
    stream
}

fn status(mut stream: TcpStream) -> u16 {
    let mut line = [0; 12];
    stream.read_exact(&mut line).unwrap();
    str::from_utf8(&line[9..]).unwrap().parse().unwrap()
}

fn notes(server: &Deployment) -> (Socket, Chat) {
    let [mut alice] = login(server, ["alice"]);
    let chat = Chat::direct(&mut alice, "alice", "notes");
    (alice, chat)
}

#[track_caller]
fn assert_is_sent_whole(server: &Deployment, upload: &Value, bytes: &[u8]) {
    let (mut alice, chat) = notes(server);
    let file = send(&mut alice, &chat, upload);
    assert_serves(server, &with_urls(&mut alice, file), bytes);
}

#[test]
fn a_put_of_the_wrong_size_keeps_nothing_and_a_whole_file_never_changes() {
    let server = start("");
    let ((mut alice, chat), bytes) = (notes(&server), noise(5 * MIB));
    let upload = create(&mut alice, &chat, "", bytes.len());
    put(&server, &upload, &bytes[1..]).assert_error(400, "bad_request", "size");
    put(&server, &upload, &noise(5 * MIB + 1)).assert_error(413, "too_large", "size");
    assert_eq!(status(begin(&server, "PUT", &upload, "Content-Length: 99999999999", b"")), 413);
    for (length, expected) in [(bytes.len() - 1, 400), (bytes.len() + 1, 413)] {
        let chunked =
            [format!("{length:x}\r\n").as_bytes(), &noise(length), b"\r\n0\r\n\r\n"].concat();
        assert_eq!(
            status(begin(&server, "PUT", &upload, "Transfer-Encoding: chunked", &chunked)),
            expected
        );
    }
    assert_eq!(stored_bytes(&server), 0);
    let cut =
        begin(&server, "PUT", &upload, &format!("Content-Length: {}", bytes.len()), &bytes[1..]);
    wait_until_stored(&server, 4 * MIB);
    drop(cut);
    wait_until_stored(&server, 0);

    assert_eq!(put(&server, &upload, &bytes).status, 200);
    assert_eq!(put(&server, &upload, &vec![0; bytes.len()]).status, 200);
    assert_is_sent_whole(&server, &upload, &bytes);
    http(&server, "DELETE", &upload["upload_url"], &[], b"").assert_error(409, "conflict", "");
    assert_eq!(stored_bytes(&server), bytes.len());
}

#[test]
fn tus_resumes_after_a_cut_a_silent_peer_and_a_crash() {
    let mut server = start("");
    let ((mut alice, chat), bytes) = (notes(&server), noise(7 * MIB));
    let upload = create(&mut alice, &chat, "", bytes.len());
    let begin_at = |server: &Deployment, from: usize, to: usize| {
        let received = server.metric("tidings_upload_bytes_total");
        let headers = format!("Upload-Offset: {from}\r\nContent-Length: {}", bytes.len() - from);
        let stream = begin(server, "PATCH", &upload, &headers, &bytes[from..to]);
        eventually("the bytes arrive", || {
            server.metric("tidings_upload_bytes_total") - received == (to - from) as u64
        });
        stream
    };
    drop(begin_at(&server, 0, 1000));
    eventually("the cut request's bytes count", || offset(&server, &upload) == 1000);

    let silent = begin_at(&server, 1000, MIB);
    eventually("a later request ends the silent one", || offset(&server, &upload) == MIB);
    assert_eq!(status(silent), 409);

    let _running = begin_at(&server, MIB, 6 * MIB);
    server.kill_and_restart();
    assert_eq!(offset(&server, &upload), 5 * MIB);
    patch(&server, &upload, MIB, b"late").assert_error(409, "conflict", "");
    let done = patch(&server, &upload, 5 * MIB, &bytes[5 * MIB..]);
    assert_eq!((done.status, done.header("upload-offset")), (204, &*bytes.len().to_string()));
    assert_is_sent_whole(&server, &upload, &bytes);
    assert_eq!(stored_bytes(&server), bytes.len());
}

#[test]
fn tus_is_spoken_as_its_specification_says() {
    // The requests below exceed this quota, and must wait for it instead of failing.
    let server =
        crate::support::Setup::default().with_files().flags("--quota append=20/s:1").start();
    let ((mut alice, chat), bytes) = (notes(&server), noise(40));
    let upload = create(&mut alice, &chat, "", bytes.len());
    let ask = |method, headers: &[(&str, &str)]| {
        http(&server, method, &upload["upload_url"], headers, b"")
    };
    let options = ask("OPTIONS", &[]);
    assert_eq!((options.status, options.header("tus-version")), (204, "1.0.0"));
    assert_eq!(ask("HEAD", &[("Tus-Resumable", "0.2.2")]).status, 412);
    assert_eq!(ask("PATCH", &[TUS[0], ("Upload-Offset", "0")]).status, 415);
    assert_eq!(
        [ask("PATCH", &TUS), ask("POST", &[("Upload-Length", "41")]), ask("GET", &[])]
            .map(|one| one.status),
        [400, 400, 405]
    );
    let created = ask("POST", &[TUS[0], ("Upload-Length", "40")]);
    assert!(
        created.status == 201
            && upload["upload_url"].as_str().unwrap().ends_with(created.header("location"))
    );
    let head = ask("POST", &[TUS[0], ("X-HTTP-Method-Override", "HEAD")]);
    assert_eq!(
        ["upload-length", "cache-control", "tus-resumable"].map(|name| head.header(name)),
        ["40", "no-store", "1.0.0"]
    );
    assert!(head.header("upload-expires").ends_with(" GMT"));

    for at in (0..36).step_by(4) {
        assert_eq!(patch(&server, &upload, at, &bytes[at..at + 4]).status, 204);
    }
    patch(&server, &upload, 36, b"extra").assert_error(413, "too_large", "size");
    assert_eq!(patch(&server, &upload, 36, &bytes[36..]).status, 204);
    assert_is_sent_whole(&server, &upload, &bytes);
    assert_eq!(stored_pieces(&server), [40]);
}

#[test]
fn two_requests_for_one_upload_never_mix_their_bytes() {
    let server = start("");
    let (mut alice, chat) = notes(&server);
    let upload = create(&mut alice, &chat, "", 5 * MIB);
    let mut slow = begin(
        &server,
        "PUT",
        &upload,
        &format!("Content-Length: {}", 5 * MIB),
        &vec![1; 5 * MIB - 1],
    );
    wait_until_stored(&server, 4 * MIB);
    // In a cluster this is another node, so only the file's lane knows of both.
    let url = upload["upload_url"].as_str().unwrap();
    assert_eq!(
        crate::support::request(server.node(1).address(), "PUT", url, &[], &vec![2; 5 * MIB])
            .status,
        200
    );
    slow.write_all(&[1]).unwrap();
    assert_eq!(status(slow), 409);
    assert_is_sent_whole(&server, &upload, &vec![2; 5 * MIB]);
    assert_eq!(stored_bytes(&server), 5 * MIB);
}

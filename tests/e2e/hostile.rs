//! Peers that mean harm. Each is refused within a cap on memory, while a conversation goes on.

use std::{
    io::{ErrorKind, Read, Write},
    net::TcpStream,
    thread,
    time::Duration,
};

use serde_json::json;
use tokio_tungstenite::tungstenite::{
    Message,
    protocol::frame::{
        Frame,
        coding::{Data, OpCode},
    },
};

use crate::support::{Deployment, Setup, assert_error, eventually, keys, numbered};

const MOST_GROWTH: u64 = 64 << 20;
/// For files that the server opens by itself meanwhile.
const SPARE_FILES: u64 = 20;

fn start(setup: Setup) -> Deployment {
    setup.unlimited().flags("--hello-timeout 2s").start()
}

/// Afterwards a newcomer is served too.
fn while_others_talk(server: &Deployment, abuse: impl FnOnce() + Send) {
    let (mut alice, mut bob) = (server.login("alice"), server.login("bob"));
    let files_before = server.metric("tidings_open_files");
    let (cap, mut sent) = (server.resident_bytes() + MOST_GROWTH, 0);
    thread::scope(|scope| {
        let abuser = scope.spawn(abuse);
        eventually("the abuse has been refused", || {
            let key = format!("m{sent}");
            alice.say("bob", &key);
            assert_eq!(keys(&bob.take_events(1)), [key]);
            assert!(server.resident_bytes() < cap);
            sent += 1;
            abuser.is_finished()
        });
    });
    // The server counts the abuser's last sockets until it has seen them close.
    eventually("those sockets are gone", || {
        server.metric("tidings_open_files") <= files_before + SPARE_FILES
    });
    assert_eq!(keys(&server.login("bob").exactly(sent)), numbered(0..sent));
}

fn open(server: &Deployment, count: usize, opening: &[u8]) -> Vec<TcpStream> {
    let open = |_| {
        let mut stream = TcpStream::connect(server.address()).unwrap();
        stream.write_all(opening).unwrap();
        stream.set_nonblocking(true).unwrap();
        stream
    };
    (0..count).map(open).collect()
}

/// Each goes on writing `more`, until the server has closed all but those that it has `room` for.
fn persist(mut streams: Vec<TcpStream>, more: &[u8], room: usize) {
    eventually("the server has closed them", || {
        streams.retain_mut(|stream| {
            drop(stream.write(more));
            let read = stream.read(&mut [0; 4096]);
            read.map_or_else(|cause| cause.kind() == ErrorKind::WouldBlock, |bytes| bytes > 0)
        });
        streams.len() <= room
    });
}

const REQUEST: &str = "GET /v1/ws HTTP/1.1\r\nHost: here\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\
    Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";

#[test]
fn a_handshake_that_never_ends_is_cut_off_whether_it_is_slow_or_fast() {
    let server = start(Setup::default());
    let opening = format!("{REQUEST}Padding: ");
    while_others_talk(&server, || {
        persist(open(&server, 100, opening.as_bytes()), b"x", 0);
        persist(open(&server, 100, opening.as_bytes()), &[b'x'; 8192], 0);
    });
}

#[test]
fn a_flood_of_connections_is_turned_away() {
    // No timeout comes to the limit's aid.
    let server = Deployment::unlimited("--max-connections 50 --hello-timeout 1h --idle-timeout 1h");
    let opening = format!("{REQUEST}\r\n");
    // Alice and Bob take two places.
    let room = 50 * server.node_count() - 2;
    while_others_talk(&server, || persist(open(&server, 400, opening.as_bytes()), b"", room));
}

#[test]
fn silent_sockets_that_take_every_descriptor_are_dropped_in_turn() {
    let server = start(Setup::default().open_file_limit(200));
    while_others_talk(&server, || persist(open(&server, 220, b""), b"", 0));
}

#[test]
fn a_huge_frame_and_endless_fragments_are_refused() {
    let server = Deployment::unlimited("--hello-timeout 1h --idle-timeout 1h");
    let fragment =
        |bytes, kind| Message::Frame(Frame::message(vec![b' '; bytes], OpCode::Data(kind), false));
    while_others_talk(&server, || {
        let mut mallory = server.login("mallory");
        mallory.write(" ".repeat(1 << 20));
        assert_eq!(mallory.close_code(), 1009);
        for (bytes, count) in [(0, 5000), (1, 5000), (1000, 100)] {
            let mut mallory = server.login("mallory");
            mallory.write(fragment(bytes, Data::Text));
            (0..count).for_each(|_| mallory.write(fragment(bytes, Data::Continue)));
            assert_eq!(mallory.close_code(), 1009, "fragments of {bytes} bytes");
        }
        // Each says that 2^62 bytes follow.
        let header = b"\r\n\x81\xFF\x40\0\0\0\0\0\0\0mask";
        persist(open(&server, 100, &[REQUEST.as_bytes(), header].concat()), &[0; 32 << 10], 0);
    });
}

#[test]
fn deep_nesting_is_refused_on_the_socket_and_over_http() {
    let server = start(Setup::default());
    while_others_talk(&server, || {
        let mut mallory = server.login("mallory");
        for (open, close) in [("[", "]"), ("[", ""), (r#"{"":"#, "}")] {
            let deep = format!("{}0{}", open.repeat(10_000), close.repeat(10_000));
            for field in ["body", "ref", "to", "unknown"] {
                let request = format!(r#"{{"type":"message.send","{field}":{deep}}}"#);
                mallory.write(&*request);
                assert_error(&mallory.next_answer(), "bad_request", None);
                assert_eq!(server.call("message.send", request).status, 400);
            }
        }
    });
}

#[test]
fn readers_that_never_read_are_dropped_in_the_end() {
    let server = Deployment::unlimited("--idle-timeout 8s");
    let large = json!({"to": "mallory", "body": "x".repeat(30_000)});
    (0..8).for_each(|_| drop(server.api("message.send", large.clone())));
    let dropped = || server.metric(r#"tidings_closes_total{code="4002"}"#);
    while_others_talk(&server, || {
        let mut deaf: Vec<_> = (0..10).map(|_| server.login("mallory")).collect();
        let list = json!({"conversation": deaf[0].events[0]["conversation"]});
        // 240 MiB of answers.
        for socket in &mut deaf {
            (0..100).for_each(|_| _ = socket.request("message.list", list.clone()));
        }
        eventually("all are dropped", || {
            thread::sleep(Duration::from_millis(200));
            dropped() >= 10
        });
    });
}

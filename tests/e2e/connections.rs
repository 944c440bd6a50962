//! How connections stay alive, and how they end.

use std::{
    io::{Read, Write},
    net::TcpStream,
    thread,
    time::{Duration, Instant},
};

use serde_json::json;
use tokio_tungstenite::tungstenite::Message;

use crate::support::{Deployment, Proxy, Socket, TIMEOUT, eventually, keys, numbered};

#[test]
fn a_peer_that_never_says_hello_is_dropped_whatever_else_it_does() {
    let server = Deployment::with("--hello-timeout 1s");
    let stalled = ["", "GET /v1/ws HTTP/1.1\r\nHost: loc"].map(|start| {
        let mut stream = TcpStream::connect(server.address()).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        stream.write_all(start.as_bytes()).unwrap();
        stream
    });
    let (mut silent, mut chatty) = (server.socket(), server.socket());
    eventually("the chatty peer is dropped", || {
        chatty.write(Message::Ping("".into()));
        chatty.write("{}");
        while chatty.read_text().is_some() {}
        chatty.closed.is_some()
    });
    assert_eq!([silent.close_code(), chatty.close_code()], [4002; 2]);
    for mut stream in stalled {
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
}

#[test]
fn a_peer_that_answers_no_ping_times_out() {
    let server = Deployment::with("--idle-timeout 2s --heartbeat 500ms");
    let mut bob = server.login("bob");
    eventually("Bob is dropped", || server.metric("tidings_connections") == 0);
    assert_eq!(bob.close_code(), 4002);
    assert!(bob.pings > 0);
}

/// Like a background tab, the client has no timer and only answers pings. Minutes are seconds here.
#[test]
fn a_quiet_connection_survives_behind_a_proxy_with_an_idle_limit() {
    let server = Deployment::with("--heartbeat 300ms --idle-timeout 3s --hello-timeout 3s");
    let proxy = Proxy::to(server.address());
    proxy.limit_idle(Duration::from_secs(3));
    let mut bob = Socket::open(proxy.address).login("bob", json!({}));
    assert_eq!(bob.welcome["heartbeat_ms"], 300);

    let start = Instant::now();
    let mut heartbeat = bob.notice("heartbeat");
    while start.elapsed() < Duration::from_millis(4500) {
        heartbeat = bob.notice("heartbeat");
    }
    server.login("alice").say("bob", "still there?");
    let resumed = server.login_with("bob", json!({"cursor": heartbeat["cursor"]}));
    for mut socket in [bob, resumed] {
        assert_eq!(keys(&socket.exactly(1)), ["still there?"]);
    }
}

#[test]
fn the_33rd_connection_of_a_user_evicts_the_oldest() {
    let server = Deployment::start();
    let mut alice = server.login("alice");
    let mut sockets: Vec<_> = (0..32).map(|_| server.login("bob")).collect();
    sockets[0].barrier();
    sockets.push(server.login("bob"));
    assert_eq!(sockets.remove(0).close_code(), 4502);

    alice.say("bob", "to the rest");
    for socket in &mut sockets {
        assert_eq!(keys(&socket.exactly(1)), ["to the rest"]);
    }
}

#[test]
fn a_full_server_turns_newcomers_away_until_there_is_room() {
    let server = Deployment::unlimited("--max-connections 3");
    let mut inside: Vec<_> = (0..3 * server.node_count()).map(|_| server.login("alice")).collect();
    assert_eq!(server.socket().close_code(), 1013);
    inside.iter_mut().for_each(Socket::barrier);

    inside.clear();
    eventually("there is room", || server.metric("tidings_connections") == 0);
    server.login("bob").barrier();
}

#[test]
fn either_signal_drains_the_server_and_keeps_the_last_acks() {
    let mut server = Deployment::with("--drain-time 100ms");
    for signal in ["TERM", "INT"] {
        let mut bob = server.login_with("bob", json!({"device": "phone"}));
        server.login("alice").say("bob", signal);
        assert_eq!(keys(&bob.exactly(1)), [signal]);
        bob.write(json!({"type": "ack", "cursor": bob.cursor()}).to_string());
        bob.ok("settings.get", json!({}));
        let mut nameless = server.socket();

        server.signal(signal);
        assert_eq!([bob.close_code(), nameless.close_code()], [1012; 2]);
        drop((bob, nameless));
        server.wait_for_exit();
        server.start_again();
    }
    server.login_with("bob", json!({"device": "phone"})).exactly(0);
}

/// Works through `items` on 50 threads.
fn in_parallel<T: Send, U: Send>(items: &mut [T], work: impl Fn(&mut T) -> U + Sync) -> Vec<U> {
    thread::scope(|scope| {
        let threads: Vec<_> = items
            .chunks_mut(items.len().div_ceil(50))
            .map(|chunk| scope.spawn(|| chunk.iter_mut().map(&work).collect::<Vec<_>>()))
            .collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn a_restart_under_5000_clients_spreads_their_reconnects_and_loses_nothing() {
    let open_files = rlimit::increase_nofile_limit(u64::MAX).unwrap();
    assert!(open_files > 6000, "this test needs `ulimit -n` above 6000");
    let mut server = Deployment::unlimited("--drain-time 2s --heartbeat 5m --idle-timeout 10m");
    let mut users = numbered(0..5000);
    let mut sockets = in_parallel(&mut users, |user| server.login(user));
    let mut cursors: Vec<_> = users.iter().zip(sockets.iter().map(Socket::cursor)).collect();
    let greetings = users.iter().map(|user| json!({"to": user, "key": user, "body": "hi"}));
    server.login("alice").all_ok("message.send", greetings);

    server.signal("TERM");
    let closed_at =
        in_parallel(&mut sockets.iter_mut().step_by(101).collect::<Vec<_>>(), |socket| {
            socket.close_code();
            Instant::now()
        });
    let spread = *closed_at.iter().max().unwrap() - *closed_at.iter().min().unwrap();
    assert!(spread > Duration::from_millis(500), "the closes came within {spread:?}");
    for mut socket in sockets {
        assert_eq!(socket.close_code(), 1012);
    }
    server.wait_for_exit();

    server.start_again();
    in_parallel(&mut cursors, |(user, cursor)| {
        let mut socket = server.login_with(user, json!({"cursor": cursor}));
        assert_eq!(keys(&socket.take_events(1)), [user.as_str()]);
    });
}

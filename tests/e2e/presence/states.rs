//! Online, away and offline, as a watcher sees them.

use serde_json::json;

use super::{SHORT_GRACE, is, sees, sees_leave, sees_nothing_more, watch, watcher};
use crate::support::{
    Deployment, Proxy, Socket, Traffic, assert_error, eventually, keys, now_ms, numbered,
};

#[test]
fn the_most_present_device_decides() {
    let server = Deployment::with(SHORT_GRACE);
    let mut alice = server.login("alice");
    assert_eq!(watch(&mut alice, "bob"), is("bob", "offline"));

    let mut phone = server.login_with("bob", json!({"presence": "away"}));
    sees(&mut alice, "bob", "away");
    let mut laptop = server.login("bob");
    sees(&mut alice, "bob", "online");
    assert_eq!(watch(&mut server.login("carol"), "bob"), is("bob", "online"));
    for state in ["online", "away"] {
        phone.ok("presence.set", json!({"state": state}));
        sees_nothing_more(&server, &mut alice);
    }
    for state in ["away", "online"] {
        laptop.ok("presence.set", json!({"state": state}));
        sees(&mut alice, "bob", state);
    }
    laptop.close();
    sees(&mut alice, "bob", "away");
    drop(phone);
    sees_leave(&mut alice, "bob");
    sees_nothing_more(&server, &mut alice);
}

#[test]
fn a_quick_reconnect_shows_nothing_and_a_real_leave_shows_after_the_grace() {
    let server = Deployment::with("--presence-grace 2s");
    let mut alice = watcher(&server, "alice", "bob");
    let mut bob = server.login("bob");
    sees(&mut alice, "bob", "online");
    for _ in 0..3 {
        bob.close();
        bob = server.login("bob");
    }
    sees_nothing_more(&server, &mut alice);

    let left = now_ms();
    bob.close();
    let last_seen = sees_leave(&mut alice, "bob");
    assert!(now_ms() - left >= 1950, "offline came before the grace was over");
    assert!((left - 50..now_ms() - 1500).contains(&last_seen), "last seen is when he left");
}

#[test]
fn last_seen_survives_a_restart() {
    let mut server = Deployment::with(&format!("{SHORT_GRACE} --drain-time 100ms"));
    let mut alice = watcher(&server, "alice", "bob");
    let bob = server.login("bob");
    sees(&mut alice, "bob", "online");
    bob.close();
    let last_seen = sees_leave(&mut alice, "bob");
    let stopped = now_ms();
    server.signal("TERM");
    alice.close_code();
    drop(alice);
    server.wait_for_exit();

    server.start_again();
    let mut carol = server.login("carol");
    let expected = json!({"user": "bob", "state": "offline", "last_seen": last_seen});
    assert_eq!(watch(&mut carol, "bob"), expected);
    // Alice was there until the server stopped.
    let alice = watch(&mut carol, "alice");
    assert!(alice["last_seen"].as_u64().is_some_and(|at| at + 50 >= stopped), "{alice}");
}

#[test]
fn after_a_crash_only_those_who_reconnect_are_online() {
    let mut server = Deployment::with(SHORT_GRACE);
    let users = numbered(0..50);
    let _before: Vec<_> = users.iter().map(|user| server.login(user)).collect();
    server.kill_and_restart();
    let _after: Vec<_> = users[..10].iter().map(|user| server.login(user)).collect();

    let mut alice = server.login("alice");
    for (number, user) in users.iter().enumerate() {
        let expected = if number < 10 { "online" } else { "offline" };
        if watch(&mut alice, user)["state"] != expected {
            assert_eq!(alice.presence_of(user)["state"], expected);
        }
    }
    sees_nothing_more(&server, &mut alice);
}

#[test]
fn an_old_socket_that_times_out_takes_neither_presence_nor_the_cursor_with_it() {
    let server =
        Deployment::unlimited(&format!("{SHORT_GRACE} --idle-timeout 3s --heartbeat 500ms"));
    let mut alice = watcher(&server, "alice", "bob");
    watch(&mut alice, "carol");
    let proxy = Proxy::to(server.address());
    let phone = json!({"device": "phone"});
    let mut old = Socket::open(proxy.address).login("bob", phone.clone());
    let _carol = Socket::open(proxy.address).login("carol", json!({}));
    sees(&mut alice, "bob", "online");
    sees(&mut alice, "carol", "online");
    old.write(json!({"type": "ack", "cursor": old.cursor()}).to_string());
    old.barrier();
    proxy.set(Traffic::Discard);

    alice.say("bob", "first");
    let mut new = server.login_with("bob", phone.clone());
    assert_eq!(keys(&new.exactly(1)), ["first"]);
    new.ack();
    eventually("the silent sockets time out", || {
        [&mut alice, &mut new].into_iter().for_each(Socket::barrier);
        server.metric("tidings_connections") == 2
    });
    // Carol did not come back.
    sees_leave(&mut alice, "carol");
    sees_nothing_more(&server, &mut alice);
    alice.say("bob", "second");
    assert_eq!(keys(&server.login_with("bob", phone).exactly(1)), ["second"]);
}

#[test]
fn a_watch_belongs_to_its_connection_and_ends_with_unwatch() {
    let server = Deployment::with(SHORT_GRACE);
    let [mut staying, mut leaving] = [(); 2].map(|()| watcher(&server, "alice", "bob"));
    let mut never = server.login("alice");
    // Watching twice is watching once.
    watch(&mut staying, "bob");
    watch(&mut leaving, "bob");
    leaving.ok("presence.unwatch", json!({"users": ["bob", "a stranger"]}));

    let _bob = server.login("bob");
    sees(&mut staying, "bob", "online");
    for socket in [&mut staying, &mut leaving, &mut never] {
        sees_nothing_more(&server, socket);
    }
}

#[test]
fn a_connection_watches_at_most_1000_users() {
    let server = Deployment::start();
    let mut alice = server.login("alice");
    let users = |range| json!({"users": numbered(range)});
    assert_error(&alice.call("presence.watch", users(1000..2001)), "limit_reached", None);
    let all: Vec<_> = numbered(0..1000).iter().map(|user| is(user, "offline")).collect();
    let answer = alice.ok("presence.watch", users(0..1000));
    let answered = answer["users"].as_array().unwrap();
    assert!(answered.len() == 1000 && all.iter().all(|user| answered.contains(user)));

    assert_error(&alice.call("presence.watch", users(999..1001)), "limit_reached", None);
    watch(&mut alice, "m999");
    watch(&mut server.login("alice"), "m1000");
    alice.ok("presence.unwatch", users(0..1));
    watch(&mut alice, "m1000");
}

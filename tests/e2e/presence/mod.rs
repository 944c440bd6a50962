//! Presence, and promise 6: no ghosts.

mod contacts;
mod privacy;
mod states;

use serde_json::{Value, json};

use crate::support::{Deployment, Socket};

const SHORT_GRACE: &str = "--presence-grace 100ms";

/// With no last seen, which for `offline` is how a hidden or unknown user looks.
fn is(user: &str, state: &str) -> Value {
    json!({"user": user, "state": state})
}

#[track_caller]
fn watch(socket: &mut Socket, user: &str) -> Value {
    let mut answer = socket.ok("presence.watch", json!({"users": [user]}));
    assert_eq!(answer["users"].as_array().unwrap().len(), 1);
    answer["users"][0].take()
}

/// Connects a new watcher of `user`.
#[track_caller]
fn watcher(server: &Deployment, name: &str, user: &str) -> Socket {
    let mut socket = server.login(name);
    watch(&mut socket, user);
    socket
}

#[track_caller]
fn sees(watcher: &mut Socket, user: &str, state: &str) {
    assert_eq!(watcher.presence_of(user), is(user, state));
}

/// Returns the last seen.
#[track_caller]
fn sees_leave(watcher: &mut Socket, user: &str) -> u64 {
    let update = watcher.presence_of(user);
    let last_seen = update["last_seen"].as_u64().unwrap_or_else(|| panic!("{update}"));
    assert_eq!(update, json!({"user": user, "state": "offline", "last_seen": last_seen}));
    last_seen
}

/// A witness comes and goes. By then a whole grace period has passed, and nothing else has come.
#[track_caller]
fn sees_nothing_more(server: &Deployment, watcher: &mut Socket) {
    let name = format!("witness{}", rand::random::<u64>());
    watch(watcher, &name);
    let witness = server.login(&name);
    sees(watcher, &name, "online");
    witness.close();
    sees_leave(watcher, &name);
    assert_eq!(watcher.presence.front(), None);
}

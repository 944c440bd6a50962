//! The harness. Everything here blocks, and panics when [`TIMEOUT`] runs out.

#![allow(dead_code, unused_imports, reason = "each test binary uses its own part")]
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

pub mod app;
mod chat;
mod database;
mod deployment;
mod http;
mod keyspace;
mod marker;
mod node;
mod pattern;
mod port;
mod process;
mod proxy;
mod push_service;
mod receiver;
mod socket;
mod token;

use std::{
    thread,
    time::{Duration, Instant, SystemTime},
};

pub use chat::{assert_error, id, keys, numbered};
pub use database::Database;
pub use deployment::{API_KEY, Deployment, JWT_SECRET, LANES, Setup};
pub use http::{Response, get, post, request};
pub use keyspace::{Keyspace, SEARCH_CACHE, variable};
pub use marker::Marker;
pub use node::{Node, wait_for_convergence};
pub use pattern::{Names, matches};
pub use port::Port;
pub use process::{Finished, Process, last_lines, run, tidings};
pub use proxy::{Proxy, Traffic};
pub use push_service::{PushService, registration};
pub use receiver::{Call, Receiver, WEBHOOK_SECRET};
pub use socket::{BARRIER, Socket};
pub use token::{fresh_token, sign, token, token_until};

/// Long enough for a busy machine. Only a failing test waits this long.
pub const TIMEOUT: Duration = Duration::from_secs(45);

/// Polls for something that no frame announces.
#[track_caller]
pub fn eventually(what: &str, holds: impl FnMut() -> bool) {
    within(TIMEOUT, what, holds);
}

#[track_caller]
fn within(timeout: Duration, what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + timeout;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

pub fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

//! Black-box tests: the real binary, real sockets and raw JSON, so that a change on the wire shows.
//!
//! With `TIDINGS_TEST_MODE=cluster` the same tests run against two nodes on the servers that
//! `TIDINGS_TEST_NATS` and `TIDINGS_TEST_SCYLLA` name. That run passes `--skip embedded::`.
//! With `TIDINGS_TEST_DATABASE=postgres`, the nodes use `TIDINGS_TEST_POSTGRES` instead.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod backend;
mod bad_input;
mod bounds;
mod chat;
mod client;
mod cluster;
mod command_line;
mod connections;
mod conversations;
mod costs;
mod crashes;
mod docs;
mod edge;
mod embedded;
mod files;
mod frozen;
mod history;
mod hostile;
mod http;
mod import;
mod logins;
mod logs;
mod messages;
mod model;
mod moderation;
mod operations;
mod places;
mod portable;
mod presence;
mod push;
mod quotas;
mod resume;
mod retries;
mod search;
mod streams;
mod support;
mod threads;
mod tokens;
mod unreadable;
mod upgrades;

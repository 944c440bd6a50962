//! The tests that need NATS are ignored by default. Start it with `deploy/servers start`, then run
//! `cargo test --test bus -- --include-ignored --skip secure`; those named `secure` need `--secure`.
#![allow(clippy::unwrap_used)]

mod calls;
mod connecting;
mod emptying;
mod journal;
mod lock;
#[path = "../../../../tests/e2e/support/marker.rs"]
mod marker;
#[allow(dead_code, reason = "the black-box tests use the rest")]
#[path = "../../../../tests/e2e/support/port.rs"]
mod port;
mod roster;
mod shared;
mod support;

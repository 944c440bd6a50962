//! The tests that need NATS are ignored by default. Start it with `deploy/servers start`, then run
//! `cargo test --test bus -- --include-ignored --skip secure`; those named `secure` need `--secure`.
#![allow(clippy::unwrap_used)]

mod calls;
mod connecting;
mod journal;
mod lock;
mod roster;
mod shared;
mod support;

//! A Tidings client that reconnects, resumes and retries. See `docs/rust-client.md`.
//!
//! [`Config::connect`] gives a [`Client`], which sends, and [`Updates`], which receives. One
//! background task owns the socket.

mod backoff;
mod calls;
mod client;
mod config;
mod driver;
mod error;
mod feed;
mod flood;
mod link;
mod outbox;
mod repeat;
mod session;
mod tls;
mod token;
mod updates;
mod watches;

pub use client::{Client, Sending};
pub use config::Config;
pub use error::Error;
pub use tidings_protocol::{self as protocol, event::Event};
pub use token::TokenSource;
pub use updates::{Update, Updates};

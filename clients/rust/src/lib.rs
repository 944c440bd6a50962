//! A Tidings client that reconnects, resumes and retries. See `docs/rust-client.md`.
//!
//! [`Config::connect`] gives a [`Client`], which sends, and [`Updates`], which receives. One
//! background task owns the socket.

mod backoff;
mod calls;
mod client;
mod config;
mod connect;
mod driver;
mod error;
mod files;
mod flood;
mod mailbox;
mod names;
mod outbox;
mod profiles;
mod retry;
mod session;
mod shown;
mod socket;
mod stream;
mod tls;
mod token;
mod update;
mod update_queue;
mod updates;
mod watches;

pub use client::{Client, Sending};
pub use config::Config;
pub use error::Error;
pub use files::{MessageFile, NewFile, Progress};
pub use stream::StreamWriter;
pub use tidings_protocol::{self as protocol, event::Event};
pub use token::TokenSource;
pub use update::Update;
pub use updates::Updates;

//! The Rust client against the real server.

mod conversations;
mod receiving;
mod reconnecting;
mod sending;
mod streaming;
mod tokens;
mod unread;

#[path = "../../clients/rust/examples/first_message.rs"]
#[allow(dead_code, reason = "its `main` has the default address")]
mod example;

use std::time::Duration;

use tidings_client::{Config, TokenSource, Update};

use crate::support::{Deployment, app::finish, token};

/// Reconnects quickly, to keep the tests short.
fn hasty(url: String, tokens: impl Into<TokenSource>) -> Config {
    Config::new(url, tokens).backoff(Duration::from_millis(50), Duration::from_millis(200))
}

fn config(url: String, user: &str) -> Config {
    hasty(url, token(user))
}

fn is_connected(update: &Update) -> bool {
    matches!(update, Update::Connected(_))
}

fn is_disconnected(update: &Update) -> bool {
    matches!(update, Update::Disconnected { .. })
}

#[test]
fn the_example_delivers_a_first_message() {
    let server = Deployment::with("--demo");
    let printed = finish(example::first_message(&server.address().to_string())).unwrap();
    assert_eq!(printed, r#""alice" wrote {"text":"Hello, Bob"}"#);
}

#[test]
fn the_manual_quotes_the_example() {
    let lines = |text: &str| text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let (_, rest) = include_str!("../../docs/rust-client.md").split_once("```rust\n").unwrap();
    let (quoted, _) = rest.split_once("```").unwrap();
    let example = include_str!("../../clients/rust/examples/first_message.rs");
    assert!(lines(example).contains(&lines(quoted)));
}

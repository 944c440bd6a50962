//! The Rust client against the real server.

mod conversations;
mod files;
mod receiving;
mod reconnecting;
mod searching;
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

/// The first code after this heading of the manual must be part of the example.
fn assert_quoted(heading: &str, example: &str) {
    let lines = |text: &str| text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let (_, section) = include_str!("../../docs/rust-client.md").split_once(heading).unwrap();
    let (_, rest) = section.split_once("```rust\n").unwrap();
    let (quoted, _) = rest.split_once("```").unwrap();
    assert!(lines(example).contains(&lines(quoted)));
}

#[test]
fn the_manual_quotes_the_example() {
    assert_quoted(
        "# The Rust client",
        include_str!("../../clients/rust/examples/first_message.rs"),
    );
}

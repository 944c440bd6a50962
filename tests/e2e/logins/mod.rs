//! Tokens that are signed with public keys, the claims that they need, and several API keys.

mod api_keys;
mod claims;
mod embedded;
mod files;
mod jwks;
mod key_server;
mod providers;
mod rotation;
mod signer;

use serde_json::{Value, json};

use crate::support::{Deployment, assert_error, now_ms};

const BAD_TOKEN: u16 = 4500;
const EXPIRED: u16 = 4001;
const TRY_LATER: u16 = 1013;

/// Of a good token of Alice's.
fn alice() -> Value {
    json!({"sub": "alice", "exp": now_ms() / 1000 + 3600})
}

/// The same from a provider, which names itself and the app.
fn issued() -> Value {
    signer::with(alice(), json!({"iss": "provider", "aud": "app"}))
}

/// The user, or the close code and the error's message.
#[track_caller]
fn hello(server: &Deployment, token: &str) -> Result<String, (u16, String)> {
    let mut socket = server.socket();
    let answer = socket.call("hello", json!({"token": token}));
    if answer["type"] == "ok" {
        return Ok(answer["user"].as_str().unwrap().to_owned());
    }
    let code = socket.close_code();
    assert_error(&answer, if code == TRY_LATER { "unavailable" } else { "unauthorized" }, None);
    let mut parts = token.split('.').filter(|part| part.len() > 8);
    assert!(!parts.any(|part| answer.to_string().contains(part)), "{answer} echoes the token");
    Err((code, answer["message"].as_str().unwrap().to_owned()))
}

/// On every node.
#[track_caller]
fn assert_admits(server: &Deployment, token: &str, user: &str) {
    for _ in 0..server.node_count() {
        assert_eq!(hello(server, token).as_deref(), Ok(user));
    }
}

/// On every node, with an error that names `cause`.
#[track_caller]
fn assert_closes(server: &Deployment, token: &str, code: u16, cause: &str) {
    for _ in 0..server.node_count() {
        let outcome = hello(server, token);
        let is_expected =
            matches!(&outcome, Err((got, why)) if *got == code && why.contains(cause));
        assert!(is_expected, "expected {code} and {cause:?}, not {outcome:?}");
    }
}

//! Tokens, made as an app makes them.

use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};

use super::{JWT_SECRET, now_ms};

/// Good for a year, which outlasts any shift of the server's clock.
pub fn token(user: &str) -> String {
    token_until(user, now_ms() / 1000 + 365 * 24 * 3600)
}

/// With an `iat` of this second.
pub fn fresh_token(user: &str) -> String {
    let now = now_ms() / 1000;
    sign(JWT_SECRET, &json!({"sub": user, "iat": now, "exp": now + 3600}))
}

pub fn token_until(user: &str, unix_seconds: u64) -> String {
    sign(JWT_SECRET, &json!({"sub": user, "exp": unix_seconds}))
}

pub fn sign(secret: &str, claims: &Value) -> String {
    let key = EncodingKey::from_secret(secret.as_bytes()).unwrap();
    jsonwebtoken::encode(&Header::default(), claims, &key).unwrap()
}

//! What a login provider publishes.

#[path = "../../../crates/auth/src/claims.rs"]
mod claims;
#[path = "../../../crates/auth/src/jwk.rs"]
mod jwk;
#[path = "../../../crates/auth/src/key.rs"]
mod key;
#[path = "../../../crates/auth/src/login.rs"]
mod login;
#[path = "../../../crates/auth/src/signature.rs"]
mod signature;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jsonwebtoken::{Algorithm, Header};
use key::PublicKey;
use serde_json::json;

/// Parses a JWKS. The input is also used as each kind of key's raw numbers, which a fuzzer would
/// seldom reach through JSON and base64.
pub fn key_sets(input: &[u8]) {
    let (first, second) = input.split_at(input.len() / 2);
    let [whole, x, y] = [input, first, second].map(|bytes| URL_SAFE_NO_PAD.encode(bytes));
    let numbers = json!({"keys": [
        {"kty": "RSA", "n": whole, "e": "AQAB"},
        {"kty": "RSA", "n": x, "e": y},
        {"kty": "EC", "crv": "P-256", "x": x, "y": y},
        {"kty": "OKP", "crv": "Ed25519", "x": whole},
    ]});
    let built = jwk::entries(numbers.to_string().as_bytes()).unwrap_or_default();
    assert_eq!(built.len(), 4, "a bad entry must not hide the others");
    built.into_iter().chain(jwk::entries(input).unwrap_or_default()).flatten().for_each(try_key);
}

/// A key is never a shared secret, and checks a token without a panic.
fn try_key(key: PublicKey) {
    let signature_bytes = match key.algorithm {
        Algorithm::RS256 => 256,
        Algorithm::ES256 | Algorithm::EdDSA => 64,
        other => panic!("a key set gave a key for {other:?}"),
    };
    let header = Header { kid: key.id.clone(), ..Header::new(key.algorithm) };
    let parts = [json!(header).to_string().into_bytes(), b"{}".into(), vec![7; signature_bytes]];
    let token = parts.map(|part| URL_SAFE_NO_PAD.encode(part)).join(".");
    let claims = signature::verify_with_any(&token, &header, &[key]);
    assert!(!matches!(claims, Ok(Some(_))), "a made-up signature passed");
}

//! Signs the JWTs with which each service is told who is calling.

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{EcdsaKeyPair, RSA_PKCS1_SHA256, RsaKeyPair},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use reqwest::header::HeaderValue;
use serde_json::{Value, json};

const CANNOT_SIGN: &str = "the key cannot sign";

pub fn es256(key: &EcdsaKeyPair, key_id: Option<&str>, claims: &Value) -> Result<String, String> {
    let input = signing_input("ES256", key_id, claims);
    let signature = key.sign(&SystemRandom::new(), input.as_bytes()).map_err(|_| CANNOT_SIGN)?;
    Ok(format!("{input}.{}", BASE64.encode(signature)))
}

pub fn rs256(key: &RsaKeyPair, key_id: Option<&str>, claims: &Value) -> Result<String, String> {
    let input = signing_input("RS256", key_id, claims);
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), input.as_bytes(), &mut signature)
        .map_err(|_| CANNOT_SIGN)?;
    Ok(format!("{input}.{}", BASE64.encode(signature)))
}

/// It is not marked as sensitive, because HPACK would then send all of it with every request.
pub fn authorization(text: String) -> Result<HeaderValue, String> {
    HeaderValue::try_from(text).map_err(|_| "the token is not fit for a header".into())
}

fn signing_input(algorithm: &str, key_id: Option<&str>, claims: &Value) -> String {
    let mut header = json!({"alg": algorithm, "typ": "JWT"});
    if let Some(id) = key_id {
        header["kid"] = id.into();
    }
    format!("{}.{}", BASE64.encode(header.to_string()), BASE64.encode(claims.to_string()))
}

//! The key by which Web Push services know this server (RFC 8292).

use std::collections::HashMap;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use parking_lot::Mutex;
use reqwest::header::HeaderValue;
use serde_json::json;
use tidings_schema::push::WebPushKey;

use crate::jwt;

/// Half of the most that is allowed, which leaves room for a wrong clock.
const LIFE_SECONDS: u64 = 12 * 3600;
const RENEW_AFTER_MS: u64 = 6 * 3_600_000;
/// Users can make up subdomains, and each is an audience.
const AUDIENCES: usize = 1024;

pub struct Vapid {
    key: EcdsaKeyPair,
    /// By audience. The contact is the same for all of a server's life.
    tokens: Mutex<HashMap<String, Token>>,
}

struct Token {
    issued_at: u64,
    authorization: HeaderValue,
}

impl Vapid {
    pub fn generate() -> Result<WebPushKey, String> {
        let key = EcdsaKeyPair::generate(&ES256).and_then(|key| key.to_pkcs8v1());
        let key = key.map_err(|_| "a Web Push key could not be generated")?;
        Ok(WebPushKey(key.as_ref().to_vec()))
    }

    pub fn new(key: &WebPushKey) -> Result<Self, String> {
        let key = EcdsaKeyPair::from_pkcs8(&ES256, &key.0);
        Ok(Self { key: key.map_err(|_| "the Web Push key is damaged")?, tokens: Mutex::default() })
    }

    /// The `applicationServerKey` that a browser subscribes with, in base64url.
    pub fn public_key(&self) -> String {
        BASE64.encode(self.key.public_key())
    }

    pub(crate) fn authorization(
        &self,
        audience: String,
        contact: &str,
        now_ms: u64,
    ) -> Result<HeaderValue, String> {
        let mut tokens = self.tokens.lock();
        if let Some(token) = tokens.get(&audience)
            && now_ms.abs_diff(token.issued_at) < RENEW_AFTER_MS
        {
            return Ok(token.authorization.clone());
        }
        let claims = json!({"aud": audience, "exp": now_ms / 1000 + LIFE_SECONDS, "sub": contact});
        let token = jwt::es256(&self.key, None, &claims)?;
        let authorization =
            jwt::authorization(format!("vapid t={token}, k={}", self.public_key()))?;
        if tokens.len() >= AUDIENCES {
            tokens.clear();
        }
        tokens.insert(audience, Token { issued_at: now_ms, authorization: authorization.clone() });
        Ok(authorization)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{self, NOW_MS};

    #[test]
    fn a_token_is_kept_for_each_audience_and_renewed_in_time() {
        let vapid = examples::vapid();
        let token = |audience: &str, now_ms| {
            vapid.authorization(audience.into(), "mailto:a@example.com", now_ms).unwrap()
        };
        let first = token("https://a.example", NOW_MS);
        assert_ne!(token("https://b.example", NOW_MS), first);
        assert_eq!(token("https://a.example", NOW_MS + 3_600_000), first);

        let expiry = examples::claims(first.to_str().unwrap())["exp"].as_u64().unwrap();
        assert_ne!(token("https://a.example", (expiry - 3600) * 1000), first);

        for host in 0..2 * AUDIENCES {
            token(&format!("https://{host}.example"), NOW_MS);
        }
        assert!(vapid.tokens.lock().len() <= AUDIENCES);
    }
}

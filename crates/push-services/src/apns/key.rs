//! An APNs signing key, and the provider token that it has signed.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use parking_lot::Mutex;
use reqwest::header::HeaderValue;
use serde_json::json;

use crate::{credentials, jwt};

/// Apple refuses a token that is an hour old.
const RENEW_AFTER_MS: u64 = 40 * 60_000;
/// Apple also refuses tokens that change more often than this.
const KEEP_FOR_MS: u64 = 20 * 60_000;

pub struct ApnsKey {
    team_id: String,
    key_id: String,
    key: EcdsaKeyPair,
    token: Mutex<Option<Token>>,
}

struct Token {
    issued_at: u64,
    authorization: HeaderValue,
}

impl ApnsKey {
    /// Reads a `.p8` file, and proves that it can sign.
    pub fn parse(team_id: &str, key_id: &str, file: &[u8]) -> Result<Self, String> {
        let der = credentials::private_key(file)?;
        let key = EcdsaKeyPair::from_private_key_der(&ECDSA_P256_SHA256_FIXED_SIGNING, &der)
            .map_err(|_| "it is not a P-256 key, as the .p8 file from Apple is")?;
        let key =
            Self { team_id: team_id.into(), key_id: key_id.into(), key, token: Mutex::default() };
        key.sign(0)?;
        Ok(key)
    }

    pub(crate) fn authorization(&self, now_ms: u64) -> Result<HeaderValue, String> {
        let mut token = self.token.lock();
        // The difference is absolute, because the clock may have been set back.
        match token.as_ref().filter(|token| now_ms.abs_diff(token.issued_at) < RENEW_AFTER_MS) {
            Some(token) => Ok(token.authorization.clone()),
            None => Ok(token.insert(self.sign(now_ms)?).authorization.clone()),
        }
    }

    /// Has the token renewed early, if Apple's limit allows.
    pub(crate) fn expire(&self, now_ms: u64) {
        self.token.lock().take_if(|token| now_ms.abs_diff(token.issued_at) >= KEEP_FOR_MS);
    }

    fn sign(&self, now_ms: u64) -> Result<Token, String> {
        let claims = json!({"iss": self.team_id, "iat": now_ms / 1000});
        let token = jwt::es256(&self.key, Some(&self.key_id), &claims)?;
        Ok(Token {
            issued_at: now_ms,
            authorization: jwt::authorization(format!("bearer {token}"))?,
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::examples::{self, NOW_MS};

    const MINUTE: u64 = 60_000;

    /// The minutes at which a new token was issued, for a call in each minute of four hours.
    fn renewals(is_always_refused: bool) -> Vec<u64> {
        let key = examples::apns_key();
        let issued_at = |minute| {
            let token = key.authorization(NOW_MS + minute * MINUTE).unwrap();
            if is_always_refused {
                key.expire(NOW_MS + minute * MINUTE);
            }
            let seconds = examples::claims(token.to_str().unwrap())["iat"].as_u64().unwrap();
            (seconds * 1000 - NOW_MS) / MINUTE
        };
        let mut minutes: Vec<_> = (0..240).map(issued_at).collect();
        minutes.dedup();
        minutes
    }

    #[test]
    fn a_token_is_renewed_within_the_hour() {
        assert_eq!(renewals(false), [0, 40, 80, 120, 160, 200]);
    }

    #[test]
    fn refusals_renew_it_at_most_every_20_minutes() {
        assert_eq!(renewals(true)[..4], [0, 21, 42, 63]);
    }

    #[test]
    fn only_a_clock_that_is_set_far_back_renews_it() {
        let key = examples::apns_key();
        let first = key.authorization(NOW_MS);
        assert_eq!(key.authorization(NOW_MS - MINUTE), first);
        assert_ne!(key.authorization(NOW_MS - 60 * MINUTE), first);
    }
}

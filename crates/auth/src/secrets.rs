//! The shared secrets of HS256 tokens.

use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, errors::Result};

use crate::{claims::Claims, login::Rejection, signature::verify};

/// The first signs, and all are accepted, so that one can be replaced without a failed login.
pub struct Secrets(Vec<(EncodingKey, DecodingKey)>);

impl Secrets {
    pub fn new(secrets: &[String]) -> Result<Self> {
        let pair = |bytes| Ok((EncodingKey::from_secret(bytes)?, DecodingKey::from_secret(bytes)?));
        secrets.iter().map(String::as_bytes).map(pair).collect::<Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn signing_key(&self) -> Option<&EncodingKey> {
        self.0.first().map(|(signing, _)| signing)
    }

    pub(crate) fn verify(&self, token: &str) -> std::result::Result<Claims, Rejection> {
        for (_, secret) in &self.0 {
            if let Some(claims) = verify(token, secret, Algorithm::HS256)? {
                return Ok(claims);
            }
        }
        Err(Rejection::Invalid(match self.is_empty() {
            true => "this server has no secret for HS256 tokens, only public keys",
            false => "the token was not signed with this server's secret",
        }))
    }
}

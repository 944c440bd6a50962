//! The tokens that apps sign for their users.

use std::time::Duration;

use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation, errors::ErrorKind};
use serde::{Deserialize, Serialize};
use tidings_protocol::{Error, ErrorCode, UserId, admin::Token};

/// For a signer whose clock is ahead of ours. Expiry has no such allowance.
const NOT_BEFORE_LEEWAY_MS: u64 = 60_000;
/// The largest whole number that JavaScript holds exactly.
const LATEST_MS: u64 = (1 << 53) - 1;

pub struct Tokens {
    signing: EncodingKey,
    checking: DecodingKey,
    validation: Validation,
}

#[derive(Serialize, Deserialize)]
struct Claims<Time> {
    sub: Option<UserId>,
    exp: Option<Time>,
    iat: Option<Time>,
    #[serde(skip_serializing)]
    nbf: Option<Time>,
}

#[derive(Debug, PartialEq)]
pub struct Login {
    pub user: UserId,
    pub expires_at: u64,
    /// The `iat`, in milliseconds.
    pub issued_at: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rejection {
    Expired,
    Invalid(&'static str),
    /// The keys cannot be fetched, so nothing is known of the token.
    KeysUnreachable,
}

impl From<Rejection> for Error {
    fn from(rejection: Rejection) -> Self {
        let message = match rejection {
            Rejection::Expired => "the token has expired",
            Rejection::Invalid(why) => why,
            Rejection::KeysUnreachable => {
                return ErrorCode::Unavailable
                    .because("the server cannot fetch the keys of tokens");
            }
        };
        ErrorCode::Unauthorized.because(message).at("token")
    }
}

impl Tokens {
    pub fn new(secret: &str) -> jsonwebtoken::errors::Result<Self> {
        // Times are checked here, against the time that the caller gives.
        let mut validation = Validation::new(Algorithm::HS256);
        validation.required_spec_claims.clear();
        (validation.validate_exp, validation.validate_nbf, validation.validate_aud) =
            (false, false, false);
        let (signing, checking) = (
            EncodingKey::from_secret(secret.as_bytes())?,
            DecodingKey::from_secret(secret.as_bytes())?,
        );
        Ok(Self { signing, checking, validation })
    }

    pub fn sign(
        &self,
        user: UserId,
        ttl: Duration,
        now_ms: u64,
    ) -> jsonwebtoken::errors::Result<Token> {
        let exp = (u128::from(now_ms) + ttl.as_millis())
            .div_ceil(1000)
            .min((LATEST_MS / 1000).into()) as u64;
        let claims =
            Claims { sub: Some(user.clone()), exp: Some(exp), iat: Some(now_ms / 1000), nbf: None };
        Ok(Token {
            token: jsonwebtoken::encode(&Header::default(), &claims, &self.signing)?,
            user,
            expires_at: exp * 1000,
        })
    }

    pub(crate) async fn check(&self, token: &str, now_ms: u64) -> Result<Login, Rejection> {
        let decoded = jsonwebtoken::decode::<Claims<f64>>(token, &self.checking, &self.validation).map_err(|cause| {
            Rejection::Invalid(match cause.kind() {
                ErrorKind::InvalidSignature => "the token was not signed with this server's secret",
                ErrorKind::InvalidAlgorithm => "the token must be signed with HS256",
                _ => "the token must be an HS256 JWT whose `sub` is text of 1 to 128 bytes and whose `exp` is a number",
            })
        })?;
        let millis = |seconds: f64| ((seconds * 1000.0) as u64).min(LATEST_MS);
        let user = decoded.claims.sub.ok_or(Rejection::Invalid("the token has no `sub`"))?;
        let expires_at =
            decoded.claims.exp.map(millis).ok_or(Rejection::Invalid("the token has no `exp`"))?;
        if decoded.claims.nbf.is_some_and(|nbf| millis(nbf) > now_ms + NOT_BEFORE_LEEWAY_MS) {
            return Err(Rejection::Invalid("the token's `nbf` is in the future"));
        }
        let login = Login { user, expires_at, issued_at: decoded.claims.iat.map(millis) };
        if expires_at <= now_ms { Err(Rejection::Expired) } else { Ok(login) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_token_holds_until_the_millisecond_of_its_expiry_and_only_with_its_secret() {
        let tokens = Tokens::new(&"a".repeat(32)).unwrap();
        let Token { token, user, expires_at } =
            tokens.sign("名前".parse().unwrap(), Duration::from_secs(5), 1000).unwrap();
        assert_eq!(
            tokens.check(&token, 5999).await,
            Ok(Login { user, expires_at, issued_at: Some(1000) })
        );
        assert_eq!(tokens.check(&token, 6000).await, Err(Rejection::Expired));
        assert!(matches!(
            Tokens::new(&"b".repeat(32)).unwrap().check(&token, 6000).await,
            Err(Rejection::Invalid(_))
        ));
    }
}

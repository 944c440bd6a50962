//! Signs and checks the JWTs that users log in with.

mod claims;
mod jwk;
mod jwks;
mod key;
mod login;
mod pem;
mod public_keys;
mod secrets;
mod signature;

use std::time::Duration;

pub use claims::ClaimRules;
use claims::{ClaimChecker, Claims, KeyScope, LATEST_MS};
use jsonwebtoken::{Algorithm, Header, errors::ErrorKind};
pub use jwks::JwksSettings;
pub use key::PublicKey;
use login::MALFORMED;
pub use login::{Login, Rejection};
use prometheus_client::registry::Registry;
pub use public_keys::PublicKeys;
pub use secrets::Secrets;
pub use signature::KEYS_TRIED;
use tidings_protocol::{UserId, admin::Token};
use tidings_reload::Live;

pub struct Tokens {
    secrets: Live<Secrets>,
    public: Option<PublicKeys>,
    claims: ClaimChecker,
}

impl Tokens {
    /// HS256 tokens are checked with `secrets` alone, and all others with `public` alone.
    pub fn new(secrets: Live<Secrets>, public: Option<PublicKeys>, rules: ClaimRules) -> Self {
        Self { secrets, public, claims: ClaimChecker::new(rules) }
    }

    /// Keeps the JWKS fresh, if there is one. A node that checks tokens calls it once.
    pub fn start_fetching(&self, registry: &mut Registry) {
        if let Some(public) = &self.public {
            public.start_fetching(registry);
        }
    }

    /// Says what is wrong with a name that [`Tokens::sign`] refuses.
    pub fn check_user(&self, user: &UserId) -> Result<(), &'static str> {
        match self.claims.rules.claims_for(user, 0, 0) {
            Some(_) => Ok(()),
            None if self.claims.rules.tenant_claim.is_some() => {
                Err("with --tenant-claim, a user is TENANT/SUBJECT")
            }
            None => Err("a user must be 1 to 128 bytes long"),
        }
    }

    /// Signs an HS256 token with the claims that [`Tokens::check`] requires.
    pub fn sign(
        &self,
        user: UserId,
        ttl: Duration,
        now_ms: u64,
    ) -> jsonwebtoken::errors::Result<Token> {
        let secrets = self.secrets.get();
        let signing = secrets.signing_key().ok_or(ErrorKind::InvalidKeyFormat)?;
        let exp = (u128::from(now_ms) + ttl.as_millis())
            .div_ceil(1000)
            .min((LATEST_MS / 1000).into()) as u64;
        let claims = self
            .claims
            .rules
            .claims_for(&user, now_ms / 1000, exp)
            .ok_or(ErrorKind::InvalidSubject)?;
        Ok(Token {
            token: jsonwebtoken::encode(&Header::default(), &claims, signing)?,
            user,
            expires_at: exp * 1000,
        })
    }

    /// Verifies the signature and the claims. It may wait some seconds for the JWKS.
    pub async fn check(&self, token: &str, now_ms: u64) -> Result<Login, Rejection> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| MALFORMED)?;
        // RFC 7515: a token must be refused if it depends on an extension that is not understood.
        if header.crit.is_some() {
            return Err(Rejection::Invalid(
                "the token's header has `crit`, and this server supports no extension",
            ));
        }
        let scope =
            if header.alg == Algorithm::HS256 { KeyScope::ThisApp } else { KeyScope::AnyApp };
        let check_claims = |claims: &Claims| self.claims.check(claims, scope, now_ms);
        match (header.alg, &self.public) {
            (Algorithm::HS256, _) => check_claims(&self.secrets.get().verify(token)?),
            (Algorithm::RS256 | Algorithm::ES256 | Algorithm::EdDSA, Some(public)) => {
                public.check(token, &header, check_claims).await
            }
            (_, Some(_)) => Err(MALFORMED),
            (_, None) => Err(Rejection::Invalid(
                "the token must be signed with HS256, since this server has no public keys",
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_secret(letter: &str) -> Tokens {
        let rules = ClaimRules { user_claim: "sub".into(), ..ClaimRules::default() };
        Tokens::new(Secrets::new(&[letter.repeat(32)]).unwrap().into(), None, rules)
    }

    #[tokio::test]
    async fn a_token_holds_until_the_millisecond_of_its_expiry_and_only_with_its_secret() {
        let tokens = with_secret("a");
        let Token { token, user, expires_at } =
            tokens.sign("名前".parse().unwrap(), Duration::from_secs(5), 1000).unwrap();
        assert_eq!(
            tokens.check(&token, 5999).await,
            Ok(Login { user, expires_at, issued_at: Some(1000), name: None, picture: None })
        );
        assert_eq!(tokens.check(&token, 6000).await, Err(Rejection::Expired));
        assert!(matches!(with_secret("b").check(&token, 6000).await, Err(Rejection::Invalid(_))));
    }
}

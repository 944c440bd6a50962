//! Checks a token with the public keys: first those of files, then those of the JWKS.

use std::sync::Arc;

use jsonwebtoken::{Header, dangerous::insecure_decode_claims};
use prometheus_client::registry::Registry;
use tidings_reload::Live;

use crate::{
    claims::Claims,
    jwks::{Jwks, JwksSettings},
    key::PublicKey,
    login::{Login, MALFORMED, Rejection},
    signature::verify_with_any,
};

pub struct PublicKeys {
    from_files: Live<Vec<PublicKey>>,
    jwks: Option<Arc<Jwks>>,
}

impl PublicKeys {
    pub fn new(from_files: Live<Vec<PublicKey>>, jwks: Option<JwksSettings>) -> Self {
        Self { from_files, jwks: jwks.map(|settings| Arc::new(Jwks::new(settings))) }
    }

    pub(crate) fn start_fetching(&self, registry: &mut Registry) {
        if let Some(jwks) = &self.jwks {
            jwks.register(registry);
            tokio::spawn(jwks.clone().keep_fetching());
        }
    }

    pub(crate) async fn check(
        &self,
        token: &str,
        header: &Header,
        check_claims: impl Fn(&Claims) -> Result<Login, Rejection>,
    ) -> Result<Login, Rejection> {
        let verify = |keys: &[PublicKey]| verify_with_any(token, header, keys);
        if let Some(claims) = verify(&self.from_files.get())? {
            return check_claims(&claims);
        }
        // Unverified claims are used only to reject. That saves a fetch, and a client that was
        // offline during a key rotation hears "expired", which it recovers from, not "invalid".
        let precheck =
            || check_claims(&insecure_decode_claims(token).map_err(|_| MALFORMED)?).map(drop);
        let claims = match &self.jwks {
            // The future is boxed so that it does not enlarge every connection's task.
            Some(jwks) => Box::pin(jwks.find(verify, precheck)).await?,
            None => precheck().map(|()| None)?,
        };
        check_claims(&claims.ok_or(Rejection::Invalid(
            "the token was not signed with any public key that this server can use",
        ))?)
    }
}

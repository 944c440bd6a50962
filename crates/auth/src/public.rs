//! Checks a token with the public keys: first those of files, then those of the JWKS.

use std::sync::Arc;

use jsonwebtoken::{Header, dangerous::insecure_decode_claims};
use prometheus_client::registry::Registry;

use super::{
    Login, MALFORMED, PublicKey, Rejection,
    claims::Claims,
    jwks::{Jwks, JwksSource},
    key::verify_with_any,
};

pub struct PublicKeys {
    fixed: Vec<PublicKey>,
    jwks: Option<Arc<Jwks>>,
}

impl PublicKeys {
    pub fn new(fixed: Vec<PublicKey>, jwks: Option<JwksSource>) -> Self {
        Self { fixed, jwks: jwks.map(|source| Arc::new(Jwks::new(source))) }
    }

    pub(super) fn start_fetching(&self, registry: &mut Registry) {
        if let Some(jwks) = &self.jwks {
            jwks.register(registry);
            tokio::spawn(jwks.clone().keep_fetching());
        }
    }

    pub(super) async fn check(
        &self,
        token: &str,
        header: &Header,
        read: impl Fn(&Claims) -> Result<Login, Rejection>,
    ) -> Result<Login, Rejection> {
        let verify = |keys: &[PublicKey]| verify_with_any(token, header, keys);
        if let Some(claims) = verify(&self.fixed)? {
            return read(&claims);
        }
        // Unverified claims can only refuse. That saves a fetch, and tells a client that slept
        // through a rotation that its token has expired, not that it must never come back.
        let could_pass = || read(&insecure_decode_claims(token).map_err(|_| MALFORMED)?).map(drop);
        let claims = match &self.jwks {
            // Boxed, or every connection's task would have room for the wait.
            Some(jwks) => Box::pin(jwks.find(verify, could_pass)).await?,
            None => could_pass().map(|()| None)?,
        };
        read(&claims.ok_or(Rejection::Invalid(
            "the token was not signed with any public key that this server can use",
        ))?)
    }
}

//! Checks a client's token, and reads whether its user may connect.

use std::sync::Arc;

use tidings_api::SignerClock;
use tidings_auth::{Login, Rejection, Tokens};
use tidings_idgen::Clock;
use tidings_protocol::{Error, UserId};
use tidings_queries::people::user_access;
use tidings_schema::{Dataset, access::Access};
use tidings_store::Store;

pub struct Logins {
    pub tokens: Arc<Tokens>,
    pub signer_clock: Arc<SignerClock>,
    pub store: Store,
    pub dataset: Arc<Dataset>,
    pub clock: Clock,
}

impl Logins {
    pub async fn check_token(&self, token: &str) -> Result<Login, Rejection> {
        let login = self.tokens.check(token, self.clock.now_ms()).await?;
        if let Some(issued_at) = login.issued_at {
            self.signer_clock.observe(issued_at).await;
        }
        Ok(login)
    }

    pub async fn access(&self, user: &UserId) -> Result<Access, Error> {
        user_access(&self.store, &self.dataset, user).await
    }
}

//! How far the clock that signs tokens has come. It may be up to a minute ahead of this node's.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use tidings_bus::messages::node::SignerTime;

use tidings_auth::{Login, Rejection};

use crate::Gateway;

/// The latest `iat` that any gateway has seen, in milliseconds.
#[derive(Default)]
pub struct SignerClock(AtomicU64);

impl SignerClock {
    /// The time before which a revocation refuses tokens. An `iat` counts whole seconds, so it
    /// falls between two.
    pub fn next_second(&self, now_ms: u64) -> u64 {
        (now_ms.max(self.0.load(Ordering::Relaxed)) + 1).next_multiple_of(1000)
    }

    /// Returns whether that moves [`Self::next_second`].
    fn learn(&self, issued_at: u64) -> bool {
        self.0.fetch_max(issued_at, Ordering::Relaxed) / 1000 < issued_at / 1000
    }
}

pub fn start(gateway: &Arc<Gateway>) {
    let (gateway, mut events) = (gateway.clone(), gateway.bus.subscribe::<SignerTime>());
    tokio::spawn(async move {
        while let Some(time) = events.recv().await {
            gateway.signer_clock.learn(time.issued_at);
        }
    });
}

impl Gateway {
    /// Any node may be asked to revoke the token, so all hear of an `iat` that is the latest yet.
    pub(crate) async fn check_token(&self, token: &str) -> Result<Login, Rejection> {
        let login = self.settings.tokens.check(token, self.clock.now_ms()).await?;
        if let Some(issued_at) = login.issued_at
            && self.signer_clock.learn(issued_at)
        {
            // Boxed, or every connection's task would have room for it.
            Box::pin(self.bus.publish(SignerTime { issued_at })).await;
        }
        Ok(login)
    }
}

//! Estimates the clock of whoever signs tokens, which may be up to a minute ahead of this node's.
//! A revocation must cover every token that has been used, whatever its `iat`.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use tidings_bus::{Bus, messages::node::SignerTime};

pub struct SignerClock {
    bus: Bus,
    /// The latest `iat` that any gateway has seen, in milliseconds.
    latest_ms: AtomicU64,
}

impl SignerClock {
    pub fn start(bus: &Bus) -> Arc<Self> {
        let clock = Arc::new(Self { bus: bus.clone(), latest_ms: AtomicU64::new(0) });
        let (listener, mut times) = (clock.clone(), bus.subscribe::<SignerTime>());
        tokio::spawn(async move {
            while let Some(time) = times.recv().await {
                listener.advance(time.issued_at);
            }
        });
        clock
    }

    /// Records the `iat` of a valid token. A new latest one is broadcast, because any node may be
    /// asked to revoke the token.
    pub async fn observe(&self, issued_at: u64) {
        if self.advance(issued_at) {
            // Boxing keeps this rare future out of every connection's task.
            Box::pin(self.bus.publish(SignerTime { issued_at })).await;
        }
    }

    /// The cut-off for a revocation: tokens issued before it are refused. It is rounded up to a
    /// whole second, because an `iat` counts whole seconds.
    pub(crate) fn next_second(&self, now_ms: u64) -> u64 {
        (now_ms.max(self.latest_ms.load(Ordering::Relaxed)) + 1).next_multiple_of(1000)
    }

    /// Returns whether this moves [`Self::next_second`].
    fn advance(&self, issued_at: u64) -> bool {
        self.latest_ms.fetch_max(issued_at, Ordering::Relaxed) / 1000 < issued_at / 1000
    }
}

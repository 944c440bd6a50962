//! Whether a backup still needs the journals.

use std::time::Duration;

use tidings_bus::{Bus, messages::lane::KeepJournals};
use tokio::{sync::watch, time::Instant};

/// How long one request counts. A new node assumes one, since it may have missed it.
const HOLDS_FOR: Duration = Duration::from_secs(10);

pub struct Keeping(watch::Receiver<Instant>);

impl Keeping {
    pub fn start(bus: &Bus) -> Self {
        let ((asked, asked_at), mut requests) =
            (watch::channel(Instant::now()), bus.subscribe::<KeepJournals>());
        tokio::spawn(async move {
            while requests.recv().await.is_some() && asked.send(Instant::now()).is_ok() {}
        });
        Self(asked_at)
    }

    pub(crate) fn is_asked(&self) -> bool {
        self.0.borrow().elapsed() < HOLDS_FOR
    }
}

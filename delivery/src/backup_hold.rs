//! Whether a cluster's backup is under way, and will replay the journals.

use std::time::Duration;

use tidings_bus::{Bus, messages::lane::HoldJournals};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

/// How long one request counts.
const HOLDS_FOR: Duration = Duration::from_secs(5);

pub struct BackupHold(watch::Receiver<Instant>);

impl BackupHold {
    pub fn start(bus: &Bus) -> Self {
        let ((extend, until), mut requests) =
            (watch::channel(Instant::now()), bus.subscribe::<HoldJournals>());
        tokio::spawn(async move {
            while requests.recv().await.is_some() && extend.send(Instant::now() + HOLDS_FOR).is_ok()
            {
            }
        });
        Self(until)
    }

    pub(crate) fn is_asked(&self) -> bool {
        Instant::now() < *self.0.borrow()
    }

    /// Comes before noting that rows were deleted past the journal. The backup may hold those rows,
    /// so it must also hold the reason to delete them again.
    pub(crate) async fn ended(&self) {
        while self.is_asked() {
            let until = *self.0.borrow();
            sleep_until(until).await;
        }
    }
}

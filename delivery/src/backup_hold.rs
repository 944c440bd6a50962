//! While a backup runs, what it has yet to read is kept: a cluster's journals, and the bytes of files.

use std::time::Duration;

use tidings_bus::{Bus, Topic};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

/// The hold ends this long after the last request for it.
const HOLDS_FOR: Duration = Duration::from_secs(5);

pub struct BackupHold(watch::Receiver<Instant>);

impl BackupHold {
    /// `Request` is the broadcast that asks for this hold.
    pub fn start<Request: Topic>(bus: &Bus) -> Self {
        let ((extend, until), mut requests) =
            (watch::channel(Instant::now()), bus.subscribe::<Request>());
        tokio::spawn(async move {
            while requests.recv().await.is_some() && extend.send(Instant::now() + HOLDS_FOR).is_ok()
            {
            }
        });
        Self(until)
    }

    pub fn is_active(&self) -> bool {
        Instant::now() < *self.0.borrow()
    }

    /// Wait for this before marking as done a deletion that bypassed the journal. The backup may
    /// contain the deleted rows, so it must also contain the unfinished job that deletes them again.
    pub(crate) async fn ended(&self) {
        while self.is_active() {
            let until = *self.0.borrow();
            sleep_until(until).await;
        }
    }
}

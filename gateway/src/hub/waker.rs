//! Wakes the readers of a log a few at a time.
//!
//! Waking all of a large audience at once would put its socket writes ahead of everybody else's
//! work. A connection that waits for its turn loses nothing, and then writes more events at once.

use std::sync::Arc;

use tokio::{runtime::Handle, sync::mpsc, task::yield_now};

use super::outbox::Outbox;

/// About a quarter of a millisecond of socket writes.
const WAKES_PER_THREAD: usize = 8;

pub struct PacedWaker(mpsc::UnboundedSender<Vec<Arc<Outbox>>>);

impl PacedWaker {
    pub fn start() -> Self {
        let (sender, mut waiting) = mpsc::unbounded_channel::<Vec<Arc<Outbox>>>();
        let at_once = WAKES_PER_THREAD * Handle::current().metrics().num_workers();
        tokio::spawn(async move {
            while let Some(outboxes) = waiting.recv().await {
                for some in outboxes.chunks(at_once) {
                    some.iter().for_each(|outbox| outbox.wake());
                    yield_now().await;
                }
            }
        });
        Self(sender)
    }

    /// An outbox comes here only when its queue was empty, which bounds how many wait.
    pub fn wake(&self, outboxes: Vec<Arc<Outbox>>) {
        if !outboxes.is_empty() {
            // The task ends only with the runtime.
            drop(self.0.send(outboxes));
        }
    }
}

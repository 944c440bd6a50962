//! How far this node has followed the lanes' commits, and how far the lanes have committed.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use tidings_protocol::EventId;
use tidings_schema::{Checkpoint, Cursor, Dataset};
use tidings_store::{Error, Result, Store};
use tokio::{sync::Notify, time::timeout};

/// Long enough for a commit notification to arrive even if the first one was lost, or if its lane
/// is moving to another node.
const NOTIFICATION_TIMEOUT: Duration = Duration::from_secs(6);

/// The last event of each lane that this node has applied to its caches and queued for its clients.
pub struct NodePosition {
    store: Store,
    dataset: Arc<Dataset>,
    by_lane: Box<[AtomicU64]>,
    advanced: Notify,
}

impl NodePosition {
    pub fn new(store: Store, dataset: Arc<Dataset>, checkpoints: &[Checkpoint]) -> Self {
        let by_lane = checkpoints.iter().map(|one| AtomicU64::new(one.last_id.0)).collect();
        Self { store, dataset, by_lane, advanced: Notify::new() }
    }

    pub fn get(&self) -> Cursor {
        self.dataset.place(self.by_lane.iter().map(|id| EventId(id.load(Ordering::Acquire))))
    }

    pub fn advance(&self, lane: u16, last_id: EventId) {
        self.by_lane[usize::from(lane)].store(last_id.0, Ordering::Release);
        self.advanced.notify_waiters();
    }

    /// Reads how far the lanes have committed. That covers every request answered with `ok` so far.
    pub async fn committed(&self) -> Result<Cursor> {
        let checkpoints = self.store.checkpoints(&self.dataset).await?;
        Ok(self.dataset.place(checkpoints.iter().map(|checkpoint| checkpoint.last_id)))
    }

    /// Waits until this node has applied everything that was committed before the call.
    pub async fn wait_until_current(&self) -> Result<()> {
        let committed = self.committed().await?;
        let reached = timeout(NOTIFICATION_TIMEOUT, self.reach(&committed)).await;
        reached.map_err(|_| Error::Unavailable("this gateway is behind the lanes".into()))
    }

    async fn reach(&self, cursor: &Cursor) {
        loop {
            let advanced = self.advanced.notified();
            if self.get().covers(cursor) {
                return;
            }
            advanced.await;
        }
    }
}

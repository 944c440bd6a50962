//! Lets named consumers read the lanes' change logs, each from its own durable position.
//!
//! A consumer usually runs on the node that owns the lane. It reads from the store, so no commit waits for
//! it. It gets every change at least once, in order. To add one:
//!
//! 1. Describe it with an [`Interest`], and give that to the lanes.
//! 2. For each lease of a lane, open a [`Reader`] and loop until the lease ends:
//!
//! ```no_run
//! # use tidings_schema::changes::Interest;
//! # async fn count(log: &tidings_changelog::ChangeLog, lane: u16, interest: &Interest) -> tidings_store::Result<()> {
//! let (mut reader, mut total) = log.open::<u64>(lane, interest).await;
//! loop {
//!     reader.wait().await;
//!     let batch = reader.read().await?;
//!     if batch.missed > 0 {
//!         // The consumer fell off the end of the log. Rebuild from the tables here.
//!     }
//!     let count = batch.entries.len() as u64;
//!     total += count;
//!     reader.advance(count);
//!     reader.save(&total).await?;
//! }
//! # }
//! ```
//!
//! A consumer gets the changes that were committed while the lane's owner had its `Interest`. So a
//! new consumer gets no history. One that is switched on again gets what it had left unread, and
//! nothing from the time in between; [`Reader::complete_after`] lets it notice that. A restore
//! brings back the log and the positions together, and any added lanes start with empty logs.

mod metrics;
mod reader;
#[cfg(test)]
mod tests;
mod writer;

use std::{sync::Arc, time::Duration};

use prometheus_client::registry::Registry;
pub use reader::{Batch, Reader};
use serde::de::DeserializeOwned;
use tidings_bus::{Bus, messages::lane::Committed};
use tidings_idgen::Clock;
use tidings_schema::{
    Checkpoint, Dataset,
    changes::{Interest, LogEnd, Position, Progress},
    format::decode,
};
use tidings_store::{Result, Store};
use tokio::{sync::watch, time::sleep};
pub use writer::ProgressWriter;

use crate::metrics::Metrics;

const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// One node's access to the logs of all lanes.
pub struct ChangeLog {
    store: Store,
    dataset: Arc<Dataset>,
    clock: Clock,
    /// By lane.
    ends: Arc<[watch::Sender<LogEnd>]>,
    metrics: Arc<Metrics>,
}

impl ChangeLog {
    /// Follows the commits after the given checkpoints, which are by lane.
    pub fn start(
        (bus, store, dataset, clock): (&Bus, Store, Arc<Dataset>, Clock),
        checkpoints: &[Checkpoint],
        registry: &mut Registry,
    ) -> Self {
        let ends: Arc<[_]> =
            checkpoints.iter().map(|one| watch::Sender::new(one.log_end())).collect();
        let mut last_ids: Vec<_> = checkpoints.iter().map(|one| one.last_id).collect();
        let (heard_ends, mut commits) = (ends.clone(), bus.subscribe::<Committed>());
        // A lane repeats its place every second, so a lost message only delays the consumers.
        tokio::spawn(async move {
            while let Some(commit) = commits.recv().await {
                let (lane, events) = (usize::from(commit.lane), &commit.events);
                if let Some(last_id) = last_ids.get_mut(lane).filter(|id| **id < events.last_id) {
                    *last_id = events.last_id;
                    heard_ends[lane].send_replace(events.log_end());
                }
            }
        });
        Self { store, dataset, clock, ends, metrics: Metrics::register(registry) }
    }

    /// Returns a reader at the consumer's stored position, and the state that was stored with it.
    /// It waits for as long as the store is down. Call it only while holding the lane's lease.
    ///
    /// If the stored record is damaged, the consumer starts again from its first change.
    pub async fn open<S>(&self, lane: u16, interest: &Interest) -> (Reader, S)
    where
        S: DeserializeOwned + Default,
    {
        loop {
            match self.load(lane, interest).await {
                Ok((saved, position, state)) => {
                    return (self.reader(lane, interest, saved, position), state);
                }
                Err(_) => sleep(RETRY_PAUSE).await,
            }
        }
    }

    /// For a consumer that keeps its position with its own data, on any node. What it saves through
    /// the reader only shows its lag.
    pub fn open_at(&self, lane: u16, interest: &Interest, position: Position) -> Reader {
        self.reader(lane, interest, Progress { position, ..Progress::default() }, position)
    }

    fn reader(
        &self,
        lane: u16,
        interest: &Interest,
        saved: Progress,
        position: Position,
    ) -> Reader {
        let end = self.ends[usize::from(lane)].subscribe();
        let parts = (self.store.clone(), self.clock, self.metrics.clone());
        Reader::new(parts, lane, interest, end, (saved, position))
    }

    async fn load<S>(&self, lane: u16, interest: &Interest) -> Result<(Progress, Position, S)>
    where
        S: DeserializeOwned + Default,
    {
        let consumer = &interest.consumer;
        let heard = self.ends[usize::from(lane)].borrow().clone();
        let saved = self.store.progress(lane, consumer).await?.unwrap_or_default();
        let (mut position, state) =
            decode(&saved.state).map(|state| (saved.position, state)).unwrap_or_default();
        // Data that was rescued from damage can have a checkpoint that is older than the position.
        let end = self.store.checkpoint(&self.dataset, lane).await?.log_end();
        if position.count > end.count(consumer) || position.row > end.row {
            (position.count, position.row) = (position.count.min(heard.count(consumer)), 0);
        }
        Ok((saved, position, state))
    }
}

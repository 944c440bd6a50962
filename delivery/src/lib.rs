//! The lanes: the only writers of conversations, inboxes and settings. Delivery never sees a WebSocket.

mod backup_hold;
mod cache;
pub mod command;
mod conversation;
mod draft;
mod janitor;
mod lane;
mod load;
mod notices;
mod offline;
mod queue;
mod records;
mod room;
mod rules;
mod urgency;
mod writer;

use std::{sync::Arc, time::Duration};

pub use backup_hold::BackupHold;
pub use offline::{OfflineError, erase_offline};
use prometheus_client::{
    metrics::{
        counter::Counter,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use tidings_bus::{Bus, Lease};
use tidings_idgen::Clock;
use tidings_schema::{Dataset, notice::Interests};
use tidings_store::Store;

pub struct Delivery {
    pub bus: Bus,
    pub store: Store,
    pub dataset: Arc<Dataset>,
    pub clock: Clock,
    /// How long inbox rows and keys are kept.
    pub retention: Duration,
    /// How long messages are kept, if not for ever.
    pub history_retention: Option<Duration>,
    pub interests: Interests,
    pub backup_hold: BackupHold,
    pub metrics: Metrics,
}

impl Delivery {
    /// Takes the lane's requests from this call on, and commits them until the lease ends.
    pub fn serve(self: &Arc<Self>, lease: Lease) -> impl Future<Output = ()> + use<> {
        let inbox = self.bus.serve(lease.shard);
        lane::run(self.clone(), lease, inbox)
    }
}

pub struct Metrics {
    messages: Counter,
    rows: Counter,
    failures: Counter,
    commit_seconds: Histogram,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self {
            messages: Counter::default(),
            rows: Counter::default(),
            failures: Counter::default(),
            commit_seconds: Histogram::new(exponential_buckets(0.000_25, 2.0, 15)),
        };
        registry.register("messages", "Messages committed", metrics.messages.clone());
        registry.register("rows", "Rows committed", metrics.rows.clone());
        registry.register(
            "lane_failures",
            "Times that a lane had to recover",
            metrics.failures.clone(),
        );
        registry.register(
            "commit_seconds",
            "Time to make a commit durable",
            metrics.commit_seconds.clone(),
        );
        metrics
    }
}

#[cfg(test)]
mod tests;

//! What all shards of a node share.

use std::sync::Arc;

use tidings_bus::Bus;
use tidings_changelog::ChangeLog;
use tidings_idgen::Clock;
use tidings_schema::Dataset;
use tidings_store::Store;
use tokio::sync::Semaphore;

use crate::{Settings, metrics::Metrics, placement};

pub struct Context {
    pub bus: Bus,
    pub store: Store,
    pub dataset: Arc<Dataset>,
    pub clock: Clock,
    pub log: Arc<ChangeLog>,
    pub settings: Settings,
    pub metrics: Metrics,
    /// One shard at a time reads old history.
    pub build_turns: Arc<Semaphore>,
    /// A write takes tens of MiB, and all shards fall due together, so only a few write at a time.
    pub write_turns: Arc<Semaphore>,
}

impl Context {
    pub fn answers_for(&self, lane: u16) -> bool {
        placement::server(&self.bus.roster(), lane).is_some_and(|it| it.id == self.bus.node_id())
    }
}

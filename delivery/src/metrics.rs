//! What the lanes count and time.

use prometheus_client::{
    metrics::{
        counter::Counter,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

pub struct Metrics {
    pub(crate) messages: Counter,
    pub(crate) rows: Counter,
    pub(crate) failures: Counter,
    pub(crate) list_snapshots: Counter,
    pub(crate) commit_seconds: Histogram,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self {
            messages: Counter::default(),
            rows: Counter::default(),
            failures: Counter::default(),
            list_snapshots: Counter::default(),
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
        registry.register(
            "list_snapshots",
            "Times that a snapshot of a user's lists was made or brought up to date",
            metrics.list_snapshots.clone(),
        );
        metrics
    }
}

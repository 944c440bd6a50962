//! The metrics of push notifications.

use std::sync::Arc;

use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use tidings_protocol::push::PushResult;

const OUTCOMES: [(PushResult, &str); 4] = [
    (PushResult::Sent, "sent"),
    (PushResult::Failed, "failed"),
    (PushResult::Refused, "refused"),
    (PushResult::Gone, "gone"),
];

#[derive(Default)]
pub struct Metrics {
    calls: Family<[(&'static str, Arc<str>); 2], Counter>,
    pub backlog: Gauge,
    pub dropped: Counter,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let help = "Calls to push services, by service and outcome";
        registry.register("push", help, metrics.calls.clone());
        let help = "Push notifications that may be owed in this node's lanes";
        registry.register("push_backlog", help, metrics.backlog.clone());
        let help = "Push notifications given up as too old";
        registry.register("push_dropped", help, metrics.dropped.clone());
        metrics
    }

    /// A service gets all its series at once, so that an alert can compare them.
    pub fn count(&self, service: &Arc<str>, result: PushResult) {
        for (one, outcome) in OUTCOMES {
            let labels = [("service", service.clone()), ("outcome", outcome.into())];
            self.calls.get_or_create(&labels).inc_by(u64::from(one == result));
        }
    }
}

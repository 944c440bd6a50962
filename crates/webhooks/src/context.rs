//! The settings, store and metrics that all of a node's senders share.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use prometheus_client::{
    metrics::{counter::Counter, gauge::Gauge},
    registry::Registry,
};
use tidings_http_client::Endpoint;
use tidings_idgen::Clock;
use tidings_schema::{Dataset, changes::Interest, webhook_job::WebhookConsumer};
use tidings_store::Store;

use crate::jobs;

/// Longer than a gateway keeps an acknowledgement before it stores it.
const ACKS_STORED: Duration = Duration::from_secs(1);

pub struct Settings {
    pub endpoint: Endpoint,
    /// The types of webhook to send.
    pub types: BTreeSet<&'static str>,
    /// How long a recipient has to acknowledge a message.
    pub undelivered_after: Duration,
    /// How long a webhook is tried.
    pub retention: Duration,
    /// The most events that wait, over all lanes.
    pub backlog: u64,
}

impl Settings {
    /// What the webhooks need from the change log.
    pub fn interests(&self) -> [Interest; 2] {
        WebhookConsumer::ALL.map(|consumer| self.interest(consumer))
    }

    pub(crate) fn interest(&self, consumer: WebhookConsumer) -> Interest {
        let kinds = self.types.iter().flat_map(|r#type| jobs::kinds(consumer, r#type));
        let delay = match consumer {
            WebhookConsumer::Events => Duration::ZERO,
            WebhookConsumer::Undelivered => self.undelivered_after + ACKS_STORED,
        };
        Interest {
            consumer: consumer.name(),
            kinds: kinds.copied().collect(),
            delay,
            keep: delay + self.retention,
        }
    }
}

pub struct Context {
    pub store: Store,
    pub dataset: Arc<Dataset>,
    pub clock: Clock,
    pub settings: Settings,
    pub metrics: Metrics,
}

#[derive(Default)]
pub struct Metrics {
    pub sent: Counter,
    pub failures: Counter,
    pub dropped: Counter,
    pub backlog: Gauge,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let registry = registry.sub_registry_with_prefix("webhook");
        registry.register("sent", "Webhooks that the endpoint has taken", metrics.sent.clone());
        registry.register(
            "failures",
            "Attempts at a webhook that failed",
            metrics.failures.clone(),
        );
        registry.register(
            "dropped",
            "Webhooks given up, as too old or too many",
            metrics.dropped.clone(),
        );
        registry.register(
            "backlog",
            "Webhooks that wait in this node's lanes",
            metrics.backlog.clone(),
        );
        metrics
    }
}

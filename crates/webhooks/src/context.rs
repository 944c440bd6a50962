//! The settings, store and metrics that all of a node's senders share.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use prometheus_client::{
    metrics::{counter::Counter, gauge::Gauge},
    registry::Registry,
};
use tidings_http_client::Endpoint;
use tidings_idgen::Clock;
use tidings_schema::{
    Dataset,
    changes::{ChangeKind, Interest},
    webhook_job::{Reminder, events_consumer},
};
use tidings_store::Store;

use crate::{call::Outcome, jobs};

/// Concurrent first attempts of each consumer, over all lanes. Retries get half as many on top.
const CALLS: usize = 64;
const FEWEST_CALLS_PER_LANE: usize = 4;
pub const LONGEST_PROBE_PAUSE: Duration = Duration::from_secs(30);
/// Longer than a gateway keeps an acknowledgement before it stores it.
const ACKS_STORED: Duration = Duration::from_secs(1);

pub struct Settings {
    pub endpoint: Endpoint,
    /// The types of webhook to send.
    pub types: BTreeSet<&'static str>,
    /// How long a recipient has to acknowledge a message.
    pub undelivered_after: Duration,
    /// How long a recipient has to read a message.
    pub unread_after: Duration,
    /// How long a webhook is tried.
    pub retention: Duration,
    /// The most events that wait, over all lanes.
    pub backlog: u64,
}

impl Settings {
    /// What the webhooks need from the change log.
    pub fn interests(&self) -> impl Iterator<Item = Interest> {
        let reminders = Reminder::ALL.into_iter().filter_map(|kind| self.reminder_interest(kind));
        [self.events_interest()].into_iter().chain(reminders)
    }

    pub(crate) fn events_interest(&self) -> Interest {
        Interest {
            consumer: events_consumer(),
            kinds: self.types.iter().flat_map(|r#type| jobs::kinds(r#type)).copied().collect(),
            delay: Duration::ZERO,
            keep: self.retention,
            needs_details: true,
        }
    }

    /// `None` if this type of webhook is not sent.
    fn reminder_interest(&self, kind: Reminder) -> Option<Interest> {
        let spare = if kind == Reminder::Undelivered { ACKS_STORED } else { Duration::ZERO };
        let delay = self.after(kind) + spare;
        self.types.contains(kind.r#type()).then(|| Interest {
            consumer: kind.consumer(),
            kinds: [ChangeKind::MessageToInboxes].into_iter().collect(),
            delay,
            keep: delay + self.retention,
            needs_details: false,
        })
    }

    pub(crate) fn after(&self, kind: Reminder) -> Duration {
        match kind {
            Reminder::Undelivered => self.undelivered_after,
            Reminder::Unread => self.unread_after,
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

impl Context {
    pub fn calls_per_lane(&self) -> usize {
        (CALLS / usize::from(self.dataset.lanes.count())).max(FEWEST_CALLS_PER_LANE)
    }

    /// `None` if this type of webhook is not sent.
    pub fn notifier_settings(&self, kind: Reminder) -> Option<tidings_notifier::Settings> {
        let interest = self.settings.reminder_interest(kind)?;
        Some(tidings_notifier::Settings {
            store: self.store.clone(),
            clock: self.clock,
            lifetime: interest.keep,
            interest,
            what: "webhooks",
            collapses: false,
            calls: self.calls_per_lane(),
            longest_probe_pause: LONGEST_PROBE_PAUSE,
            backlog: self.metrics.backlog.clone(),
            dropped: self.metrics.dropped.clone(),
        })
    }
}

#[derive(Default)]
pub struct Metrics {
    sent: Counter,
    failures: Counter,
    pub dropped: Counter,
    pub backlog: Gauge,
}

impl Metrics {
    pub fn count(&self, outcome: &Outcome) {
        match outcome {
            Outcome::Skipped => {}
            Outcome::Sent => _ = self.sent.inc(),
            Outcome::Refused(_) | Outcome::Down(_) => _ = self.failures.inc(),
        }
    }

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

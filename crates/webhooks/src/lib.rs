//! Webhooks. A lane queues a notice in the commit that is its cause, and never waits for it to be
//! sent: that is done here, by the lane's owner, from the store.

mod breaker;
mod call;
mod owed;
mod sender;
mod window;

use std::{sync::Arc, time::Duration};

use prometheus_client::{
    metrics::{counter::Counter, gauge::Gauge},
    registry::Registry,
};
use tidings_bus::{Bus, Lease, messages::lane::Committed};
use tidings_http_client::Endpoint;
use tidings_idgen::Clock;
use tidings_schema::{
    Checkpoint, Dataset,
    notice::{Queue, Tails},
};
use tidings_store::Store;
use tokio::sync::watch;

use crate::sender::Sender;

pub struct Settings {
    pub endpoint: Endpoint,
    /// How long a recipient has to acknowledge a message.
    pub undelivered_after: Duration,
    /// How long a webhook is tried.
    pub retention: Duration,
    /// The most events that wait, over all lanes.
    pub backlog: u64,
}

pub struct Webhooks {
    store: Store,
    dataset: Arc<Dataset>,
    clock: Clock,
    settings: Settings,
    /// By lane.
    tails: Vec<watch::Sender<Tails>>,
    metrics: Metrics,
}

impl Webhooks {
    /// The checkpoints are by lane.
    pub fn start(
        (bus, store, dataset, clock): (&Bus, Store, Arc<Dataset>, Clock),
        settings: Settings,
        checkpoints: &[Checkpoint],
        registry: &mut Registry,
    ) -> Arc<Self> {
        let tails =
            checkpoints.iter().map(|checkpoint| watch::Sender::new(checkpoint.notices)).collect();
        let metrics = Metrics::register(registry);
        let webhooks = Arc::new(Self { store, dataset, clock, settings, tails, metrics });
        // A lane repeats its place every second, so a lost message only delays.
        let (listener, mut commits) = (webhooks.clone(), bus.subscribe::<Committed>());
        tokio::spawn(async move {
            while let Some(commit) = commits.recv().await {
                listener.hear(commit.lane, commit.events.notices);
            }
        });
        webhooks
    }

    fn hear(&self, lane: u16, heard: Tails) {
        let Some(tails) = self.tails.get(usize::from(lane)) else { return };
        tails.send_if_modified(|known| {
            let latest = [known[0].max(heard[0]), known[1].max(heard[1])];
            std::mem::replace(known, latest) != latest
        });
    }

    /// Sends the lane's webhooks until the lease ends.
    pub fn serve(self: &Arc<Self>, lease: Lease) -> impl Future<Output = ()> + use<> {
        let webhooks = self.clone();
        async move {
            let [events, checks] =
                Queue::ALL.map(|queue| Sender::run(webhooks.clone(), &lease, queue));
            tokio::join!(events, checks);
        }
    }
}

#[derive(Default)]
struct Metrics {
    sent: Counter,
    failures: Counter,
    dropped: Counter,
    backlog: Gauge,
}

impl Metrics {
    fn register(registry: &mut Registry) -> Self {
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

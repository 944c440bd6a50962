//! Webhooks, sent by two consumers of each lane's change log. No commit waits for them.

mod breaker;
mod call;
mod context;
mod jobs;
mod sender;
mod undelivered;
mod window;

use std::sync::Arc;

pub use context::Settings;
use prometheus_client::registry::Registry;
use tidings_bus::Lease;
use tidings_changelog::ChangeLog;
use tidings_idgen::Clock;
use tidings_schema::{Dataset, webhook_job::WebhookConsumer};
use tidings_store::Store;

use crate::{
    context::{Context, Metrics},
    sender::Sender,
};

pub struct Webhooks {
    log: Arc<ChangeLog>,
    context: Arc<Context>,
}

impl Webhooks {
    /// The lanes must be given [`Settings::interests`].
    pub fn new(
        log: Arc<ChangeLog>,
        (store, dataset, clock): (Store, Arc<Dataset>, Clock),
        settings: Settings,
        registry: &mut Registry,
    ) -> Self {
        let metrics = Metrics::register(registry);
        Self { log, context: Arc::new(Context { store, dataset, clock, settings, metrics }) }
    }

    /// Sends the lane's webhooks until the lease ends.
    pub fn serve(&self, lease: Lease) -> impl Future<Output = ()> + use<> {
        let (log, context) = (self.log.clone(), self.context.clone());
        async move {
            let [events, undelivered] = WebhookConsumer::ALL
                .map(|consumer| Sender::run(&log, context.clone(), &lease, consumer));
            tokio::join!(events, undelivered);
        }
    }
}

//! Webhooks, sent by three consumers of each lane's change log. No commit waits for them.

mod call;
mod context;
mod jobs;
mod reminders;
mod sender;
mod window;

use std::sync::Arc;

pub use context::Settings;
use futures_util::future::OptionFuture;
use prometheus_client::registry::Registry;
use tidings_bus::Lease;
use tidings_changelog::ChangeLog;
use tidings_idgen::Clock;
use tidings_schema::{Dataset, webhook_job::Reminder};
use tidings_store::Store;

use crate::{
    context::{Context, Metrics},
    reminders::Reminders,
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
            let [undelivered, unread] = Reminder::ALL.map(|kind| {
                let reminders = Reminders { context: context.clone(), kind };
                let run = context
                    .notifier_settings(kind)
                    .map(|settings| tidings_notifier::run(&log, &lease, settings, reminders));
                OptionFuture::from(run)
            });
            tokio::join!(Sender::run(&log, context.clone(), &lease), undelivered, unread);
        }
    }
}

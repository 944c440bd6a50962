//! What all of a node's lanes and requests share: the services, the key, and one call.

use std::{sync::Arc, time::Duration};

use prometheus_client::registry::Registry;
use tidings_bus::Bus;
use tidings_delivery::{
    command::{Actor, LaneClient},
    features::push::{UnregisterDevices, Which},
};
use tidings_protocol::{
    EventId, UserId,
    push::{Notification, PushResult},
};
use tidings_push_services::{Outcome, Services, Vapid};
use tidings_queries::Queries;
use tidings_schema::{
    format::Unreadable,
    notification_queue::Priority,
    push::{Device, LastOutcome},
    tables,
};
use tidings_store::Result;
use tokio::sync::{OnceCell, Semaphore};

use crate::{metrics::Metrics, restraint::Restraint};

/// How many jobs of one priority read the store at a time, so that they do not crowd out the lanes.
const CONCURRENT_READERS: usize = 64;

pub struct Settings {
    pub services: Services,
    /// How long a user who is connected has to read a message.
    pub after: Duration,
    /// How long a notification is tried, and how long a service keeps it for a device that is off.
    pub retention: Duration,
    /// If false, no notification has a sender, title or text.
    pub has_previews: bool,
}

/// What a [`Push`] is built from.
pub struct Parts {
    pub bus: Bus,
    pub lanes: LaneClient,
    pub queries: Arc<Queries>,
}

pub struct Push {
    pub(crate) bus: Bus,
    pub(crate) lanes: LaneClient,
    pub(crate) queries: Arc<Queries>,
    pub(crate) settings: Settings,
    pub(crate) metrics: Metrics,
    /// By priority.
    pub(crate) readers: [Semaphore; 4],
    pub(crate) restraint: Restraint,
    vapid: OnceCell<Vapid>,
}

impl Push {
    pub fn new(
        Parts { bus, lanes, queries }: Parts,
        settings: Settings,
        registry: &mut Registry,
    ) -> Self {
        let readers = std::array::from_fn(|_| Semaphore::new(CONCURRENT_READERS));
        let metrics = Metrics::register(registry);
        Self {
            bus,
            lanes,
            queries,
            settings,
            metrics,
            readers,
            restraint: Restraint::new(),
            vapid: OnceCell::new(),
        }
    }

    pub(crate) fn now_ms(&self) -> u64 {
        self.queries.clock.now_ms()
    }

    /// `None` until a client has first asked about push. The key never changes after that.
    pub(crate) async fn vapid(&self) -> Result<Option<&Vapid>> {
        let (store, slot) = (&self.queries.store, tables::web_push_key);
        if !self.vapid.initialized()
            && let Some(key) = store.get(slot()).await?
        {
            let damaged = |_| store.unreadable(&slot().key.partition, Unreadable::Damaged);
            drop(self.vapid.set(Vapid::new(&key).map_err(damaged)?));
        }
        Ok(self.vapid.get())
    }

    /// Makes one call, and drops the device if its token is dead. `message` is what the call is about.
    pub(crate) async fn send(
        &self,
        (user, device): (&UserId, &Device),
        (notification, message): (&Notification, Option<EventId>),
        priority: Priority,
    ) -> Result<(Outcome, LastOutcome)> {
        let (Settings { services, retention, .. }, now_ms) = (&self.settings, self.now_ms());
        let missing = || self.queries.store.missing(&tables::web_push_key().key.partition);
        let (address, vapid) = (&device.address, self.vapid().await?.ok_or_else(missing)?);
        let push = tidings_push_services::Push {
            address,
            notification,
            vapid,
            ttl: *retention,
            priority,
            now_ms,
        };
        let outcome = services.send(push).await;
        let (result, reason) = match &outcome {
            Outcome::Sent => (PushResult::Sent, None),
            Outcome::Gone { reason, since_ms } => {
                self.drop_device(user, device, since_ms.unwrap_or(device.registered_at)).await;
                (PushResult::Gone, Some(reason.clone()))
            }
            Outcome::Refused { reason } => (PushResult::Refused, Some(reason.clone())),
            Outcome::Throttled { reason, .. } | Outcome::Down { reason, .. } => {
                (PushResult::Failed, Some(reason.clone()))
            }
        };
        self.metrics.count(&self.service_of(device), result);
        Ok((outcome, LastOutcome { at: self.now_ms(), result, message, reason }))
    }

    /// Devices that the settings no longer cover share one name. Their calls are refused unmade.
    pub(crate) fn service_of(&self, device: &Device) -> Arc<str> {
        self.settings.services.service_of(&device.address).unwrap_or_else(|_| "unconfigured".into())
    }

    /// A failure is ignored, because the device's next notification ends here again.
    pub(crate) async fn drop_device(&self, user: &UserId, device: &Device, since_ms: u64) {
        let which = Which::Dead { id: device.id, since_ms };
        let command = UnregisterDevices { user: user.clone(), which };
        drop(self.lanes.commit_one(&Actor::SYSTEM, command).await);
    }
}

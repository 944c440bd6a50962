//! Presence: who is online, away or offline. Users are divided into shards, and each shard's owner
//! keeps their state in memory. A new owner rebuilds it from the gateways' reports.

mod announce;
mod shard;
mod storage;
mod user;

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::future::{BoxFuture, Fuse, FusedFuture, FutureExt};
use parking_lot::Mutex;
use tidings_bus::{
    Bus, Follower, Lease, RequestQueue,
    messages::presence::{Report, ReportNow},
};
use tidings_delivery::command::LaneClient;
use tidings_idgen::Clock;
use tidings_protocol::UserId;
use tidings_schema::{Lanes, StateUpdate};
use tidings_store::Store;
use tokio::{sync::Notify, time::Instant};

use crate::{
    announce::Announcer,
    shard::{Now, Shard},
    storage::BatchResult,
};

const TICK_INTERVAL: Duration = Duration::from_millis(100);
/// How long a shard that is given up may take to store its last-seen times.
const FINAL_WRITE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Presence {
    bus: Bus,
    store: Store,
    lanes: Lanes,
    clock: Clock,
    settings: Settings,
    owned: Mutex<HashMap<u16, Arc<OwnedShard>>>,
}

#[derive(Clone, Copy)]
pub struct Settings {
    /// How long a user still shows as present after a connection closes.
    pub grace: Duration,
    /// Whether changes become webhooks.
    pub announces: bool,
}

struct OwnedShard {
    shard: Mutex<Shard>,
    /// Wakes the shard's loop when there are privacy settings to reload.
    wake: Notify,
}

impl Presence {
    pub fn start(
        bus: Bus,
        store: Store,
        lanes: Lanes,
        clock: Clock,
        settings: Settings,
        follower: Follower,
    ) -> Arc<Self> {
        let presence =
            Arc::new(Self { bus, store, lanes, clock, settings, owned: Mutex::default() });
        tokio::spawn(presence.clone().follow_privacy(follower));
        presence
    }

    /// Serves the shard until the lease ends. Reports are queued from this call on, even before the
    /// future is polled.
    pub fn serve(self: &Arc<Self>, lease: Lease) -> impl Future<Output = ()> + use<> {
        let (presence, requests) = (self.clone(), self.bus.serve(lease.shard));
        let owned = Arc::new(OwnedShard {
            shard: Mutex::new(
                Shard::new(self.bus.node_id(), self.settings.grace, self.now())
                    .with_announcements(self.settings.announces),
            ),
            wake: Notify::new(),
        });
        self.owned.lock().insert(lease.shard, owned.clone());
        let lanes = LaneClient::new(&self.bus, self.lanes);
        let announcer = Announcer { lanes, store: self.store.clone(), clock: self.clock };
        async move {
            tokio::select! {
                () = presence.run(&lease, requests, &owned) => {}
                () = announcer.run(&lease, &owned.shard), if presence.settings.announces => {}
            }
            presence.owned.lock().remove(&lease.shard);
            let last = owned.shard.lock().final_batch();
            drop(
                tokio::time::timeout(
                    FINAL_WRITE_TIMEOUT,
                    storage::execute(&presence.store, presence.clock, last),
                )
                .await,
            );
        }
    }

    async fn run(&self, lease: &Lease, mut requests: RequestQueue<Report>, owned: &OwnedShard) {
        self.bus.publish(ReportNow { shard: lease.shard, gateway: None }).await;
        let mut tick = tokio::time::interval(TICK_INTERVAL);
        tick.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        // Store I/O runs alongside the loop, so that a slow database does not delay reports and make
        // gateways look dead.
        let mut in_flight: Fuse<BoxFuture<BatchResult>> = Fuse::terminated();
        loop {
            tokio::select! {
                Some((report, responder)) = requests.next() => if lease.is_held() {
                    responder.reply(owned.shard.lock().report(report, self.now()));
                },
                result = &mut in_flight => owned.shard.lock().finish_batch(result),
                _ = tick.tick() => owned.shard.lock().tick(self.now()),
                () = owned.wake.notified() => {}
                () = lease.ended() => break,
            }
            if in_flight.is_terminated()
                && let Some(batch) = owned.shard.lock().next_batch()
            {
                in_flight = storage::execute(&self.store, self.clock, batch).boxed().fuse();
            }
            let gateways = owned.shard.lock().take_report_requests();
            for gateway in gateways {
                self.bus.publish(ReportNow { shard: lease.shard, gateway: Some(gateway) }).await;
            }
        }
        drop(requests);
        if !in_flight.is_terminated() {
            drop(tokio::time::timeout(FINAL_WRITE_TIMEOUT, in_flight).await);
        }
    }

    async fn follow_privacy(self: Arc<Self>, mut follower: Follower) {
        while let Some(notification) = follower.next().await {
            let reload = |owned: &Arc<OwnedShard>, user: Option<&UserId>| {
                owned.shard.lock().reload_privacy(user);
                owned.wake.notify_one();
            };
            if notification.after_gap {
                self.owned.lock().values().for_each(|owned| reload(owned, None));
            }
            for update in &notification.events.updates {
                if let StateUpdate::Privacy(user) | StateUpdate::Forgotten(user) = update
                    && let Some(owned) = self.owned.lock().get(&self.lanes.of_user(user))
                {
                    if let StateUpdate::Forgotten(_) = update {
                        owned.shard.lock().forget_last_seen(user);
                    }
                    reload(owned, Some(user));
                }
            }
        }
    }

    fn now(&self) -> Now {
        Now { instant: Instant::now(), unix_ms: self.clock.now_ms() }
    }
}

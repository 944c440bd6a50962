//! Presence: soft state, rebuilt at any time from what the gateways report.

mod announce;
mod shard;
mod storage;
mod user;

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::future::{BoxFuture, Fuse, FusedFuture, FutureExt};
use parking_lot::Mutex;
use tidings_bus::{
    Bus, Follower, Inbox, Lease,
    messages::presence::{Report, ReportNow},
};
use tidings_idgen::Clock;
use tidings_protocol::UserId;
use tidings_schema::{Lanes, StateUpdate};
use tidings_store::Store;
use tokio::{sync::Notify, time::Instant};

use crate::{
    shard::{Now, Shard},
    storage::Done,
};

const TICK: Duration = Duration::from_millis(100);
/// For storing last-seen times when a shard is given up.
const LAST_WRITE: Duration = Duration::from_secs(1);

pub struct Presence {
    bus: Bus,
    store: Store,
    lanes: Lanes,
    clock: Clock,
    settings: Settings,
    owned: Mutex<HashMap<u16, Arc<Owned>>>,
}

#[derive(Clone, Copy)]
pub struct Settings {
    /// How long a closed connection still counts.
    pub grace: Duration,
    /// Whether changes become webhooks.
    pub announces: bool,
}

struct Owned {
    shard: Mutex<Shard>,
    disturbed: Notify,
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

    /// Takes the shard's reports from this call on, until the lease ends.
    pub fn serve(self: &Arc<Self>, lease: Lease) -> impl Future<Output = ()> + use<> {
        let (presence, inbox) = (self.clone(), self.bus.serve(lease.shard));
        let owned = Arc::new(Owned {
            shard: Mutex::new(
                Shard::new(self.bus.node_id(), self.settings.grace, self.now())
                    .announcing(self.settings.announces),
            ),
            disturbed: Notify::new(),
        });
        self.owned.lock().insert(lease.shard, owned.clone());
        async move {
            tokio::select! {
                () = presence.run(&lease, inbox, &owned) => {}
                () = presence.keep_announcing(&lease, &owned.shard), if presence.settings.announces => {}
            }
            presence.owned.lock().remove(&lease.shard);
            let last = owned.shard.lock().last_work();
            drop(
                tokio::time::timeout(
                    LAST_WRITE,
                    storage::perform(&presence.store, presence.clock, last),
                )
                .await,
            );
        }
    }

    async fn run(&self, lease: &Lease, mut inbox: Inbox<Report>, owned: &Owned) {
        self.bus.publish(ReportNow { shard: lease.shard, gateway: None }).await;
        let mut tick = tokio::time::interval(TICK);
        tick.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        // The store is used beside the loop, so that a slow database makes no gateway look silent.
        let mut working: Fuse<BoxFuture<Done>> = Fuse::terminated();
        loop {
            tokio::select! {
                Some((report, responder)) = inbox.next() => if lease.is_held() {
                    responder.reply(owned.shard.lock().report(report, self.now()));
                },
                done = &mut working => owned.shard.lock().finish(done),
                _ = tick.tick() => owned.shard.lock().tick(self.now()),
                () = owned.disturbed.notified() => {}
                () = lease.ended() => break,
            }
            if working.is_terminated()
                && let Some(work) = owned.shard.lock().next_work()
            {
                working = storage::perform(&self.store, self.clock, work).boxed().fuse();
            }
            let pokes = owned.shard.lock().take_pokes();
            for gateway in pokes {
                self.bus.publish(ReportNow { shard: lease.shard, gateway: Some(gateway) }).await;
            }
        }
        drop(inbox);
        if !working.is_terminated() {
            drop(tokio::time::timeout(LAST_WRITE, working).await);
        }
    }

    async fn follow_privacy(self: Arc<Self>, mut follower: Follower) {
        while let Some(step) = follower.next().await {
            let disturb = |owned: &Arc<Owned>, user: Option<&UserId>| {
                owned.shard.lock().forget_privacy(user);
                owned.disturbed.notify_one();
            };
            if step.after_gap {
                self.owned.lock().values().for_each(|owned| disturb(owned, None));
            }
            for change in &step.events.updates {
                if let StateUpdate::Privacy(user) | StateUpdate::Forgotten(user) = change
                    && let Some(owned) = self.owned.lock().get(&self.lanes.of_user(user))
                {
                    if let StateUpdate::Forgotten(_) = change {
                        owned.shard.lock().forget(user);
                    }
                    disturb(owned, Some(user));
                }
            }
        }
    }

    fn now(&self) -> Now {
        Now { instant: Instant::now(), unix_ms: self.clock.now_ms() }
    }
}

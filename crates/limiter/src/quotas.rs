//! This process's copy of the quotas, kept current by the commits.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use parking_lot::RwLock;
use tidings_bus::Follower;
use tidings_idgen::Clock;
use tidings_protocol::{Action, Quota, UserId, limits::QUOTA_OVERRIDES};
use tidings_schema::{
    StateUpdate,
    quotas::{QuotaScope, QuotaTable},
    row::Range,
    tables,
};
use tidings_store::{Store, UnlessUnreadable};
use tokio::sync::Notify;

use crate::SWEEP;

const RETRY: Duration = Duration::from_secs(1);

pub struct Quotas {
    pub(crate) quota_table: RwLock<QuotaTable>,
    pub(crate) changed: Notify,
    clock: Clock,
}

impl Quotas {
    pub(crate) fn new(settings: BTreeMap<Action, Quota>, clock: Clock) -> Arc<Self> {
        Arc::new(Self {
            quota_table: RwLock::new(QuotaTable::new(settings)),
            changed: Notify::new(),
            clock,
        })
    }

    /// The follower must date from before this call.
    pub async fn load(
        settings: BTreeMap<Action, Quota>,
        store: Store,
        clock: Clock,
        follower: Follower,
    ) -> tidings_store::Result<Arc<Self>> {
        let quotas = Self::new(settings, clock);
        quotas.reload(&store).await?;
        let kept = quotas.clone();
        tokio::spawn(
            async move { tokio::join!(kept.follow(&store, follower), kept.keep_sweeping()) },
        );
        Ok(quotas)
    }

    pub(crate) fn of(&self, user: &UserId, action: Action) -> Quota {
        self.timed(user, action).0
    }

    /// Also for how long it still applies, if it has an end.
    pub(crate) fn timed(&self, user: &UserId, action: Action) -> (Quota, Option<Duration>) {
        let now_ms = self.clock.now_ms();
        let applied =
            self.quota_table.read().applied(&QuotaScope::User(user.clone()), action, now_ms);
        let left = |until: u64| Duration::from_millis(until.saturating_sub(now_ms));
        (applied.quota, applied.until.map(left))
    }

    async fn reload(&self, store: &Store) -> tidings_store::Result<()> {
        let mut plans = HashMap::new();
        for shard in 0..tables::QUOTA_SHARDS {
            // `health` names a damaged partition. Its users get the default, and the server starts.
            let stored = store.scan(tables::plans(shard), Range::whole(QUOTA_OVERRIDES)).await;
            let stored = stored.unless_unreadable()?.unwrap_or_default();
            plans.extend(
                stored.into_iter().map(|(name, plan)| (tables::scope_at(shard, name), plan)),
            );
        }
        self.quota_table.write().replace_plans(plans);
        self.changed.notify_waiters();
        Ok(())
    }

    /// Changes carry absolute values, so ones that a reload has already seen do no harm.
    async fn follow(&self, store: &Store, mut follower: Follower) {
        while let Some(step) = follower.next().await {
            while step.after_gap
                && let Err(cause) = self.reload(store).await
            {
                tracing::warn!("cannot reload the quotas: {cause}");
                tokio::time::sleep(RETRY).await;
            }
            for change in &step.events.updates {
                if let StateUpdate::QuotaPlan(holder, plan) = change {
                    self.quota_table.write().put(holder, plan);
                    self.changed.notify_waiters();
                }
            }
        }
    }

    async fn keep_sweeping(&self) {
        loop {
            tokio::time::sleep(SWEEP).await;
            self.quota_table.write().forget_expired(self.clock.now_ms());
        }
    }
}

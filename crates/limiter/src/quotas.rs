//! This process's copy of the quotas, kept current by following the commits.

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

/// How often expired quotas are dropped from memory.
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
const RETRY_DELAY: Duration = Duration::from_secs(1);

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

    /// Create `follower` before this call, so that no change is missed while the quotas load.
    pub async fn load(
        settings: BTreeMap<Action, Quota>,
        store: Store,
        clock: Clock,
        follower: Follower,
    ) -> tidings_store::Result<Arc<Self>> {
        let quotas = Self::new(settings, clock);
        quotas.reload(&store).await?;
        let shared = quotas.clone();
        tokio::spawn(async move {
            tokio::join!(shared.follow(&store, follower), shared.keep_sweeping())
        });
        Ok(quotas)
    }

    pub(crate) fn of(&self, user: &UserId, action: Action) -> Quota {
        self.with_expiry(user, action).0
    }

    /// The quota, and the time until it expires, if it does.
    pub(crate) fn with_expiry(&self, user: &UserId, action: Action) -> (Quota, Option<Duration>) {
        let now_ms = self.clock.now_ms();
        let applied =
            self.quota_table.read().applied(&QuotaScope::User(user.clone()), action, now_ms);
        let left = |until: u64| Duration::from_millis(until.saturating_sub(now_ms));
        (applied.quota, applied.until.map(left))
    }

    async fn reload(&self, store: &Store) -> tidings_store::Result<()> {
        let mut plans = HashMap::new();
        for shard in 0..tables::QUOTA_SHARDS {
            // A damaged partition must not stop the start. Its users get the default quotas, and
            // `tidings health` reports it.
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

    /// Each update carries the whole plan, so applying one that a reload already saw is harmless.
    async fn follow(&self, store: &Store, mut follower: Follower) {
        while let Some(notification) = follower.next().await {
            while notification.after_gap
                && let Err(cause) = self.reload(store).await
            {
                tracing::warn!("cannot reload the quotas: {cause}");
                tokio::time::sleep(RETRY_DELAY).await;
            }
            for update in &notification.events.updates {
                if let StateUpdate::QuotaPlan(scope, plan) = update {
                    self.quota_table.write().put(scope, plan);
                    self.changed.notify_waiters();
                }
            }
        }
    }

    async fn keep_sweeping(&self) {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            self.quota_table.write().forget_expired(self.clock.now_ms());
        }
    }
}

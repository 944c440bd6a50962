//! The gateway's side of the limiter: it asks the owner of the user's shard for tokens.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use parking_lot::{Mutex, RwLockReadGuard};
use tidings_bus::{
    Bus, Role,
    messages::limiter::{FloodGuard, Grant, Limiter, Take},
};
use tidings_protocol::{Action, Quota, UserId};
use tidings_schema::{
    Lanes,
    quotas::{QuotaChange, QuotaScope, QuotaTable},
};

use crate::{
    bucket::{Buckets, FloodBucket, SWEEP_INTERVAL},
    quotas::Quotas,
};

const CALL_TIMEOUT: Duration = Duration::from_secs(1);
/// After a call times out, that shard is not called again for this long.
const BACKOFF: Duration = Duration::from_secs(1);

pub struct LimiterClient {
    bus: Bus,
    lanes: Lanes,
    quotas: Arc<Quotas>,
    local: Mutex<LocalState>,
}

struct LocalState {
    /// Cached refusals, with their end and quota, so that a flood causes no traffic on the bus.
    refusals: HashMap<(UserId, Action), (Instant, Quota)>,
    /// The shards whose owner timed out, and when each may be called again.
    backoff_until: HashMap<u16, Instant>,
    /// This gateway's share of each quota, for when the owner cannot be reached.
    shares: Buckets,
    swept_at: Instant,
}

impl LimiterClient {
    pub fn new(bus: Bus, lanes: Lanes, quotas: Arc<Quotas>) -> Self {
        let now = Instant::now();
        let local = LocalState {
            refusals: HashMap::new(),
            backoff_until: HashMap::new(),
            shares: Buckets::new(now),
            swept_at: now,
        };
        Self { bus, lanes, quotas, local: Mutex::new(local) }
    }

    async fn take_with_quota(&self, take: Take, quota: Quota) -> Grant {
        let (key, now) = ((take.user.clone(), take.action), Instant::now());
        let shard = self.lanes.of_user(&take.user);
        let is_backing_off = {
            let mut local = self.local.lock();
            if let Some(refusal) = local.cached_refusal(&key, quota, now) {
                return refusal;
            }
            local.backoff_until.get(&shard).is_some_and(|until| *until > now)
        };
        if is_backing_off {
            return self.take_from_local_share(&take, quota);
        }
        match self.bus.call(shard, take.clone(), CALL_TIMEOUT).await {
            Ok(grant) if grant.count < take.count => {
                // Cap the wait, because the owner may not know yet that a slower quota was lifted.
                let grant =
                    Grant { retry_after: grant.retry_after.min(quota.rate.interval()), ..grant };
                // Count from the reply, not the request. Otherwise a client that waits as long as
                // it was told would return before its token is there.
                let until = Instant::now() + grant.retry_after;
                self.local.lock().refusals.insert(key, (until, quota));
                grant
            }
            Ok(grant) => grant,
            Err(cause) => {
                if cause == tidings_bus::Unanswered::TimedOut {
                    self.local.lock().backoff_until.insert(shard, Instant::now() + BACKOFF);
                }
                self.take_from_local_share(&take, quota)
            }
        }
    }

    fn take_from_local_share(&self, take: &Take, quota: Quota) -> Grant {
        let gateways = self.bus.roster().with(Role::Gateway).count();
        self.local.lock().shares.take(take, quota.divided_by(gateways as u32), Instant::now())
    }
}

impl LocalState {
    fn cached_refusal(
        &mut self,
        key: &(UserId, Action),
        quota: Quota,
        now: Instant,
    ) -> Option<Grant> {
        if now > self.swept_at + SWEEP_INTERVAL {
            self.swept_at = now;
            self.refusals.retain(|_, (until, _)| *until > now);
            self.shares.sweep(now);
        }
        let (until, _) = self
            .refusals
            .get(key)
            .filter(|(until, refused_under)| *until > now && *refused_under == quota)?;
        Some(Grant { count: 0, retry_after: *until - now })
    }
}

#[async_trait]
impl Limiter for LimiterClient {
    async fn take(&self, take: Take) -> Grant {
        let (quota, ends_in) = self.quotas.with_expiry(&take.user, take.action);
        let grant = self.take_with_quota(take, quota).await;
        // When this quota expires the next starts with a full bucket, so the wait ends by then.
        Grant { retry_after: grant.retry_after.min(ends_in.unwrap_or(Duration::MAX)), ..grant }
    }

    fn quota(&self, user: &UserId, action: Action) -> Quota {
        self.quotas.of(user, action)
    }

    fn quota_table(&self) -> RwLockReadGuard<'_, QuotaTable> {
        self.quotas.quota_table.read()
    }

    async fn reflects(&self, scope: &QuotaScope, change: &QuotaChange) {
        loop {
            let changed = self.quotas.changed.notified();
            if self.quota_table().reflects(scope, change) {
                return;
            }
            changed.await;
        }
    }

    fn flood_guard(&self, now: Instant) -> Box<dyn FloodGuard> {
        Box::new(FloodBucket::new(now))
    }
}

#[cfg(test)]
mod tests {
    use tidings_bus::Node;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    /// Asks for a token twice. The owner answers the first request late, with a wait of an hour.
    /// Returns how long after the owner's answer the second refusal ends.
    async fn wait_after_a_refusal(rate: &str) -> Duration {
        let (name, version, roles) = Default::default();
        let bus = Bus::in_process(Node { id: 1, name, version, roles, started_at: 0 });
        let mut owner = bus.serve::<Take>(0);
        let quota = Quota { rate: rate.parse().unwrap(), ..Action::Send.default_quota() };
        let quotas = Quotas::new([(Action::Send, quota)].into(), Default::default());
        let client = LimiterClient::new(bus, Lanes::ONE, quotas);
        let take = Take { user: "alice".parse().unwrap(), action: Action::Send, count: 1 };
        let refuse_late = async {
            let (_, responder) = owner.next().await.unwrap();
            tokio::time::sleep(Duration::from_millis(20)).await;
            responder.reply(Grant { count: 0, retry_after: HOUR });
            Instant::now()
        };
        let (_, answered_at) = tokio::join!(client.take(take.clone()), refuse_late);
        client.take(take).await.retry_after + answered_at.elapsed()
    }

    #[tokio::test]
    async fn a_remembered_refusal_does_not_end_before_the_owners_however_late_that_came() {
        assert!(wait_after_a_refusal("1/h").await >= HOUR);
    }

    #[tokio::test]
    async fn an_owner_that_still_has_a_lifted_quota_does_not_prolong_it() {
        assert!(wait_after_a_refusal("1/m").await < HOUR / 2);
    }
}

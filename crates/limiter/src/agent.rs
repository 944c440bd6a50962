//! A gateway's side of the limiter.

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
    Quotas, SWEEP,
    bucket::{Buckets, Flood},
};

const PATIENCE: Duration = Duration::from_secs(1);
/// After an owner did not answer in time, its shard is not asked for this long.
const RESPITE: Duration = Duration::from_secs(1);

pub struct Agent {
    bus: Bus,
    lanes: Lanes,
    quotas: Arc<Quotas>,
    memory: Mutex<Memory>,
}

struct Memory {
    /// Until when, and under which quota. A flood then makes no traffic on the bus.
    refusals: HashMap<(UserId, Action), (Instant, Quota)>,
    silent_until: HashMap<u16, Instant>,
    /// This gateway's share of each quota, for when the owner cannot be reached.
    shares: Buckets,
    swept_at: Instant,
}

impl Agent {
    pub fn new(bus: Bus, lanes: Lanes, quotas: Arc<Quotas>) -> Self {
        let now = Instant::now();
        let memory = Memory {
            refusals: HashMap::new(),
            silent_until: HashMap::new(),
            shares: Buckets::new(now),
            swept_at: now,
        };
        Self { bus, lanes, quotas, memory: Mutex::new(memory) }
    }

    async fn take_under(&self, take: Take, quota: Quota) -> Grant {
        let (key, now) = ((take.user.clone(), take.action), Instant::now());
        let shard = self.lanes.of_user(&take.user);
        let is_silent = {
            let mut memory = self.memory.lock();
            if let Some(refusal) = memory.refusal(&key, quota, now) {
                return refusal;
            }
            memory.silent_until.get(&shard).is_some_and(|until| *until > now)
        };
        if is_silent {
            return self.take_share(&take, quota);
        }
        match self.bus.call(shard, take.clone(), PATIENCE).await {
            Ok(grant) if grant.count < take.count => {
                // The owner may not have heard yet that a slower quota was lifted.
                let grant =
                    Grant { retry_after: grant.retry_after.min(quota.rate.interval()), ..grant };
                // From the answer on, or whoever waited as told would come before the token.
                let until = Instant::now() + grant.retry_after;
                self.memory.lock().refusals.insert(key, (until, quota));
                grant
            }
            Ok(grant) => grant,
            Err(cause) => {
                if cause == tidings_bus::Unanswered::TimedOut {
                    self.memory.lock().silent_until.insert(shard, Instant::now() + RESPITE);
                }
                self.take_share(&take, quota)
            }
        }
    }

    fn take_share(&self, take: &Take, quota: Quota) -> Grant {
        let gateways = self.bus.roster().with(Role::Gateway).count();
        self.memory.lock().shares.take(take, quota.divided_by(gateways as u32), Instant::now())
    }
}

impl Memory {
    fn refusal(&mut self, key: &(UserId, Action), quota: Quota, now: Instant) -> Option<Grant> {
        if now > self.swept_at + SWEEP {
            self.swept_at = now;
            self.refusals.retain(|_, (until, _)| *until > now);
            self.shares.sweep(now);
        }
        let (until, _) =
            self.refusals.get(key).filter(|(until, under)| *until > now && *under == quota)?;
        Some(Grant { count: 0, retry_after: *until - now })
    }
}

#[async_trait]
impl Limiter for Agent {
    async fn take(&self, take: Take) -> Grant {
        let (quota, ends_in) = self.quotas.timed(&take.user, take.action);
        let grant = self.take_under(take, quota).await;
        // The next quota begins with a full bucket.
        Grant { retry_after: grant.retry_after.min(ends_in.unwrap_or(Duration::MAX)), ..grant }
    }

    fn quota(&self, user: &UserId, action: Action) -> Quota {
        self.quotas.of(user, action)
    }

    fn quota_table(&self) -> RwLockReadGuard<'_, QuotaTable> {
        self.quotas.quota_table.read()
    }

    async fn reflects(&self, holder: &QuotaScope, amendment: &QuotaChange) {
        loop {
            let changed = self.quotas.changed.notified();
            if self.quota_table().reflects(holder, amendment) {
                return;
            }
            changed.await;
        }
    }

    fn flood_guard(&self, now: Instant) -> Box<dyn FloodGuard> {
        Box::new(Flood::new(now))
    }
}

#[cfg(test)]
mod tests {
    use tidings_bus::Node;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    /// Asks twice under a quota of this rate. The owner answers the first, late, with an hour's wait.
    /// Returns how long after the owner's answer the second refusal ends.
    async fn wait_after_a_refusal(rate: &str) -> Duration {
        let (name, version, roles) = Default::default();
        let bus = Bus::in_process(Node { id: 1, name, version, roles, started_at: 0 });
        let mut owner = bus.serve::<Take>(0);
        let quota = Quota { rate: rate.parse().unwrap(), ..Action::Send.default_quota() };
        let quotas = Quotas::new([(Action::Send, quota)].into(), Default::default());
        let agent = Agent::new(bus, Lanes::ONE, quotas);
        let take = Take { user: "alice".parse().unwrap(), action: Action::Send, count: 1 };
        let refuse_late = async {
            let (_, responder) = owner.next().await.unwrap();
            tokio::time::sleep(Duration::from_millis(20)).await;
            responder.reply(Grant { count: 0, retry_after: HOUR });
            Instant::now()
        };
        let (_, answered_at) = tokio::join!(agent.take(take.clone()), refuse_late);
        agent.take(take).await.retry_after + answered_at.elapsed()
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

//! The gateway's side of the limiter: it asks the owner of the user's shard for tokens.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use foldhash::{HashMap, HashMapExt};
use futures_util::future::join_all;
use parking_lot::{Mutex, RwLockReadGuard};
use tidings_bus::{
    Bus, Request, Role, Unanswered,
    messages::limiter::{Debt, FloodGuard, Grant, Limiter, Peek, Reserve, Room, Settle, Take},
};
use tidings_protocol::{Action, Quota, UserId};
use tidings_schema::{
    Lanes,
    quotas::{QuotaChange, QuotaScope, QuotaTable},
};
use tokio::sync::Notify;

use crate::{
    bucket::{FloodBucket, SWEEP_INTERVAL},
    budget::Budgets,
    quotas::Quotas,
};

const CALL_TIMEOUT: Duration = Duration::from_secs(1);
/// After a call times out, that shard is not called again for this long.
const BACKOFF: Duration = Duration::from_secs(1);
/// How long a debt waits for a [`Take`] to carry it. Other gateways do not know of it until then.
const SETTLE_DELAY: Duration = Duration::from_millis(200);
/// This many debts fit one message between nodes, even with the longest names.
const DEBTS_PER_CALL: usize = 2000;
/// A refusal by `storage` is cached only briefly, because the owner may not have known yet that the
/// quota was lifted.
const STORAGE_REFUSAL_KEPT: Duration = Duration::from_secs(1);

pub struct LimiterClient {
    bus: Bus,
    lanes: Lanes,
    quotas: Arc<Quotas>,
    local: Mutex<LocalState>,
    has_debts: Notify,
}

struct LocalState {
    /// Cached refusals, with their end and quota, so that a flood causes no traffic on the bus.
    refusals: HashMap<(UserId, Action), (Instant, Quota)>,
    /// The same for `storage`, with the time of the owner's answer.
    storage_refusals: HashMap<UserId, (Instant, Room, Quota)>,
    debts: HashMap<UserId, Debt>,
    /// The shards whose owner timed out, and when each may be called again.
    backoff_until: HashMap<u16, Instant>,
    /// This gateway's share of each quota, for when the owner cannot be reached.
    shares: Budgets,
    swept_at: Instant,
}

impl LimiterClient {
    pub fn start(bus: Bus, lanes: Lanes, quotas: Arc<Quotas>) -> Arc<Self> {
        let now = Instant::now();
        let local = Mutex::new(LocalState {
            refusals: HashMap::new(),
            storage_refusals: HashMap::new(),
            debts: HashMap::new(),
            backoff_until: HashMap::new(),
            shares: Budgets::new(now),
            swept_at: now,
        });
        let client = Arc::new(Self { bus, lanes, quotas, local, has_debts: Notify::new() });
        tokio::spawn(client.clone().keep_settling());
        client
    }

    async fn take_with_quota(&self, mut take: Take, quota: Quota) -> Grant {
        let (key, now) = ((take.user.clone(), take.action), Instant::now());
        let shard = self.lanes.of_user(&take.user);
        let storage_quota = || self.quotas.of(&key.0, Action::Storage);
        let is_backing_off = {
            let mut local = self.local.lock();
            let refusal = local.cached_storage_refusal(&take, storage_quota, now);
            if let Some(refusal) = refusal.or_else(|| local.cached_refusal(&key, quota, now)) {
                return refusal;
            }
            if take.needs.is_some() {
                take.debt = local.debts.remove(&take.user).unwrap_or_default();
            }
            local.is_backing_off(shard, now)
        };
        if is_backing_off {
            return self.take_from_local_share(&take);
        }
        let mut grant = match self.bus.call(shard, take.clone(), CALL_TIMEOUT).await {
            Ok(grant) => grant,
            Err(cause) => {
                self.back_off_after(shard, cause);
                return self.take_from_local_share(&take);
            }
        };
        // Count from the reply, not the request. Otherwise a client that waits as long as it was
        // told would return before its token is there.
        if !grant.room.content_wait.is_zero() {
            let refusal = (Instant::now(), grant.room, storage_quota());
            self.local.lock().storage_refusals.insert(take.user, refusal);
        }
        if !grant.retry_after.is_zero() {
            // Cap the wait, because the owner may not know yet that a slower quota was lifted.
            grant.retry_after = grant.retry_after.min(quota.rate.interval());
            self.local.lock().refusals.insert(key, (Instant::now() + grant.retry_after, quota));
        }
        grant
    }

    /// `None` if the shard's owner cannot be reached.
    async fn ask_owner<R: Request>(&self, shard: u16, request: R) -> Option<R::Reply> {
        if self.local.lock().is_backing_off(shard, Instant::now()) {
            return None;
        }
        let reply = self.bus.call(shard, request, CALL_TIMEOUT).await;
        reply.map_err(|cause| self.back_off_after(shard, cause)).ok()
    }

    fn back_off_after(&self, shard: u16, cause: Unanswered) {
        if cause == Unanswered::TimedOut {
            self.local.lock().backoff_until.insert(shard, Instant::now() + BACKOFF);
        }
    }

    fn take_from_local_share(&self, take: &Take) -> Grant {
        let share_of = self.shares_of(&take.user);
        self.local.lock().shares.take(take, share_of, Instant::now())
    }

    fn shares_of(&self, user: &UserId) -> impl Fn(Action) -> Quota {
        let gateways = self.bus.roster().with(Role::Gateway).count() as u32;
        move |action| self.quotas.of(user, action).divided_by(gateways)
    }

    async fn keep_settling(self: Arc<Self>) {
        loop {
            self.has_debts.notified().await;
            tokio::time::sleep(SETTLE_DELAY).await;
            let debts = std::mem::take(&mut self.local.lock().debts);
            // Sorted, so that a simulation's messages do not depend on a hash.
            let debts = BTreeMap::from_iter(debts);
            let mut by_shard = BTreeMap::<u16, Vec<_>>::new();
            for (user, debt) in debts {
                by_shard.entry(self.lanes.of_user(&user)).or_default().push((user, debt));
            }
            join_all(by_shard.iter().map(|(shard, debts)| self.settle(*shard, debts))).await;
        }
    }

    /// Debts that the owner does not take are charged to the shares, which apply while it is away.
    async fn settle(&self, shard: u16, debts: &[(UserId, Debt)]) {
        for debts in debts.chunks(DEBTS_PER_CALL) {
            if self.ask_owner(shard, Settle(debts.to_vec())).await.is_some() {
                continue;
            }
            for (user, debt) in debts {
                let share_of = self.shares_of(user);
                self.local.lock().shares.settle(user, *debt, share_of, Instant::now());
            }
        }
    }
}

impl LocalState {
    fn is_backing_off(&self, shard: u16, now: Instant) -> bool {
        self.backoff_until.get(&shard).is_some_and(|until| *until > now)
    }

    fn cached_storage_refusal(
        &self,
        take: &Take,
        quota: impl Fn() -> Quota,
        now: Instant,
    ) -> Option<Grant> {
        let (needs, (at, room, refused_under)) =
            (take.needs?, self.storage_refusals.get(&take.user)?);
        let age = now.saturating_duration_since(*at);
        let room = Room {
            content_wait: room.content_wait.saturating_sub(age),
            overdraft_wait: room.overdraft_wait.saturating_sub(age),
            ..Room::default()
        };
        let holds = age < STORAGE_REFUSAL_KEPT && *refused_under == quota();
        (holds && room.admits(take.count, needs) == 0).then_some(Grant { room, ..Grant::default() })
    }

    fn cached_refusal(
        &mut self,
        key: &(UserId, Action),
        quota: Quota,
        now: Instant,
    ) -> Option<Grant> {
        if now > self.swept_at + SWEEP_INTERVAL {
            self.swept_at = now;
            self.refusals.retain(|_, (until, _)| *until > now);
            self.storage_refusals.retain(|_, (at, ..)| *at + STORAGE_REFUSAL_KEPT > now);
            self.shares.sweep(now);
        }
        let (until, _) = self
            .refusals
            .get(key)
            .filter(|(until, refused_under)| *until > now && *refused_under == quota)?;
        Some(Grant { retry_after: *until - now, ..Grant::default() })
    }
}

/// When a quota expires the next starts with a full bucket, so a wait ends by then.
fn capped(wait: Duration, quota_ends_in: Option<Duration>) -> Duration {
    wait.min(quota_ends_in.unwrap_or(Duration::MAX))
}

#[async_trait]
impl Limiter for LimiterClient {
    async fn take(&self, take: Take) -> Grant {
        let (quota, ends_in) = self.quotas.with_expiry(&take.user, take.action);
        let user = take.user.clone();
        let mut grant = self.take_with_quota(take, quota).await;
        grant.retry_after = capped(grant.retry_after, ends_in);
        if !grant.room.content_wait.is_zero() {
            let (_, ends_in) = self.quotas.with_expiry(&user, Action::Storage);
            grant.room.content_wait = capped(grant.room.content_wait, ends_in);
            grant.room.overdraft_wait = capped(grant.room.overdraft_wait, ends_in);
        }
        grant
    }

    async fn reserve(&self, reserve: Reserve) -> u64 {
        let shard = self.lanes.of_user(&reserve.user);
        self.ask_owner(shard, reserve.clone()).await.unwrap_or_else(|| {
            let share_of = self.shares_of(&reserve.user);
            self.local.lock().shares.reserve(&reserve, share_of, Instant::now())
        })
    }

    async fn left(&self, user: &UserId, action: Action) -> i64 {
        if let Some(left) = self.ask_owner(self.lanes.of_user(user), Peek(user.clone())).await {
            let found = Action::ALL.into_iter().zip(left).find(|(one, _)| *one == action);
            return found.map_or(0, |(_, left)| left);
        }
        let share = self.shares_of(user)(action);
        self.local.lock().shares.left(user, action, share, Instant::now())
    }

    fn owe(&self, user: &UserId, debt: Debt) {
        if debt == Debt::default() {
            return;
        }
        let mut local = self.local.lock();
        if local.debts.is_empty() {
            self.has_debts.notify_one();
        }
        *local.debts.entry(user.clone()).or_default() += debt;
    }

    fn quota(&self, user: &UserId, action: Action) -> Quota {
        self.quotas.of(user, action)
    }

    fn time_to_refill(&self, user: &UserId, action: Action, tokens: u64) -> Duration {
        let (quota, ends_in) = self.quotas.with_expiry(user, action);
        capped(quota.rate.time_for(tokens), ends_in)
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
        let bus = Bus::in_process(Node { id: 1, ..Node::default() });
        let mut owner = bus.serve::<Take>(0);
        let quota = Quota { rate: rate.parse().unwrap(), ..Action::Send.default_quota() };
        let quotas = Quotas::new([(Action::Send, quota)].into(), Default::default());
        let client = LimiterClient::start(bus, Lanes::ONE, quotas);
        let take = Take::requests(&"alice".parse().unwrap(), Action::Send, 1);
        let refuse_late = async {
            let (_, responder) = owner.next().await.unwrap();
            tokio::time::sleep(Duration::from_millis(20)).await;
            responder.reply(Grant { retry_after: HOUR, ..Grant::default() });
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

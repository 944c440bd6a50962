//! All of the users' quotas together: a bucket for each kind of request, and the balances of
//! `storage` and `reach`.

use std::time::{Duration, Instant};

use foldhash::{HashMap, HashMapExt};
use tidings_bus::messages::limiter::{Debt, Grant, Reserve, Room, Take};
use tidings_protocol::{Action, Quota, UserId, limits::STORAGE_OVERDRAFT};

use crate::{balance::Balance, bucket::Buckets};

pub struct Budgets {
    began: Instant,
    requests: Buckets,
    costs: HashMap<UserId, Costs>,
}

struct Costs {
    storage: Balance,
    reach: Balance,
}

impl Budgets {
    pub fn new(now: Instant) -> Self {
        Self { began: now, requests: Buckets::new(now), costs: HashMap::new() }
    }

    /// A request that `storage` refuses takes no token.
    pub fn take(&mut self, take: &Take, quota_of: impl Fn(Action) -> Quota, now: Instant) -> Grant {
        let (Take { user, action, count, .. }, quota) = (take, quota_of(take.action));
        let Some(needs) = take.needs else {
            return self.requests.take(user, *action, *count, quota, now);
        };
        let (storage, reach) = (quota_of(Action::Storage), quota_of(Action::Reach));
        let elapsed = now.saturating_duration_since(self.began);
        let costs = settled(&mut self.costs, user, take.debt, (storage, reach), elapsed);
        let bytes_left = costs.storage.left(storage, elapsed);
        let wait_until_above = |floor: i64| {
            let lacking = floor.saturating_sub(bytes_left).saturating_add(1);
            lacking.try_into().map_or(Duration::ZERO, |bytes| storage.rate.time_for(bytes))
        };
        let mut room = Room {
            content_wait: wait_until_above(0),
            overdraft_wait: wait_until_above(-i64::from(STORAGE_OVERDRAFT)),
            reach_left: costs.reach.left(reach, elapsed),
            reach_held: 0,
        };
        let grant = self.requests.take(user, *action, room.admits(*count, needs), quota, now);
        if grant.count > 0 {
            room.reach_held = room.reach_left.clamp(0, needs.reach.into()) as u32;
            costs.reach.spend(room.reach_held.into(), reach, elapsed);
        }
        Grant { room, ..grant }
    }

    pub fn settle(
        &mut self,
        user: &UserId,
        debt: Debt,
        quota_of: impl Fn(Action) -> Quota,
        now: Instant,
    ) {
        let quotas = (quota_of(Action::Storage), quota_of(Action::Reach));
        settled(&mut self.costs, user, debt, quotas, now.saturating_duration_since(self.began));
    }

    /// Returns the bytes that are lacking, and charges nothing unless that is zero.
    pub fn reserve(
        &mut self,
        reserve: &Reserve,
        quota_of: impl Fn(Action) -> Quota,
        now: Instant,
    ) -> u64 {
        let (Reserve { user, bytes, spare }, storage) = (reserve, quota_of(Action::Storage));
        let (quotas, now) =
            ((storage, quota_of(Action::Reach)), now.saturating_duration_since(self.began));
        let balance = &mut settled(&mut self.costs, user, Debt::default(), quotas, now).storage;
        let lacking =
            bytes.saturating_add((*spare).into()).saturating_sub(balance.left(storage, now));
        if *bytes > 0 && lacking > 0 {
            return lacking.unsigned_abs();
        }
        balance.spend(*bytes, storage, now);
        0
    }

    /// Negative in debt. It takes nothing.
    pub fn left(&self, user: &UserId, action: Action, quota: Quota, now: Instant) -> i64 {
        let elapsed = now.saturating_duration_since(self.began);
        match (action, self.costs.get(user)) {
            (Action::Storage, Some(costs)) => costs.storage.left(quota, elapsed),
            (Action::Reach, Some(costs)) => costs.reach.left(quota, elapsed),
            _ => self.requests.left(user, action, quota, now).into(),
        }
    }

    /// Drops what is full, since a new bucket is the same.
    pub fn sweep(&mut self, now: Instant) {
        self.requests.sweep(now);
        let now = now.saturating_duration_since(self.began);
        self.costs.retain(|_, costs| !(costs.storage.is_full(now) && costs.reach.is_full(now)));
        self.costs.shrink_to(self.costs.len() * 2);
    }
}

/// The user's balances, after the debt is charged to them.
fn settled<'a>(
    all: &'a mut HashMap<UserId, Costs>,
    user: &UserId,
    debt: Debt,
    (storage, reach): (Quota, Quota),
    now: Duration,
) -> &'a mut Costs {
    let full = || Costs { storage: Balance::full(storage), reach: Balance::full(reach) };
    let costs = all.entry(user.clone()).or_insert_with(full);
    costs.storage.spend(debt.bytes.try_into().unwrap_or(i64::MAX), storage, now);
    costs.reach.spend(debt.reach, reach, now);
    costs
}

#[cfg(test)]
mod tests {
    use tidings_bus::messages::limiter::Needs;

    use super::*;

    const CONTENT: Needs = Needs { overdrawing: 0, reach: 0 };

    fn take(action: Action, count: u32, needs: Needs, debt: Debt) -> Take {
        Take { user: "alice".parse().unwrap(), action, count, needs: Some(needs), debt }
    }

    fn bytes(bytes: u64) -> Debt {
        Debt { bytes, reach: 0 }
    }

    #[test]
    fn a_debt_refuses_content_for_exactly_the_wait_and_that_takes_no_token() {
        let start = Instant::now();
        let (mut budgets, quota) = (Budgets::new(start), |_| Quota::per_second(1000, 5000));
        let mixed = take(Action::Update, 9, Needs { overdrawing: 2, reach: 0 }, bytes(5999));
        let grant = budgets.take(&mixed, quota, start);
        assert_eq!((grant.count, grant.room.content_wait), (2, Duration::from_secs(1)));
        assert_eq!(budgets.left(&mixed.user, mixed.action, quota(mixed.action), start), 4998);
        let send = take(Action::Send, 1, CONTENT, Debt::default());
        let at = |ms| budgets.take(&send, quota, start + Duration::from_millis(ms)).count;
        assert_eq!([999, 1000].map(at), [0, 1]);
    }

    #[test]
    fn reach_that_is_held_cannot_be_granted_again_until_it_is_given_back() {
        let now = Instant::now();
        let mut budgets = Budgets::new(now);
        let held = |reach| {
            let (needs, debt) = (Needs { overdrawing: 0, reach: 6 }, Debt { bytes: 0, reach });
            let grant =
                budgets.take(&take(Action::Create, 1, needs, debt), |_| Quota::per_day(1, 10), now);
            grant.room.reach_held
        };
        assert_eq!([0, 0, 0, -5].map(held), [6, 4, 0, 5]);
    }

    #[test]
    fn a_sweep_keeps_a_debt() {
        let start = Instant::now();
        let (mut budgets, user) = (Budgets::new(start), "alice".parse().unwrap());
        budgets.settle(&user, bytes(100), |_| Quota::per_second(1, 1), start);
        let users_after = |seconds| {
            budgets.sweep(start + Duration::from_secs(seconds));
            budgets.costs.len()
        };
        assert_eq!([99, 100].map(users_after), [1, 0]);
    }

    /// Each second the user makes every kind of request as often as its quota allows, and is charged
    /// only afterwards. The costs are above those of the largest requests.
    #[test]
    fn the_defaults_hold_a_user_under_two_gib_a_day() {
        let kinds = [
            (Action::Send, 96 << 10, false),
            (Action::React, 64 << 10, false),
            (Action::Create, 2 << 20, false),
            (Action::Membership, 2 << 20, true),
            (Action::Update, 64 << 10, true),
            (Action::Receipt, 32 << 10, true),
        ];
        // The worst start of a day is a full budget, and the worst end is a burst of everything.
        let bursts =
            kinds.map(|(action, cost, _)| cost * u64::from(action.default_quota().burst.get()));
        let start = Instant::now();
        let (mut budgets, mut stored) = (Budgets::new(start), 0);
        for second in (0..=86_400).step_by(10) {
            let (now, before) = (start + Duration::from_secs(second), stored);
            for (action, cost, may_overdraw) in kinds {
                let needs = Needs { overdrawing: if may_overdraw { 999 } else { 0 }, reach: 0 };
                let all = take(action, 999, needs, Debt::default());
                stored += cost * u64::from(budgets.take(&all, Action::default_quota, now).count);
            }
            let user = "alice".parse().unwrap();
            budgets.settle(&user, bytes(stored - before), Action::default_quota, now);
        }
        let storage = Action::Storage.default_quota();
        let most = storage.rate.count()
            + u64::from(storage.burst.get() + STORAGE_OVERDRAFT)
            + bursts.iter().sum::<u64>();
        assert!(1 << 30 < stored && stored <= most && most < 2 << 30, "{stored} of {most}");
    }
}

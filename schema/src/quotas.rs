//! Stored quotas, and which of them applies. Times are Unix milliseconds.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, Name, Quota, Tenant, UserId,
    admin::{AppliedQuota, QuotaSource},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum QuotaScope {
    Default,
    Tier(Name),
    User(UserId),
    /// Each user of the tenant.
    Tenant(Name),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timed<T> {
    pub value: T,
    pub until: Option<u64>,
}

impl<T> Timed<T> {
    fn holds(&self, now_ms: u64) -> bool {
        self.until.is_none_or(|until| now_ms < until)
    }
}

/// All that is stored for one scope. Only a user has a tier.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct QuotaPlan {
    tier: Option<Timed<Name>>,
    quotas: BTreeMap<Action, Timed<Quota>>,
}

/// `None` removes the quota or the tier.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum QuotaChange {
    Quota(Action, Option<Timed<Quota>>),
    Tier(Option<Timed<Name>>),
}

impl QuotaPlan {
    /// Returns false if there was nothing to remove.
    pub fn amend(&mut self, change: QuotaChange) -> bool {
        match change {
            QuotaChange::Quota(action, None) => return self.quotas.remove(&action).is_some(),
            QuotaChange::Tier(None) => return self.tier.take().is_some(),
            QuotaChange::Quota(action, Some(quota)) => drop(self.quotas.insert(action, quota)),
            QuotaChange::Tier(tier) => self.tier = tier,
        }
        true
    }

    /// When its last part expires, or `None` for never. An empty plan has already expired.
    pub fn until(&self) -> Option<u64> {
        let ends = self.quotas.values().map(|quota| quota.until);
        ends.chain(self.tier.as_ref().map(|tier| tier.until))
            .try_fold(0, |last, until| Some(last.max(until?)))
    }

    pub fn holds(&self, now_ms: u64) -> bool {
        self.until().is_none_or(|until| now_ms < until)
    }
}

/// All stored plans, and the quotas from the settings.
pub struct QuotaTable {
    settings: BTreeMap<Action, Quota>,
    plans: HashMap<QuotaScope, QuotaPlan>,
    /// Saves the search for a tenant's plan where there has never been one.
    has_tenant_plans: bool,
}

impl QuotaTable {
    pub fn new(settings: BTreeMap<Action, Quota>) -> Self {
        Self { settings, plans: HashMap::new(), has_tenant_plans: false }
    }

    pub fn replace_plans(&mut self, plans: HashMap<QuotaScope, QuotaPlan>) {
        self.has_tenant_plans = plans.keys().any(|scope| matches!(scope, QuotaScope::Tenant(_)));
        self.plans = plans;
    }

    pub fn put(&mut self, scope: &QuotaScope, plan: &QuotaPlan) {
        if *plan == QuotaPlan::default() {
            self.plans.remove(scope);
        } else {
            self.has_tenant_plans |= matches!(scope, QuotaScope::Tenant(_));
            self.plans.insert(scope.clone(), plan.clone());
        }
    }

    pub fn forget_expired(&mut self, now_ms: u64) {
        self.plans.retain(|_, plan| plan.holds(now_ms));
    }

    /// Some of these plans may have expired.
    pub fn plans(&self) -> &HashMap<QuotaScope, QuotaPlan> {
        &self.plans
    }

    pub fn reflects(&self, scope: &QuotaScope, change: &QuotaChange) -> bool {
        let plan = self.plans.get(scope).cloned().unwrap_or_default();
        let mut amended = plan.clone();
        amended.amend(change.clone());
        amended == plan
    }

    pub fn tier(&self, scope: &QuotaScope, now_ms: u64) -> Option<&Timed<Name>> {
        self.plans.get(scope)?.tier.as_ref().filter(|tier| tier.holds(now_ms))
    }

    /// The quota that was set for the scope itself.
    pub fn own(&self, scope: &QuotaScope, action: Action, now_ms: u64) -> Option<AppliedQuota> {
        let own = self.plans.get(scope)?.quotas.get(&action).filter(|own| own.holds(now_ms))?;
        let source = match scope {
            QuotaScope::User(_) => QuotaSource::User,
            QuotaScope::Tier(_) => QuotaSource::Tier,
            QuotaScope::Tenant(_) => QuotaSource::Tenant,
            QuotaScope::Default => QuotaSource::Default,
        };
        Some(AppliedQuota { action, quota: own.value, source, until: own.until, left: None })
    }

    /// The first that exists of: the scope's own quota, its tier's, its tenant's, the stored
    /// default and the setting.
    pub fn applied(&self, scope: &QuotaScope, action: Action, now_ms: u64) -> AppliedQuota {
        let of_tier = || {
            let tier = self.tier(scope, now_ms)?;
            let quota = self.own(&QuotaScope::Tier(tier.value.clone()), action, now_ms)?;
            Some(AppliedQuota { until: quota.until.into_iter().chain(tier.until).min(), ..quota })
        };
        let of_tenant = || {
            let QuotaScope::User(user) = scope else { return None };
            let tenant = self.has_tenant_plans.then(|| Tenant::of(user))??;
            self.own(&QuotaScope::Tenant(tenant.name()), action, now_ms)
        };
        let setting = || AppliedQuota {
            action,
            quota: self.settings.get(&action).copied().unwrap_or(action.default_quota()),
            source: QuotaSource::Settings,
            until: None,
            left: None,
        };
        (self.own(scope, action, now_ms).or_else(of_tier).or_else(of_tenant))
            .or_else(|| self.own(&QuotaScope::Default, action, now_ms))
            .unwrap_or_else(setting)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(burst: u32, until: u64) -> QuotaPlan {
        let mut plan = QuotaPlan::default();
        let quota = Timed { value: Quota::per_second(1, burst), until: Some(until) };
        plan.amend(QuotaChange::Quota(Action::Send, Some(quota)));
        plan
    }

    #[test]
    fn as_each_quota_expires_the_next_applies() {
        let (alice, bots) =
            (QuotaScope::User("alice".parse().unwrap()), "bots".parse::<Name>().unwrap());
        let mut quota_table = QuotaTable::new([(Action::Send, Quota::per_second(1, 4))].into());
        let mut own = plan(1, 10);
        own.amend(QuotaChange::Tier(Some(Timed { value: bots.clone(), until: Some(20) })));
        quota_table.put(&alice, &own);
        quota_table.put(&QuotaScope::Tier(bots), &plan(2, 99));
        quota_table.put(&QuotaScope::Default, &plan(3, 30));
        let at = |now_ms| {
            let applied = quota_table.applied(&alice, Action::Send, now_ms);
            (applied.quota.burst.get(), applied.source, applied.until)
        };
        assert_eq!(at(9), (1, QuotaSource::User, Some(10)));
        assert_eq!(at(10), (2, QuotaSource::Tier, Some(20)));
        assert_eq!(at(20), (3, QuotaSource::Default, Some(30)));
        assert_eq!(at(30), (4, QuotaSource::Settings, None));
        assert_eq!(quota_table.applied(&alice, Action::Read, 0).source, QuotaSource::Settings);

        quota_table.forget_expired(19);
        assert_eq!(quota_table.plans().len(), 3);
        quota_table.forget_expired(30);
        assert_eq!(quota_table.plans().len(), 1);
    }

    #[test]
    fn a_removal_says_whether_there_was_something_and_leaves_nothing_behind() {
        let (mut quota_table, mut own) = (QuotaTable::new(BTreeMap::new()), plan(1, 10));
        assert!(
            own.amend(QuotaChange::Tier(Some(Timed { value: "t".parse().unwrap(), until: None })))
        );
        quota_table.replace_plans([(QuotaScope::Default, own.clone())].into());
        for removal in [QuotaChange::Tier(None), QuotaChange::Quota(Action::Send, None)] {
            assert!(!quota_table.reflects(&QuotaScope::Default, &removal));
            assert_eq!([(); 2].map(|()| own.amend(removal.clone())), [true, false]);
            quota_table.put(&QuotaScope::Default, &own);
            assert!(quota_table.reflects(&QuotaScope::Default, &removal));
        }
        assert!(quota_table.plans().is_empty());
    }
}

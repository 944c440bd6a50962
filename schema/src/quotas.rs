//! Stored quotas, and which of them applies. Times are Unix milliseconds.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, Name, Quota, UserId,
    admin::{AppliedQuota, QuotaSource},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Holder {
    Default,
    Tier(Name),
    User(UserId),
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

/// All that is stored for one holder. Only a user has a tier.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    tier: Option<Timed<Name>>,
    quotas: BTreeMap<Action, Timed<Quota>>,
}

/// `None` removes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Amendment {
    Quota(Action, Option<Timed<Quota>>),
    Tier(Option<Timed<Name>>),
}

impl Plan {
    /// Returns false if there was nothing to remove.
    pub fn amend(&mut self, amendment: Amendment) -> bool {
        match amendment {
            Amendment::Quota(action, None) => return self.quotas.remove(&action).is_some(),
            Amendment::Tier(None) => return self.tier.take().is_some(),
            Amendment::Quota(action, Some(quota)) => drop(self.quotas.insert(action, quota)),
            Amendment::Tier(tier) => self.tier = tier,
        }
        true
    }

    /// When the last of it expires. `None` is never, and an empty plan has expired.
    pub fn until(&self) -> Option<u64> {
        let ends = self.quotas.values().map(|quota| quota.until);
        ends.chain(self.tier.as_ref().map(|tier| tier.until))
            .try_fold(0, |last, until| Some(last.max(until?)))
    }

    pub fn holds(&self, now_ms: u64) -> bool {
        self.until().is_none_or(|until| now_ms < until)
    }
}

/// Every quota there is.
pub struct Book {
    settings: BTreeMap<Action, Quota>,
    plans: HashMap<Holder, Plan>,
}

impl Book {
    pub fn new(settings: BTreeMap<Action, Quota>) -> Self {
        Self { settings, plans: HashMap::new() }
    }

    pub fn replace_plans(&mut self, plans: HashMap<Holder, Plan>) {
        self.plans = plans;
    }

    pub fn put(&mut self, holder: &Holder, plan: &Plan) {
        if *plan == Plan::default() {
            self.plans.remove(holder);
        } else {
            self.plans.insert(holder.clone(), plan.clone());
        }
    }

    pub fn forget_expired(&mut self, now_ms: u64) {
        self.plans.retain(|_, plan| plan.holds(now_ms));
    }

    /// Some may have expired.
    pub fn plans(&self) -> &HashMap<Holder, Plan> {
        &self.plans
    }

    pub fn reflects(&self, holder: &Holder, amendment: &Amendment) -> bool {
        let plan = self.plans.get(holder).cloned().unwrap_or_default();
        let mut amended = plan.clone();
        amended.amend(amendment.clone());
        amended == plan
    }

    pub fn tier(&self, holder: &Holder, now_ms: u64) -> Option<&Timed<Name>> {
        self.plans.get(holder)?.tier.as_ref().filter(|tier| tier.holds(now_ms))
    }

    /// What was set for the holder itself.
    pub fn own(&self, holder: &Holder, action: Action, now_ms: u64) -> Option<AppliedQuota> {
        let own = self.plans.get(holder)?.quotas.get(&action).filter(|own| own.holds(now_ms))?;
        let source = match holder {
            Holder::User(_) => QuotaSource::User,
            Holder::Tier(_) => QuotaSource::Tier,
            Holder::Default => QuotaSource::Default,
        };
        Some(AppliedQuota { action, quota: own.value, source, until: own.until, left: None })
    }

    /// The holder's own, or else its tier's, the stored default, or the setting.
    pub fn applied(&self, holder: &Holder, action: Action, now_ms: u64) -> AppliedQuota {
        let of_tier = || {
            let tier = self.tier(holder, now_ms)?;
            let quota = self.own(&Holder::Tier(tier.value.clone()), action, now_ms)?;
            Some(AppliedQuota { until: quota.until.into_iter().chain(tier.until).min(), ..quota })
        };
        let setting = || AppliedQuota {
            action,
            quota: self.settings.get(&action).copied().unwrap_or(action.default_quota()),
            source: QuotaSource::Settings,
            until: None,
            left: None,
        };
        (self.own(holder, action, now_ms).or_else(of_tier))
            .or_else(|| self.own(&Holder::Default, action, now_ms))
            .unwrap_or_else(setting)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(burst: u32, until: u64) -> Plan {
        let mut plan = Plan::default();
        let quota = Timed { value: Quota::per_second(1, burst), until: Some(until) };
        plan.amend(Amendment::Quota(Action::Send, Some(quota)));
        plan
    }

    #[test]
    fn as_each_quota_expires_the_next_applies() {
        let (alice, bots) =
            (Holder::User("alice".parse().unwrap()), "bots".parse::<Name>().unwrap());
        let mut book = Book::new([(Action::Send, Quota::per_second(1, 4))].into());
        let mut own = plan(1, 10);
        own.amend(Amendment::Tier(Some(Timed { value: bots.clone(), until: Some(20) })));
        book.put(&alice, &own);
        book.put(&Holder::Tier(bots), &plan(2, 99));
        book.put(&Holder::Default, &plan(3, 30));
        let at = |now_ms| {
            let applied = book.applied(&alice, Action::Send, now_ms);
            (applied.quota.burst.get(), applied.source, applied.until)
        };
        assert_eq!(at(9), (1, QuotaSource::User, Some(10)));
        assert_eq!(at(10), (2, QuotaSource::Tier, Some(20)));
        assert_eq!(at(20), (3, QuotaSource::Default, Some(30)));
        assert_eq!(at(30), (4, QuotaSource::Settings, None));
        assert_eq!(book.applied(&alice, Action::Read, 0).source, QuotaSource::Settings);

        book.forget_expired(19);
        assert_eq!(book.plans().len(), 3);
        book.forget_expired(30);
        assert_eq!(book.plans().len(), 1);
    }

    #[test]
    fn a_removal_says_whether_there_was_something_and_leaves_nothing_behind() {
        let (mut book, mut own) = (Book::new(BTreeMap::new()), plan(1, 10));
        assert!(
            own.amend(Amendment::Tier(Some(Timed { value: "t".parse().unwrap(), until: None })))
        );
        book.replace_plans([(Holder::Default, own.clone())].into());
        for removal in [Amendment::Tier(None), Amendment::Quota(Action::Send, None)] {
            assert!(!book.reflects(&Holder::Default, &removal));
            assert_eq!([(); 2].map(|()| own.amend(removal.clone())), [true, false]);
            book.put(&Holder::Default, &own);
            assert!(book.reflects(&Holder::Default, &removal));
        }
        assert!(book.plans().is_empty());
    }
}

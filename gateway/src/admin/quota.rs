//! Showing and changing quotas.

use std::time::Duration;

use tidings_bus::messages::limiter::Peek;
use tidings_delivery::command::Command;
use tidings_protocol::{
    Action, Error, ErrorCode, Name, Quota, UserId,
    admin::{AppliedQuota, QuotaAssign, QuotaList, QuotaSet, QuotaUnset, Quotas},
    limits::QUOTA_OVERRIDES,
};
use tidings_schema::quotas::{QuotaChange, QuotaScope, QuotaTable, Timed};

use super::{NODE_PATIENCE, audit::Deed};
use crate::{Gateway, dispatch};

/// For this node to hear of its own change. It is stored whether or not that takes longer.
const ECHO: Duration = Duration::from_secs(2);

pub async fn get(gateway: &Gateway, user: UserId, action: Option<Action>) -> Quotas {
    let left = gateway
        .bus
        .call(gateway.dataset.lanes.of_user(&user), Peek(user.clone()), NODE_PATIENCE)
        .await;
    let mut quotas = applied(gateway, &QuotaScope::User(user), &Action::ALL);
    quotas
        .quotas
        .iter_mut()
        .zip(left.unwrap_or_default())
        .for_each(|(quota, left)| quota.left = Some(left));
    quotas.quotas.retain(|quota| action.is_none_or(|action| quota.action == action));
    quotas
}

pub fn list(gateway: &Gateway) -> QuotaList {
    let (quota_table, now_ms) = (gateway.limiter.quota_table(), gateway.clock.now_ms());
    let mut holders: Vec<_> = quota_table
        .plans()
        .iter()
        .filter(|(_, plan)| plan.holds(now_ms))
        .map(|(holder, _)| holder)
        .collect();
    holders.sort();
    let stored =
        holders.into_iter().filter(|holder| **holder != QuotaScope::Default).map(|holder| {
            let own = Action::ALL
                .into_iter()
                .filter_map(|action| quota_table.own(holder, action, now_ms));
            describe(&quota_table, holder, own.collect(), now_ms)
        });
    let (users, tiers) = stored.partition(|quotas| quotas.user.is_some());
    QuotaList {
        defaults: Action::ALL
            .map(|action| quota_table.applied(&QuotaScope::Default, action, now_ms))
            .into(),
        tiers,
        users,
    }
}

fn applied(gateway: &Gateway, holder: &QuotaScope, actions: &[Action]) -> Quotas {
    let (quota_table, now_ms) = (gateway.limiter.quota_table(), gateway.clock.now_ms());
    describe(
        &quota_table,
        holder,
        actions.iter().map(|action| quota_table.applied(holder, *action, now_ms)).collect(),
        now_ms,
    )
}

fn describe(
    quota_table: &QuotaTable,
    holder: &QuotaScope,
    quotas: Vec<AppliedQuota>,
    now_ms: u64,
) -> Quotas {
    let assigned = quota_table.tier(holder, now_ms);
    let (user, tier) = match holder {
        QuotaScope::User(user) => (Some(user.clone()), assigned.map(|tier| tier.value.clone())),
        QuotaScope::Tier(tier) => (None, Some(tier.clone())),
        QuotaScope::Default => (None, None),
    };
    Quotas { user, tier, tier_until: assigned.and_then(|tier| tier.until), quotas }
}

/// A request to change a quota, once it is checked.
pub struct Change(QuotaScope, QuotaChange);

impl Change {
    pub fn set(gateway: &Gateway, set: QuotaSet) -> Result<Self, Error> {
        let holder = holder(set.user, set.tier, set.default)?;
        if set.rate.is_none() && set.burst.is_none() {
            return Err(Error::bad_field("rate", "give `rate`, `burst` or both"));
        }
        let old = gateway
            .limiter
            .quota_table()
            .applied(&holder, set.action, gateway.clock.now_ms())
            .quota;
        let quota =
            Quota { rate: set.rate.unwrap_or(old.rate), burst: set.burst.unwrap_or(old.burst) };
        let quota = timed(gateway, &holder, quota, set.until)?;
        Ok(Self(holder, QuotaChange::Quota(set.action, Some(quota))))
    }

    pub fn unset(_: &Gateway, unset: QuotaUnset) -> Result<Self, Error> {
        Ok(Self(
            holder(unset.user, unset.tier, unset.default)?,
            QuotaChange::Quota(unset.action, None),
        ))
    }

    pub fn assign(
        gateway: &Gateway,
        QuotaAssign { user, tier, until }: QuotaAssign,
    ) -> Result<Self, Error> {
        let holder = QuotaScope::User(user);
        let Some(tier) = tier else { return Ok(Self(holder, QuotaChange::Tier(None))) };
        let stored =
            gateway.limiter.quota_table().plans().get(&QuotaScope::Tier(tier.clone())).cloned();
        if stored.is_none_or(|plan| !plan.holds(gateway.clock.now_ms())) {
            return Err(ErrorCode::NotFound
                .because(format!("there is no tier {tier:?}; setting a quota for it makes one"))
                .at("tier"));
        }
        let tier = timed(gateway, &holder, tier, until)?;
        Ok(Self(holder, QuotaChange::Tier(Some(tier))))
    }

    pub fn deed(&self) -> Deed {
        let until =
            |until: Option<u64>| until.map(|until| format!(" until {until}")).unwrap_or_default();
        let (action, detail) = match &self.1 {
            QuotaChange::Quota(action, Some(Timed { value, until: end })) => (
                "quota.set",
                format!("{} {}, burst {}{}", action.as_str(), value.rate, value.burst, until(*end)),
            ),
            QuotaChange::Quota(action, None) => ("quota.unset", action.as_str().into()),
            QuotaChange::Tier(Some(tier)) => {
                ("quota.assign", format!("tier {}{}", &*tier.value, until(tier.until)))
            }
            QuotaChange::Tier(None) => ("quota.assign", "no tier".into()),
        };
        let subject = match &self.0 {
            QuotaScope::User(user) => format!("user {}", &**user),
            QuotaScope::Tier(tier) => format!("tier {}", &**tier),
            QuotaScope::Default => "the default".into(),
        };
        Deed::new(action, Some(subject), Some(detail))
    }

    /// Answers with what then applies.
    pub async fn store(self, gateway: &Gateway) -> Result<Quotas, Error> {
        let Self(holder, amendment) = self;
        dispatch::order(gateway, Command::ChangeQuota(holder.clone(), amendment.clone())).await?;
        drop(tokio::time::timeout(ECHO, gateway.limiter.reflects(&holder, &amendment)).await);
        Ok(match amendment {
            QuotaChange::Quota(action, _) => applied(gateway, &holder, &[action]),
            QuotaChange::Tier(_) => applied(gateway, &holder, &Action::ALL),
        })
    }
}

fn holder(user: Option<UserId>, tier: Option<Name>, default: bool) -> Result<QuotaScope, Error> {
    match (user, tier, default) {
        (Some(user), None, false) => Ok(QuotaScope::User(user)),
        (None, Some(tier), false) => Ok(QuotaScope::Tier(tier)),
        (None, None, true) => Ok(QuotaScope::Default),
        _ => Err(Error::bad_field("user", "give one of `user`, `tier` and `default`")),
    }
}

/// Checks that there is room for it, and that it has not expired already.
fn timed<T>(
    gateway: &Gateway,
    holder: &QuotaScope,
    value: T,
    until: Option<u64>,
) -> Result<Timed<T>, Error> {
    let quota_table = gateway.limiter.quota_table();
    dispatch::check_until(until, gateway.clock.now_ms())?;
    if *holder != QuotaScope::Default
        && quota_table.plans().len() >= QUOTA_OVERRIDES
        && !quota_table.plans().contains_key(holder)
    {
        return Err(ErrorCode::LimitReached.because(format!(
            "at most {QUOTA_OVERRIDES} users and tiers may have quotas or a tier of their own"
        )));
    }
    Ok(Timed { value, until })
}

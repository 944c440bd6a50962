//! `tidings quota`: shows and changes quotas.

use std::{sync::Arc, time::Duration};

use tidings_api::{Border, audit::AuditEntry, check_until};
use tidings_bus::{
    Bus,
    messages::limiter::{Limiter, Peek},
};
use tidings_delivery::{
    command::{Actor, LaneClient},
    features::quotas::ChangeQuota,
};
use tidings_idgen::Clock;
use tidings_protocol::{
    Action, Error, ErrorCode, Name, Quota, Tenant, UserId,
    admin::{AppliedQuota, QuotaAssign, QuotaList, QuotaSet, QuotaUnset, Quotas},
    limits::QUOTA_OVERRIDES,
};
use tidings_schema::{
    Lanes,
    quotas::{QuotaChange, QuotaScope, QuotaTable, Timed},
};

use crate::nodes::NODE_TIMEOUT;

/// How long to wait for a change to reach this node's quota table. It is stored either way.
const APPLY_TIMEOUT: Duration = Duration::from_secs(2);

pub struct QuotaAdmin {
    pub bus: Bus,
    pub lanes: Lanes,
    pub border: Border,
    pub lane_client: LaneClient,
    pub limiter: Arc<dyn Limiter>,
    pub clock: Clock,
}

impl QuotaAdmin {
    pub async fn get(&self, user: UserId, action: Option<Action>) -> Quotas {
        let left = self.bus.call(self.lanes.of_user(&user), Peek(user.clone()), NODE_TIMEOUT).await;
        let mut quotas = self.applied(&QuotaScope::User(user), &Action::ALL);
        quotas
            .quotas
            .iter_mut()
            .zip(left.unwrap_or_default())
            .for_each(|(quota, left)| quota.left = Some(left));
        quotas.quotas.retain(|quota| action.is_none_or(|action| quota.action == action));
        quotas
    }

    pub fn list(&self) -> QuotaList {
        let (quota_table, now_ms) = (self.limiter.quota_table(), self.clock.now_ms());
        let mut scopes: Vec<_> = quota_table
            .plans()
            .iter()
            .filter(|(_, plan)| plan.holds(now_ms))
            .map(|(scope, _)| scope)
            .collect();
        scopes.sort();
        let stored =
            scopes.into_iter().filter(|scope| **scope != QuotaScope::Default).map(|scope| {
                let own = Action::ALL
                    .into_iter()
                    .filter_map(|action| quota_table.own(scope, action, now_ms));
                describe(&quota_table, scope, own.collect(), now_ms)
            });
        let (users, others): (_, Vec<_>) = stored.partition(|quotas| quotas.user.is_some());
        let (tenants, tiers) = others.into_iter().partition(|quotas| quotas.tenant.is_some());
        QuotaList {
            defaults: Action::ALL
                .map(|action| quota_table.applied(&QuotaScope::Default, action, now_ms))
                .into(),
            tiers,
            tenants,
            users,
        }
    }

    fn applied(&self, scope: &QuotaScope, actions: &[Action]) -> Quotas {
        let (quota_table, now_ms) = (self.limiter.quota_table(), self.clock.now_ms());
        describe(
            &quota_table,
            scope,
            actions.iter().map(|action| quota_table.applied(scope, *action, now_ms)).collect(),
            now_ms,
        )
    }
}

fn describe(
    quota_table: &QuotaTable,
    scope: &QuotaScope,
    quotas: Vec<AppliedQuota>,
    now_ms: u64,
) -> Quotas {
    let assigned = quota_table.tier(scope, now_ms);
    let (user, tier) = match scope {
        QuotaScope::User(user) => (Some(user.clone()), assigned.map(|tier| tier.value.clone())),
        QuotaScope::Tier(tier) => (None, Some(tier.clone())),
        QuotaScope::Tenant(_) | QuotaScope::Default => (None, None),
    };
    let tenant = if let QuotaScope::Tenant(name) = scope { name.parse().ok() } else { None };
    Quotas { user, tier, tier_until: assigned.and_then(|tier| tier.until), tenant, quotas }
}

/// A validated request to change a quota or a user's tier.
pub struct QuotaUpdate(QuotaScope, QuotaChange);

impl QuotaUpdate {
    pub fn set(admin: &QuotaAdmin, set: QuotaSet) -> Result<Self, Error> {
        let scope = scope_of(admin, set.user, set.tier, set.tenant, set.default)?;
        if set.rate.is_none() && set.burst.is_none() {
            return Err(Error::bad_field("rate", "give `rate`, `burst` or both"));
        }
        let old =
            admin.limiter.quota_table().applied(&scope, set.action, admin.clock.now_ms()).quota;
        let quota =
            Quota { rate: set.rate.unwrap_or(old.rate), burst: set.burst.unwrap_or(old.burst) };
        let quota = timed(admin, &scope, quota, set.until)?;
        Ok(Self(scope, QuotaChange::Quota(set.action, Some(quota))))
    }

    pub fn unset(admin: &QuotaAdmin, unset: QuotaUnset) -> Result<Self, Error> {
        Ok(Self(
            scope_of(admin, unset.user, unset.tier, unset.tenant, unset.default)?,
            QuotaChange::Quota(unset.action, None),
        ))
    }

    pub fn assign(
        admin: &QuotaAdmin,
        QuotaAssign { user, tier, until }: QuotaAssign,
    ) -> Result<Self, Error> {
        admin.border.tenant_of("user", &user)?;
        let scope = QuotaScope::User(user);
        let Some(tier) = tier else { return Ok(Self(scope, QuotaChange::Tier(None))) };
        let stored =
            admin.limiter.quota_table().plans().get(&QuotaScope::Tier(tier.clone())).cloned();
        if stored.is_none_or(|plan| !plan.holds(admin.clock.now_ms())) {
            return Err(ErrorCode::NotFound
                .because(format!("there is no tier {tier:?}; setting a quota for it makes one"))
                .at("tier"));
        }
        let tier = timed(admin, &scope, tier, until)?;
        Ok(Self(scope, QuotaChange::Tier(Some(tier))))
    }

    pub fn audit_entry(&self) -> AuditEntry {
        let until =
            |until: Option<u64>| until.map(|until| format!(" until {until}")).unwrap_or_default();
        let (action, detail) = match &self.1 {
            QuotaChange::Quota(action, Some(Timed { value, until: end })) => (
                "quota.set",
                format!(
                    "{} {}, burst {}{}",
                    action.as_str(),
                    action.rate_text(value.rate),
                    action.amount_text(value.burst.get().into()),
                    until(*end)
                ),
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
            QuotaScope::Tenant(tenant) => format!("tenant {}", &**tenant),
            QuotaScope::Default => "the default".into(),
        };
        AuditEntry::new(action, Some(subject), Some(detail))
    }

    /// Returns the quotas that apply after the change.
    pub async fn commit(self, admin: &QuotaAdmin) -> Result<Quotas, Error> {
        let Self(scope, change) = self;
        admin
            .lane_client
            .commit_one(
                &Actor::SYSTEM,
                ChangeQuota { scope: scope.clone(), change: change.clone() },
            )
            .await?;
        drop(tokio::time::timeout(APPLY_TIMEOUT, admin.limiter.reflects(&scope, &change)).await);
        Ok(match change {
            QuotaChange::Quota(action, _) => admin.applied(&scope, &[action]),
            QuotaChange::Tier(_) => admin.applied(&scope, &Action::ALL),
        })
    }
}

fn scope_of(
    admin: &QuotaAdmin,
    user: Option<UserId>,
    tier: Option<Name>,
    tenant: Option<Tenant>,
    default: bool,
) -> Result<QuotaScope, Error> {
    match (user, tier, tenant, default) {
        (Some(user), None, None, false) => {
            admin.border.tenant_of("user", &user).map(|_| QuotaScope::User(user))
        }
        (None, Some(tier), None, false) => Ok(QuotaScope::Tier(tier)),
        (None, None, Some(tenant), false) => {
            admin.border.check_has_tenants().map(|()| QuotaScope::Tenant(tenant.name()))
        }
        (None, None, None, true) => Ok(QuotaScope::Default),
        _ => Err(Error::bad_field("user", "give one of `user`, `tier`, `tenant` and `default`")),
    }
}

/// Checks that the quota table has room for an entry, and that `until` is in the future.
fn timed<T>(
    admin: &QuotaAdmin,
    scope: &QuotaScope,
    value: T,
    until: Option<u64>,
) -> Result<Timed<T>, Error> {
    let quota_table = admin.limiter.quota_table();
    check_until(until, admin.clock.now_ms())?;
    if *scope != QuotaScope::Default
        && quota_table.plans().len() >= QUOTA_OVERRIDES
        && !quota_table.plans().contains_key(scope)
    {
        return Err(ErrorCode::LimitReached.because(format!(
            "at most {QUOTA_OVERRIDES} users and tiers may have quotas or a tier of their own"
        )));
    }
    Ok(Timed { value, until })
}

//! Showing and changing rate limits. Times are Unix milliseconds.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Action, Name, Quota, Rate, Tenant, UserId};

/// The body of `POST /v1/admin/quota.get`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QuotaGet {
    pub user: UserId,
    /// The default is all actions.
    pub action: Option<Action>,
}

/// The body of `quota.set`: for one of `user`, `tier`, `tenant` and `default`. A rate or burst that is
/// left out stays as it applies now.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QuotaSet {
    pub user: Option<UserId>,
    pub tier: Option<Name>,
    pub tenant: Option<Tenant>,
    #[serde(default)]
    pub default: bool,
    #[serde(default = "sending")]
    pub action: Action,
    pub rate: Option<Rate>,
    pub burst: Option<NonZeroU32>,
    /// When the quota expires. Without it, the quota lasts until it is unset.
    pub until: Option<u64>,
}

/// The body of `quota.unset`: for one of `user`, `tier`, `tenant` and `default`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QuotaUnset {
    pub user: Option<UserId>,
    pub tier: Option<Name>,
    pub tenant: Option<Tenant>,
    #[serde(default)]
    pub default: bool,
    #[serde(default = "sending")]
    pub action: Action,
}

/// The body of `quota.assign`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QuotaAssign {
    pub user: UserId,
    /// Without it, the user leaves their tier.
    pub tier: Option<Name>,
    pub until: Option<u64>,
}

fn sending() -> Action {
    Action::Send
}

/// The quotas of a user, a tier or a tenant, or the defaults if none is set.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Quotas {
    pub user: Option<UserId>,
    /// With a user, the tier that they are in.
    pub tier: Option<Name>,
    /// When the user leaves that tier.
    pub tier_until: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<Tenant>,
    pub quotas: Vec<AppliedQuota>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AppliedQuota {
    pub action: Action,
    #[serde(flatten)]
    pub quota: Quota,
    pub source: QuotaSource,
    /// When it stops applying.
    pub until: Option<u64>,
    /// The tokens in the user's bucket now, negative in debt. Only `quota.get` and `user` report it.
    pub left: Option<i64>,
}

/// Where a quota comes from. Each source overrides those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum QuotaSource {
    User,
    Tier,
    Tenant,
    /// Stored with `quota.set`.
    Default,
    /// The server's `--rate`, `--burst` and `--quota`.
    Settings,
}

/// The answer of `quota.list`. Tiers and users have only what was set for them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct QuotaList {
    pub defaults: Vec<AppliedQuota>,
    pub tiers: Vec<Quotas>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tenants: Vec<Quotas>,
    pub users: Vec<Quotas>,
}

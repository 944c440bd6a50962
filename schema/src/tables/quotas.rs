//! Where quota plans are stored.

use tidings_protocol::Name;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    catalog::Table,
    quotas::{QuotaPlan, QuotaScope},
    row::{Partition, Slot},
};

/// Partitions of the users' quotas. Those of the tiers, the default and the tenants come after them.
const USER_QUOTA_SHARDS: u64 = 16;
const TENANT_QUOTA_SHARD: u64 = USER_QUOTA_SHARDS + 2;
pub const QUOTA_SHARDS: u64 = TENANT_QUOTA_SHARD + 1;

pub fn plans(shard: u64) -> Partition<Name, QuotaPlan> {
    Partition::new(Table::Quotas, shard, 0)
}

pub fn plan(scope: &QuotaScope) -> Slot<QuotaPlan> {
    match scope {
        QuotaScope::User(user) => {
            plans(xxh3_64(user.as_bytes()) % USER_QUOTA_SHARDS).at(user.clone())
        }
        QuotaScope::Tier(tier) => plans(USER_QUOTA_SHARDS).at(tier.clone()),
        QuotaScope::Tenant(tenant) => plans(TENANT_QUOTA_SHARD).at(tenant.clone()),
        QuotaScope::Default => plans(USER_QUOTA_SHARDS + 1).at("*".parse().expect("it is a name")),
    }
}

/// The scope whose plan is stored under this key.
pub fn scope_at(shard: u64, name: Name) -> QuotaScope {
    match shard {
        ..USER_QUOTA_SHARDS => QuotaScope::User(name),
        USER_QUOTA_SHARDS => QuotaScope::Tier(name),
        TENANT_QUOTA_SHARD => QuotaScope::Tenant(name),
        _ => QuotaScope::Default,
    }
}

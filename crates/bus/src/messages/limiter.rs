use std::time::{Duration, Instant};

use async_trait::async_trait;
use parking_lot::RwLockReadGuard;
use serde::{Deserialize, Serialize};
use tidings_protocol::{Action, Quota, UserId};
use tidings_schema::quotas::{QuotaChange, QuotaScope, QuotaTable};

use crate::Request;

/// Takes up to `count` tokens from a user's bucket.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Take {
    pub user: UserId,
    pub action: Action,
    pub count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub count: u32,
    /// Until the next token, if fewer were granted than asked for.
    #[serde(deserialize_with = "super::bounded")]
    pub retry_after: Duration,
}

impl Request for Take {
    const SERVICE: &'static str = "limiter";
    type Reply = Grant;
}

/// Asks what is left in a user's buckets, and takes nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Peek(pub UserId);

impl Request for Peek {
    const SERVICE: &'static str = "peek";
    /// In the order of [`Action::ALL`].
    type Reply = Vec<u32>;
}

/// The part of the limiter that runs inside a gateway's process.
#[async_trait]
pub trait Limiter: Send + Sync {
    async fn take(&self, take: Take) -> Grant;

    fn quota(&self, user: &UserId, action: Action) -> Quota;

    /// This node's copy of all quotas.
    fn quota_table(&self) -> RwLockReadGuard<'_, QuotaTable>;

    /// Returns once that copy includes the change.
    async fn reflects(&self, scope: &QuotaScope, change: &QuotaChange);

    fn flood_guard(&self, now: Instant) -> Box<dyn FloodGuard>;
}

/// Limits one connection's unmetered frames, such as pings and invalid requests.
pub trait FloodGuard: Send + Sync {
    fn allows(&mut self, now: Instant) -> bool;
}

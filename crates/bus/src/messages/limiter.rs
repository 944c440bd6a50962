use std::{
    ops::AddAssign,
    time::{Duration, Instant},
};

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
    /// Set for requests that store something.
    pub needs: Option<Needs>,
    /// Charged first. The limiter fills it in, and only together with `needs`.
    pub debt: Debt,
}

impl Take {
    pub fn requests(user: &UserId, action: Action, count: u32) -> Self {
        Self { user: user.clone(), action, count, needs: None, debt: Debt::default() }
    }
}

/// What the requests of a [`Take`] need of the `storage` and `reach` quotas.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Needs {
    /// How many of them may overdraw `storage`.
    pub overdrawing: u32,
    /// The most people that they can reach.
    pub reach: u32,
}

/// What committed requests have cost, and the owner of the user's buckets does not know yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Debt {
    pub bytes: u64,
    /// Negative if fewer people were reached than were held.
    pub reach: i64,
}

impl AddAssign for Debt {
    fn add_assign(&mut self, other: Self) {
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.reach = self.reach.saturating_add(other.reach);
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub count: u32,
    /// Until the next token, if the bucket ran out.
    #[serde(deserialize_with = "super::bounded")]
    pub retry_after: Duration,
    pub room: Room,
}

/// The answer to [`Needs`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Room {
    /// Until `storage` is out of debt, or zero.
    #[serde(deserialize_with = "super::bounded")]
    pub content_wait: Duration,
    /// Until `storage` is within its overdraft, or zero.
    #[serde(deserialize_with = "super::bounded")]
    pub overdraft_wait: Duration,
    /// What was left of `reach` before any was held.
    pub reach_left: i64,
    /// Taken in advance, so that requests on other connections cannot spend it too.
    pub reach_held: u32,
}

impl Room {
    /// How many of `count` requests `storage` lets through.
    pub fn admits(&self, count: u32, needs: Needs) -> u32 {
        match (self.content_wait.is_zero(), self.overdraft_wait.is_zero()) {
            (true, _) => count,
            (false, true) => count.min(needs.overdrawing),
            (false, false) => 0,
        }
    }
}

impl Request for Take {
    const SERVICE: &'static str = "limiter";
    type Reply = Grant;
}

/// Charges the debts that no [`Take`] has carried.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settle(pub Vec<(UserId, Debt)>);

impl Request for Settle {
    const SERVICE: &'static str = "settle";
    type Reply = ();
}

/// Charges `storage` beforehand for a file, if `spare` bytes are left afterwards. A negative amount
/// gives bytes back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reserve {
    pub user: UserId,
    pub bytes: i64,
    pub spare: u32,
}

impl Request for Reserve {
    const SERVICE: &'static str = "reserve";
    /// The bytes that the quota lacks. Zero means that it was charged.
    type Reply = u64;
}

/// Asks what is left in a user's buckets, and takes nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Peek(pub UserId);

impl Request for Peek {
    const SERVICE: &'static str = "peek";
    /// In the order of [`Action::ALL`].
    type Reply = Vec<i64>;
}

/// The part of the limiter that runs inside a gateway's process.
#[async_trait]
pub trait Limiter: Send + Sync {
    async fn take(&self, take: Take) -> Grant;

    async fn reserve(&self, reserve: Reserve) -> u64;

    /// The tokens in the user's bucket. It takes none.
    async fn left(&self, user: &UserId, action: Action) -> i64;

    /// Notes a debt. It reaches the owner with the user's next [`Take`], or soon without one.
    fn owe(&self, user: &UserId, debt: Debt);

    fn quota(&self, user: &UserId, action: Action) -> Quota;

    /// How long the user's bucket takes to gain this many tokens.
    fn time_to_refill(&self, user: &UserId, action: Action, tokens: u64) -> Duration;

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

use std::time::{Duration, Instant};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tidings_protocol::{Action, Quota, UserId};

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
    pub retry_after: Duration,
}

impl Request for Take {
    const SERVICE: &'static str = "limiter";
    type Reply = Grant;
}

/// The part of the limiter that runs inside a gateway's process.
#[async_trait]
pub trait Limiter: Send + Sync {
    async fn take(&self, take: Take) -> Grant;

    fn default_quota(&self, action: Action) -> Quota;

    fn overridden(&self, user: &UserId, action: Action) -> Option<Quota>;

    fn quota(&self, user: &UserId, action: Action) -> Quota {
        self.overridden(user, action).unwrap_or_else(|| self.default_quota(action))
    }

    fn overrides(&self) -> Vec<(UserId, Action, Quota)>;

    fn users_with_overrides(&self) -> usize;

    /// Returns once this process applies the given override.
    async fn applies(&self, user: &UserId, action: Action, quota: Option<Quota>);

    fn flood_guard(&self, now: Instant) -> Box<dyn FloodGuard>;
}

/// One connection's allowance of frames that no quota pays for.
pub trait FloodGuard: Send + Sync {
    fn allows(&mut self, now: Instant) -> bool;
}

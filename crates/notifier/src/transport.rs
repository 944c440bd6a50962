//! What push notifications and webhooks each supply.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use prometheus_client::metrics::{counter::Counter, gauge::Gauge};
use tidings_idgen::Clock;
use tidings_protocol::{EventId, UserId};
use tidings_schema::{
    changes::{Change, Interest},
    notification_queue::{Burst, Job, Priority},
    push::DeviceId,
};

use tidings_store::{Result, Store};

use crate::audience::Candidate;

/// What a notifier needs for one lane, besides its transport.
pub struct Settings {
    pub store: Store,
    pub clock: Clock,
    pub interest: Interest,
    /// What the log calls these notifications, in the plural.
    pub what: &'static str,
    /// Whether one notification stands for all new messages of a conversation.
    pub collapses: bool,
    /// The age of its message at which a job is given up.
    pub lifetime: Duration,
    /// The most calls in flight for each service and priority. Retries get half as many.
    pub calls: usize,
    /// The longest pause between calls to a service that is down.
    pub longest_probe_pause: Duration,
    pub backlog: Gauge,
    pub dropped: Counter,
}

impl Settings {
    /// Jobs for changes from before this time are given up.
    pub(crate) fn too_old_before(&self, now_ms: u64) -> u64 {
        now_ms.saturating_sub(self.lifetime.as_millis() as u64)
    }
}

/// A job that is yet to be queued.
pub struct Planned {
    /// Outages are told apart by this name.
    pub service: Arc<str>,
    pub priority: Priority,
    /// Each distinct delay gets a queue of its own, so there must be few.
    pub delay: Duration,
    pub burst: Burst,
    pub user: UserId,
    pub device: Option<DeviceId>,
}

pub enum Outcome {
    Sent,
    /// The call has succeeded, and the job has more to send after this pause.
    SentInPart(Duration),
    /// Nothing is owed any more, for example because the message was read.
    Skipped,
    /// Nothing has failed, but it is too early.
    Later(Duration),
    /// It would fail again, so it is not retried.
    Rejected(String),
    /// It is retried. Other jobs may well succeed.
    Refused(String),
    /// It is retried. No job would have got through.
    Down {
        reason: String,
        retry_after: Option<Duration>,
    },
}

impl From<tidings_store::Error> for Outcome {
    fn from(cause: tidings_store::Error) -> Self {
        match cause {
            tidings_store::Error::Unreadable(cause) => Self::Refused(cause.to_string()),
            cause => {
                Self::Down { reason: format!("storage is not working: {cause}"), retry_after: None }
            }
        }
    }
}

#[async_trait]
pub trait Transport: Send + Sync + 'static {
    /// While this is false, changes are skipped unread.
    async fn is_in_use(&self) -> Result<bool> {
        Ok(true)
    }

    /// Makes the jobs for these members. It may leave out those who are sure to be owed nothing.
    async fn plan(&self, candidates: Vec<Candidate>) -> Result<Vec<Planned>>;

    /// Makes the jobs for changes that are not new messages.
    async fn plan_other(&self, _changes: &[(EventId, Change)]) -> Result<Vec<Planned>> {
        Ok(Vec::new())
    }

    /// Decides from the stored rows whether the job is still owed, and if so makes the call.
    async fn attempt(&self, job: &Job, priority: Priority) -> Outcome;

    /// Stores what the finished attempts have learnt. Their jobs are forgotten only after this.
    async fn flush(&self, _now_ms: u64) -> Result<()> {
        Ok(())
    }
}

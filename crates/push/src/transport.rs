//! Runs push notifications as a consumer of one lane's change log.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use tidings_bus::Lease;
use tidings_changelog::ChangeLog;
use tidings_notifier::{Candidate, Outcome, Planned, Transport};
use tidings_protocol::EventId;
use tidings_schema::{
    changes::{Change, ChangeKind, Interest},
    notification_queue::{Job, Priority, push_consumer},
};
use tidings_store::{Result, UnlessUnreadable};

use crate::{attempt, ledger::Ledger, plan, sender::Push};

/// At 100 ms for each call, this many make 8,000 a second.
const CALLS: usize = 800;
const LONGEST_PROBE_PAUSE: Duration = Duration::from_secs(10);

/// The lanes must be given this.
pub fn interest() -> Interest {
    use ChangeKind::{Deletion, MessageToInboxes, OtherMessage, Reading, Removal};
    Interest {
        consumer: push_consumer(),
        kinds: [MessageToInboxes, OtherMessage, Reading, Deletion, Removal].into_iter().collect(),
        delay: Duration::ZERO,
        keep: Duration::ZERO,
        needs_details: false,
    }
}

/// Sends the lane's notifications until the lease ends.
pub async fn serve(push: Arc<Push>, log: Arc<ChangeLog>, lease: Lease) {
    let settings = tidings_notifier::Settings {
        store: push.queries.store.clone(),
        clock: push.queries.clock,
        interest: interest(),
        what: "push notifications",
        collapses: true,
        lifetime: push.settings.retention,
        calls: CALLS,
        longest_probe_pause: LONGEST_PROBE_PAUSE,
        backlog: push.metrics.backlog.clone(),
        dropped: push.metrics.dropped.clone(),
    };
    tidings_notifier::run(&log, &lease, settings, Lane { push, ledger: Ledger::default() }).await;
}

struct Lane {
    push: Arc<Push>,
    ledger: Ledger,
}

#[async_trait]
impl Transport for Lane {
    async fn is_in_use(&self) -> Result<bool> {
        // With a damaged key the jobs fail, which tells the operator.
        Ok(self.push.vapid().await.unless_unreadable()?.is_none_or(|key| key.is_some()))
    }

    async fn plan(&self, candidates: Vec<Candidate>) -> Result<Vec<Planned>> {
        plan::for_messages(&self.push, &self.ledger, candidates).await
    }

    async fn plan_other(&self, changes: &[(EventId, Change)]) -> Result<Vec<Planned>> {
        plan::for_clearing(&self.push, &self.ledger, changes).await
    }

    async fn attempt(&self, job: &Job, priority: Priority) -> Outcome {
        attempt::run(&self.push, &self.ledger, job, priority).await.unwrap_or_else(Outcome::from)
    }

    async fn flush(&self, now_ms: u64) -> Result<()> {
        self.ledger.flush(&self.push.queries.store, now_ms).await
    }
}

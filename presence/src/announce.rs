//! Announces presence changes to the lanes, which turn them into webhooks. A lane stores each user's
//! last announced state, so a shard's new owner neither repeats an `online` nor misses an `offline`.

use std::time::Duration;

use parking_lot::Mutex;
use tidings_bus::Lease;
use tidings_delivery::{
    command::{Actor, LaneClient},
    features::presence::AnnouncePresence,
};
use tidings_idgen::Clock;
use tidings_schema::{row::Range, tables};
use tidings_store::{Result, Store, UnlessUnreadable};

use crate::shard::Shard;

const BATCH_USERS: usize = 512;
/// The pause when less than a full batch was waiting.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub struct Announcer {
    pub lanes: LaneClient,
    pub store: Store,
    pub clock: Clock,
}

impl Announcer {
    /// Announces the shard's changes until the future is dropped.
    pub async fn run(&self, lease: &Lease, shard: &Mutex<Shard>) {
        let mut unchecked = 0..tables::ANNOUNCED_BUCKETS;
        loop {
            while shard.lock().is_warmed_up()
                && !unchecked.is_empty()
                && self
                    .recheck_bucket(lease.shard, unchecked.start, shard)
                    .await
                    .unless_unreadable()
                    .is_ok()
            {
                unchecked.start += 1;
            }
            if !lease.is_held() || self.announce_batch(shard).await < BATCH_USERS {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
    }

    /// Queues the users whom an earlier owner last announced as connected. They may have left since.
    async fn recheck_bucket(&self, index: u16, bucket: u32, shard: &Mutex<Shard>) -> Result<()> {
        let mut after = None;
        loop {
            let range = Range::first(BATCH_USERS).above(after);
            let users = self.store.scan(tables::announced(index, bucket), range).await?;
            after = users.get(BATCH_USERS - 1).map(|(user, _)| user.clone());
            shard.lock().queue_announcements(users.into_iter().map(|(user, _)| user));
            if after.is_none() {
                return Ok(());
            }
        }
    }

    /// Returns how many announcements were committed. Those that failed are queued again.
    async fn announce_batch(&self, shard: &Mutex<Shard>) -> usize {
        let (changed, at) = (shard.lock().take_announcements(BATCH_USERS), self.clock.now_ms());
        let commands = changed
            .iter()
            .map(|(user, state)| AnnouncePresence { user: user.clone(), state: *state, at }.into());
        let outcomes = self.lanes.commit(&Actor::SYSTEM, commands.collect()).await;
        let failed = changed.into_iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_err());
        shard.lock().queue_announcements(failed.map(|((user, _), _)| user));
        outcomes.iter().flatten().count()
    }
}

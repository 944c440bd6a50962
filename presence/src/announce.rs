//! Turns changes of state into webhooks. The lane stores what was last announced, so a shard's new
//! owner neither repeats an `online` nor misses an `offline`.

use parking_lot::Mutex;
use tidings_bus::Lease;
use tidings_delivery::command::{Actor, Command, LaneClient, UserCommand};
use tidings_schema::{row::Range, tables};
use tidings_store::{Result, UnlessUnreadable};

use crate::{Presence, TICK, shard::Shard};

const USERS_AT_ONCE: usize = 512;

impl Presence {
    /// Never returns.
    pub(crate) async fn keep_announcing(&self, lease: &Lease, shard: &Mutex<Shard>) {
        let mut unchecked = 0..tables::ANNOUNCED_BUCKETS;
        loop {
            while shard.lock().is_settled()
                && !unchecked.is_empty()
                && self
                    .check_bucket(lease.shard, unchecked.start, shard)
                    .await
                    .unless_unreadable()
                    .is_ok()
            {
                unchecked.start += 1;
            }
            if !lease.is_held() || self.announce_some(shard).await < USERS_AT_ONCE {
                tokio::time::sleep(TICK).await;
            }
        }
    }

    /// Has those looked at again who were connected when an earlier owner last told of them.
    async fn check_bucket(&self, index: u16, bucket: u32, shard: &Mutex<Shard>) -> Result<()> {
        let mut after = None;
        loop {
            let range = Range::first(USERS_AT_ONCE).above(after);
            let users = self.store.scan(tables::announced(index, bucket), range).await?;
            after = users.get(USERS_AT_ONCE - 1).map(|(user, _)| user.clone());
            shard.lock().announce(users.into_iter().map(|(user, _)| user));
            if after.is_none() {
                return Ok(());
            }
        }
    }

    /// Returns how many were stored.
    async fn announce_some(&self, shard: &Mutex<Shard>) -> usize {
        let (changed, at) = (shard.lock().take_announcements(USERS_AT_ONCE), self.clock.now_ms());
        let commands = changed.iter().map(|(user, state)| {
            Command::About(user.clone(), UserCommand::Presence { state: *state, at })
        });
        let outcomes =
            LaneClient::new(&self.bus, self.lanes).commit(&Actor::SYSTEM, commands.collect()).await;
        let failed = changed.into_iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_err());
        shard.lock().announce(failed.map(|((user, _), _)| user));
        outcomes.iter().flatten().count()
    }
}

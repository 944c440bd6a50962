//! This node's view of all presence shards.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use tidings_bus::Bus;
use tidings_idgen::Clock;
use tidings_protocol::{Error, ErrorCode, Presence, PresenceState, UserId};
use tidings_queries::PresenceLookup;
use tidings_schema::Lanes;
use tokio::time::timeout;

use super::{
    link::{self, Shard},
    table::Table,
};
use crate::hub::Outbox;

/// Long enough for a shard to move to another node.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(8);

pub struct Presences {
    lanes: Lanes,
    shards: Arc<[Shard]>,
    clock: Clock,
}

impl Presences {
    pub fn start(bus: &Bus, lanes: Lanes, clock: Clock) -> Arc<Self> {
        let shards = lanes.all().map(|_| Shard::default()).collect();
        link::start(bus, lanes, &shards);
        Arc::new(Self { lanes, shards, clock })
    }

    pub(super) fn set_state(&self, outbox: &Arc<Outbox>, state: PresenceState) {
        let now_ms = self.clock.now_ms();
        self.change(&outbox.user, |table| table.set(outbox, state, now_ms));
    }

    /// Changes the table of `user`'s shard, and wakes the task that reports changes to its owner.
    pub(crate) fn change<T>(&self, user: &UserId, change: impl FnOnce(&mut Table) -> T) -> T {
        let shard = &self.shards[usize::from(self.lanes.of_user(user))];
        let outcome = change(&mut shard.table.lock());
        shard.report_needed.notify_one();
        outcome
    }

    pub(crate) fn read<T>(&self, user: &UserId, read: impl FnOnce(&Table) -> T) -> T {
        read(&self.shards[usize::from(self.lanes.of_user(user))].table.lock())
    }

    pub(crate) fn forget(&self, erased: &UserId) {
        self.change(erased, |table| table.forget(erased));
    }

    /// Returns once the owners have been told of all changes so far.
    pub(crate) async fn flush(&self) {
        let flushes = self.shards.iter().map(|shard| async {
            // Wait for two reports, because the first may have begun before this call.
            for _ in 0..2 {
                let reported = shard.reported.notified();
                shard.report_needed.notify_one();
                reported.await;
            }
        });
        futures_util::future::join_all(flushes).await;
    }
}

#[async_trait]
impl PresenceLookup for Presences {
    async fn lookup(
        &self,
        viewer: Option<&UserId>,
        users: &[UserId],
    ) -> Result<Vec<Presence>, Error> {
        let answers: Vec<_> =
            users.iter().map(|user| self.change(user, |table| table.request_once(user))).collect();
        let all = async {
            let mut shown = Vec::with_capacity(users.len());
            for (user, answer) in users.iter().zip(answers) {
                shown.push(answer.await.ok()?.shown_to(viewer.unwrap_or(user), user));
            }
            Some(shown)
        };
        timeout(LOOKUP_TIMEOUT, all).await.ok().flatten().ok_or_else(not_known)
    }
}

pub fn not_known() -> Error {
    ErrorCode::Unavailable.because("presence is not known just now")
}

//! The tail of a snapshot: the user's inbox after its cursor.

use std::{collections::BTreeSet, sync::Arc};

use tidings_protocol::{ConversationId, EventId, Kind, UserId};
use tidings_schema::{
    Checkpoint, Cursor, Event, IdParts,
    ids::{first_id_at, kind_of},
    lists::Upkeep,
    row::Range,
    tables,
};

use super::Snapshots;
use crate::{Result, Store};

/// Far less than the time by which an inbox row outlives its retention.
const HORIZON_TRUSTED_MS: u64 = 2000;
/// How far a lane's ids may have run ahead of this node's clock since the horizon was read.
const CLOCK_SKEW_MS: u64 = 3_600_000;
const ROWS_PER_READ: usize = 2048;
/// A tail of more rows is worth folding into its snapshot.
const SHORT_TAIL: usize = 16;
/// So is one that reaches back further than this, or than half of the retention.
const OLD_TAIL_MS: u64 = 86_400_000;
/// A reader scans the list itself rather than correct a snapshot by more events than this.
const LONGEST_TAIL: usize = 32_768;

/// The lanes' checkpoints, which tell how far inboxes reach in both directions.
pub(super) struct Horizon {
    read_ms: u64,
    checkpoints: Vec<Checkpoint>,
    highest: EventId,
}

pub struct Tail {
    /// The snapshot's cursor, in the current epoch.
    start: Cursor,
    /// One for each row, in id order. Of an event in a conversation only the conversation is kept.
    pub events: Vec<Event>,
    /// The id at which reading stopped, if there may be more.
    cut: Option<EventId>,
    pub is_worth_folding: bool,
}

impl Tail {
    pub fn is_whole(&self) -> bool {
        self.cut.is_none()
    }

    /// The groups and direct conversations that may have changed.
    pub fn chats(&self) -> BTreeSet<ConversationId> {
        let all = self.events.iter().filter_map(Event::conversation);
        all.filter(|id| kind_of(*id) != Kind::Channel).collect()
    }

    /// The cursor of a snapshot that has taken this in. `committed` must be from before the read.
    pub fn end(&self, committed: &Cursor) -> Cursor {
        let mut cursor = self.start.clone();
        match self.cut {
            Some(cut) => cursor.pass(cut, committed),
            None => cursor.merge(committed),
        }
        cursor
    }
}

impl Store {
    /// How far the lanes have committed. Tails that are read afterwards reach at least this far.
    pub async fn committed(&self) -> Result<Option<Cursor>> {
        let Some(snapshots) = &self.snapshots else { return Ok(None) };
        let horizon = self.read_horizon(snapshots).await?;
        Ok(Some(snapshots.dataset.place(horizon.checkpoints.iter().map(|lane| lane.last_id))))
    }

    async fn read_horizon(&self, snapshots: &Snapshots) -> Result<Arc<Horizon>> {
        let read_ms = snapshots.clock.now_ms();
        let checkpoints = self.checkpoints(&snapshots.dataset).await?;
        let mut known = snapshots.horizon.lock();
        let ids = checkpoints.iter().map(|lane| lane.last_id);
        let highest = ids.chain(known.as_ref().map(|old| old.highest)).max().unwrap_or_default();
        Ok(known.insert(Arc::new(Horizon { read_ms, checkpoints, highest })).clone())
    }

    /// Reads about `limit` events at most. Returns `None` if the inbox cannot tell what has changed
    /// since the cursor, because part of it has expired or the data was restored.
    ///
    /// It includes commits that are still being applied. A commit's inbox rows are stored before
    /// its other changes to a list, so the tail covers all that the caller has read before.
    pub async fn tail(&self, user: &UserId, cursor: &Cursor, limit: usize) -> Result<Option<Tail>> {
        let Some(snapshots) = &self.snapshots else { return Ok(None) };
        let Some(start) = snapshots.dataset.honour_saved(cursor.clone()) else { return Ok(None) };
        let (now_ms, known) = (snapshots.clock.now_ms(), snapshots.horizon.lock().clone());
        let horizon = match known.filter(|it| it.read_ms.abs_diff(now_ms) < HORIZON_TRUSTED_MS) {
            Some(horizon) => horizon,
            None => self.read_horizon(snapshots).await?,
        };
        let lanes = || start.lanes().iter().zip(&horizon.checkpoints);
        if lanes().any(|(id, lane)| id.unix_ms() < lane.retention.floor_ms(now_ms)) {
            return Ok(None);
        }
        let is_old = lanes().any(|(id, lane)| {
            let half = lane.retention.keep_ms().map_or(u64::MAX, |keep_ms| keep_ms / 2);
            now_ms.saturating_sub(id.unix_ms()) > OLD_TAIL_MS.min(half)
        });

        let last = first_id_at(now_ms.max(horizon.highest.unix_ms()) + CLOCK_SKEW_MS);
        let (mut events, mut scanned, mut rows, mut cut) = (Vec::new(), start.lowest(), 0, None);
        let mut bucket = tables::time_bucket(scanned);
        while bucket <= tables::time_bucket(last) && cut.is_none() {
            let range = Range::first(ROWS_PER_READ).above(Some(scanned));
            let page = self.scan(tables::inbox(user, bucket), range).await?;
            rows += page.len();
            let full = page.get(ROWS_PER_READ - 1).map(|(id, _)| *id);
            let unseen = page.into_iter().filter(|(id, _)| !start.has_seen(*id));
            events.extend(unseen.map(|(_, row)| reduced(row.last)));
            match full {
                Some(id) => (scanned, cut) = (id, (events.len() >= limit).then_some(id)),
                None => bucket += 1,
            }
        }
        Ok(Some(Tail { start, events, cut, is_worth_folding: is_old || rows > SHORT_TAIL }))
    }

    /// The whole tail, for a reader. `None` means that the list must be scanned.
    pub(super) async fn whole_tail(&self, user: &UserId, cursor: &Cursor) -> Result<Option<Tail>> {
        let tail = self.tail(user, cursor, LONGEST_TAIL).await?;
        if tail.as_ref().is_some_and(|tail| tail.is_worth_folding) {
            self.ask_for_upkeep(user, Upkeep::Fold);
        }
        Ok(tail.filter(Tail::is_whole))
    }
}

/// Some events hold kilobytes of data, which a tail does not need.
fn reduced(event: Event) -> Event {
    event.conversation().map_or(event, |conversation| Event::Touched { conversation })
}

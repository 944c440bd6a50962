//! Writing a backup's rows into an empty store, perhaps over more lanes than they had.

use std::{collections::BTreeMap, mem::take};

use tidings_idgen::{Clock, Snowflake};
use tidings_protocol::EventId;
use tidings_schema::{
    Checkpoint, Dataset, IdParts, Lanes,
    format::{Unreadable, decode},
    row::{Key, Part, Row},
    tables::{self, Table},
};

use crate::{Result, Store};

const BYTES_AT_ONCE: usize = 2 << 20;
/// What a row counts for besides its value.
const ROW_BYTES: usize = 256;

/// Nothing else may be using the store, and any journals must be empty.
pub struct Restore<'a> {
    store: &'a Store,
    /// No fewer than the backup has, since ids of a lane that is gone would never be read.
    lanes: Lanes,
    clock: Clock,
    waiting: BTreeMap<Key, Row>,
    waiting_bytes: usize,
    dataset: Option<Dataset>,
    checkpoints: BTreeMap<Key, Checkpoint>,
}

impl<'a> Restore<'a> {
    pub fn new(store: &'a Store, lanes: Lanes, clock: Clock) -> Self {
        let (waiting, waiting_bytes, dataset, checkpoints) = Default::default();
        Self { store, lanes, clock, waiting, waiting_bytes, dataset, checkpoints }
    }

    pub async fn add(&mut self, rows: Vec<Row>) -> Result<()> {
        for mut row in rows {
            let value = row.value.as_deref().unwrap_or_default();
            match (row.key.partition.table, &row.key.item) {
                (Table::Dataset, _) => self.dataset = Some(decode(value)?),
                (Table::Checkpoints, _) => drop(self.checkpoints.insert(row.key, decode(value)?)),
                (table, item) => {
                    self.waiting_bytes += ROW_BYTES + value.len();
                    // Chores and webhooks stay with their lane, but these must follow their user.
                    if let (Table::Announced, Part::Text(user)) = (table, item) {
                        row.key = tables::announced_state(self.lanes.of_user(user), user).key;
                    }
                    self.waiting.insert(row.key.clone(), row);
                }
            }
        }
        if self.waiting_bytes >= BYTES_AT_ONCE { self.flush().await } else { Ok(()) }
    }

    async fn flush(&mut self) -> Result<()> {
        let rows: Vec<_> = take(&mut self.waiting).into_values().collect();
        self.waiting_bytes = 0;
        self.store.write(&rows, self.clock.now_ms()).await
    }

    /// Opens a new epoch, so that a cursor from after the backup gets `reset`.
    pub async fn finish(mut self) -> Result<()> {
        self.flush().await?;
        let (store, now_ms) = (self.store, self.clock.now_ms());
        let old = self.dataset.ok_or(Unreadable::Damaged)?;
        let stored = |lane| self.checkpoints.get(&tables::checkpoint(lane).key).cloned();
        let last_ms =
            self.checkpoints.values().map(|one| one.last_id).fold(old.created, Ord::max).unix_ms();
        for lane in self.lanes.all() {
            // A lane may get any conversation, and its ids must go on rising.
            let moved = || Checkpoint {
                last_id: EventId(Snowflake::from_parts(last_ms + 1, lane, 0).0),
                ..stored(lane).unwrap_or_else(|| Checkpoint {
                    retention: stored(0).unwrap_or_default().retention,
                    ..Checkpoint::default()
                })
            };
            let checkpoint = if self.lanes == old.lanes { stored(lane) } else { Some(moved()) };
            if let Some(checkpoint) = checkpoint {
                let stamp = store.stamp(now_ms);
                let row = tables::checkpoint(lane).put(&Checkpoint { stamp, ..checkpoint });
                store.backend.apply(&[&row], stamp).await?;
            }
        }
        let dataset = old.with_lanes(self.lanes);
        store.write(&[tables::dataset().put(&dataset)], now_ms).await?;
        store.restart_journals(&dataset, now_ms).await
    }
}

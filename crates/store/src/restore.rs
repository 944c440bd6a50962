//! Writing a backup's rows into an empty store, perhaps over more lanes than they had.

use std::{collections::BTreeMap, mem::take};

use tidings_idgen::{Clock, Snowflake};
use tidings_protocol::EventId;
use tidings_schema::{
    Checkpoint, Dataset, IdParts, Lanes,
    file::File,
    format::{Unreadable, decode, encode},
    row::{Key, Part, Row},
    tables::{self, Table},
};

use crate::{Result, Store};

const BATCH_BYTES: usize = 2 << 20;
/// The overhead that is counted for each row, besides its value.
const ROW_BYTES: usize = 256;

/// A restore in progress. Nothing else may be using the store, and any journals must be empty.
pub struct Restore<'a> {
    store: &'a Store,
    /// At least as many lanes as the backup has, since the ids of a removed lane would never be
    /// read.
    lanes: Lanes,
    clock: Clock,
    pending: BTreeMap<Key, Row>,
    pending_bytes: usize,
    dataset: Option<Dataset>,
    checkpoints: BTreeMap<Key, Checkpoint>,
}

impl<'a> Restore<'a> {
    pub fn new(store: &'a Store, lanes: Lanes, clock: Clock) -> Self {
        let (pending, pending_bytes, dataset, checkpoints) = Default::default();
        Self { store, lanes, clock, pending, pending_bytes, dataset, checkpoints }
    }

    pub async fn add(&mut self, rows: Vec<Row>) -> Result<()> {
        for mut row in rows {
            let value = row.value.as_deref().unwrap_or_default();
            match (row.key.partition.table, &row.key.item) {
                (Table::Dataset, _) if row.key == tables::dataset().key => {
                    self.dataset = Some(decode(value)?)
                }
                (Table::Checkpoints, _) => drop(self.checkpoints.insert(row.key, decode(value)?)),
                (Table::Files, _) => {
                    self.pending_bytes += ROW_BYTES + value.len();
                    // A backup has no bytes of an unfinished upload, so that starts again.
                    if let Some(mut file) =
                        decode::<File>(value).ok().filter(|one| !one.is_complete())
                    {
                        file.contents.pieces.clear();
                        row.value = Some(encode(&file));
                    }
                    self.pending.insert(row.key.clone(), row);
                }
                (table, item) => {
                    self.pending_bytes += ROW_BYTES + value.len();
                    // Background and webhook jobs stay in their lane, but presence rows move to
                    // their user's new lane.
                    if let (Table::Announced, Part::Text(user)) = (table, item) {
                        row.key = tables::announced_state(self.lanes.of_user(user), user).key;
                    }
                    self.pending.insert(row.key.clone(), row);
                }
            }
        }
        if self.pending_bytes >= BATCH_BYTES { self.flush().await } else { Ok(()) }
    }

    async fn flush(&mut self) -> Result<()> {
        let rows: Vec<_> = take(&mut self.pending).into_values().collect();
        self.pending_bytes = 0;
        self.store.write(&rows, self.clock.now_ms()).await
    }

    /// Opens a new epoch, so that a cursor from after the backup gets `reset`. `copy` tells the
    /// restored data from its source.
    pub async fn finish(mut self, copy: Option<u32>) -> Result<()> {
        self.flush().await?;
        let (store, now_ms) = (self.store, self.clock.now_ms());
        let old = self.dataset.ok_or(Unreadable::Damaged)?;
        let stored = |lane| self.checkpoints.get(&tables::checkpoint(lane).key).cloned();
        let last_ms =
            self.checkpoints.values().map(|one| one.last_id).fold(old.created, Ord::max).unix_ms();
        for lane in self.lanes.all() {
            // Any conversation may move to this lane, so its ids must start above every old id.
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
        let mut dataset = old.with_lanes(self.lanes);
        dataset.copy = copy.or(dataset.copy);
        store.write(&[tables::dataset().put(&dataset)], now_ms).await?;
        store.restart_journals(&dataset, now_ms).await
    }
}

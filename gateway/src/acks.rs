//! Devices' saved cursors. Acknowledgements are frequent, so they are merged and stored together.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc, time::Duration};

use indexmap::IndexMap;
use parking_lot::Mutex;
use tidings_idgen::Clock;
use tidings_protocol::{Name, UserId, limits::DEVICES_PER_USER};
use tidings_schema::{
    Cursor, Dataset,
    record::SavedCursor,
    row::{Range, Row},
    tables,
};
use tidings_store::{Result, Store};
use tokio::sync::{Notify, oneshot};

const FLUSH_INTERVAL: Duration = Duration::from_millis(800);
/// Far longer than another gateway takes between reading a cursor and writing it.
const RECHECK_DELAY: Duration = Duration::from_millis(500);
/// A batch is written in up to this many parts, so that commits can be written in between.
const PARTS: usize = 16;
const SMALLEST_PART: usize = 64;
/// Cursors are kept far longer than inbox rows, so that a device that was away too long gets
/// `reset` instead of a silent gap.
const CURSOR_RETENTION_MS: u64 = 2 * 365 * 86_400_000;
/// A batch that failed is retried only if it has at most this many users, which bounds memory.
const MAX_RETRIED_USERS: usize = 100_000;

/// Ordered by arrival, so that the simulation splits a batch the same way in every run.
type ByUser = IndexMap<UserId, Vec<SavedCursor>, foldhash::fast::RandomState>;

/// A device's last acknowledgement.
pub struct DeviceCursor {
    pub device: Option<Name>,
    /// Translated to the current epoch, unless it is obsolete.
    pub cursor: Cursor,
    /// The cursor belongs to a history that a restore or a reset has discarded.
    pub is_obsolete: bool,
}

pub struct Acks {
    store: Store,
    dataset: Arc<Dataset>,
    clock: Clock,
    state: Mutex<State>,
    urgent: Notify,
}

#[derive(Default)]
struct State {
    waiting: ByUser,
    writing: Arc<ByUser>,
    listeners: Vec<oneshot::Sender<Result<()>>>,
}

impl Acks {
    pub(crate) fn start(store: Store, dataset: Arc<Dataset>, clock: Clock) -> Arc<Self> {
        let acks = Arc::new(Self {
            store,
            dataset,
            clock,
            state: Mutex::default(),
            urgent: Notify::new(),
        });
        tokio::spawn(acks.clone().keep_storing());
        acks
    }

    pub(crate) fn record(&self, user: &UserId, saved: SavedCursor) {
        merge(self.state.lock().waiting.entry(user.clone()).or_default(), saved);
    }

    /// Returns once every acknowledgement recorded so far is stored.
    pub(crate) async fn flush(&self) -> Result<()> {
        let (listener, outcome) = oneshot::channel();
        self.state.lock().listeners.push(listener);
        self.urgent.notify_one();
        outcome
            .await
            .unwrap_or_else(|_| Err(tidings_store::Error::Unavailable("shutting down".into())))
    }

    /// Called when a connection closes, because its device may reconnect through another gateway.
    pub(crate) fn flush_soon(&self, user: &UserId) {
        if self.state.lock().waiting.contains_key(user) {
            self.urgent.notify_one();
        }
    }

    /// Returns the cursor of each of the user's devices, ordered by name.
    pub async fn saved(&self, user: &UserId) -> Result<Vec<DeviceCursor>> {
        // Memory is read before the store, or a cursor that is being written could be missed in both.
        let unstored: Vec<_> = {
            let state = self.state.lock();
            state
                .writing
                .get(user)
                .into_iter()
                .chain(state.waiting.get(user))
                .flatten()
                .cloned()
                .collect()
        };
        let stored =
            self.store.scan(tables::cursors(user), Range::first(tables::STORED_DEVICES)).await?;
        let (mut valid, mut all) = (Vec::new(), BTreeMap::new());
        for saved in stored.into_iter().map(|(_, saved)| saved).chain(unstored) {
            match self.dataset.honour_saved(saved.cursor.clone()) {
                Some(cursor) => merge(&mut valid, SavedCursor { cursor, ..saved }),
                None => drop(all.insert(saved.device, (saved.cursor, true))),
            }
        }
        all.extend(valid.into_iter().map(|saved| (saved.device, (saved.cursor, false))));
        Ok(all
            .into_iter()
            .map(|(device, (cursor, is_obsolete))| DeviceCursor { device, cursor, is_obsolete })
            .collect())
    }

    /// Deletes the cursors of a user's least recent devices beyond the limit, but never `device`'s.
    pub(crate) async fn forget_oldest(
        &self,
        user: &UserId,
        device: Option<&Name>,
        saved: &mut Vec<DeviceCursor>,
    ) {
        saved.sort_by_key(|one| Reverse((one.device.as_ref() == device, one.cursor.highest())));
        let forgotten = saved
            .drain(DEVICES_PER_USER.min(saved.len())..)
            .map(|one| tables::cursor(user, one.device.as_ref()).delete());
        // After a failure, the next `hello` tries again.
        drop(self.store.write(&forgotten.collect::<Vec<_>>(), self.clock.now_ms()).await);
    }

    async fn keep_storing(self: Arc<Self>) {
        loop {
            drop(tokio::time::timeout(FLUSH_INTERVAL, self.urgent.notified()).await);
            let (batch, listeners) = {
                let mut state = self.state.lock();
                state.writing = Arc::new(std::mem::take(&mut state.waiting));
                (state.writing.clone(), std::mem::take(&mut state.listeners))
            };
            let outcome = self.store_batch(&batch).await;
            if outcome.is_err() && batch.len() <= MAX_RETRIED_USERS {
                each(&batch).for_each(|(user, saved)| self.record(user, saved.clone()));
            }
            self.state.lock().writing = Arc::default();
            if outcome.is_ok() && !batch.is_empty() && self.store.backend().is_shared() {
                tokio::spawn(self.clone().recheck(batch));
            }
            listeners.into_iter().for_each(|listener| drop(listener.send(outcome.clone())));
        }
    }

    /// A device that moves has cursors waiting on two gateways. If both store theirs at once, the
    /// older one may land last. So each gateway looks again, and repeats what was overwritten.
    async fn recheck(self: Arc<Self>, batch: Arc<ByUser>) {
        tokio::time::sleep(RECHECK_DELAY).await;
        let mut quiet = Vec::new();
        for (user, saved) in each(&batch) {
            let mut state = self.state.lock();
            let mut devices = state.waiting.get_mut(user).into_iter().flatten();
            match devices.find(|next| next.device == saved.device) {
                // The device's next write can carry this cursor, which saves the read.
                Some(next) => next.cursor.merge(&saved.cursor),
                None => quiet.push((user, saved)),
            }
        }
        for part in quiet.chunks(part_size(quiet.len())) {
            let Ok(stored) = self.stored(part).await else { return };
            for (&(user, saved), stored) in part.iter().zip(stored) {
                // A cursor that is gone was deleted on purpose.
                if stored.is_some_and(|stored| !stored.covers(&saved.cursor)) {
                    self.record(user, saved.clone());
                    self.urgent.notify_one();
                }
            }
        }
    }

    /// Reads these devices' cursors. One that is unreadable or obsolete counts as absent.
    async fn stored(&self, devices: &[(&UserId, &SavedCursor)]) -> Result<Vec<Option<Cursor>>> {
        let slots: Vec<_> = devices
            .iter()
            .map(|(user, saved)| tables::cursor(user, saved.device.as_ref()))
            .collect();
        let rows = self.store.get_each(slots).await?.into_iter();
        Ok(rows.map(|row| self.dataset.honour(row.ok()??.cursor)).collect())
    }

    async fn store_batch(&self, batch: &ByUser) -> Result<()> {
        let all: Vec<_> = each(batch).collect();
        for part in all.chunks(part_size(all.len())) {
            self.store_part(part).await?;
        }
        Ok(())
    }

    async fn store_part(&self, part: &[(&UserId, &SavedCursor)]) -> Result<()> {
        let before = self.stored(part).await?;
        let now_ms = self.clock.now_ms();
        let rows = part.iter().zip(before).map(|(&(user, saved), before)| -> Row {
            let mut saved = saved.clone();
            if let Some(before) = before {
                saved.cursor.merge(&before);
            }
            tables::cursor(user, saved.device.as_ref())
                .put(&saved)
                .expiring(Some(now_ms + CURSOR_RETENTION_MS))
        });
        self.store.write(&rows.collect::<Vec<_>>(), now_ms).await
    }
}

/// A cursor never moves back, even if another tab of the same device acknowledges an older one.
fn merge(devices: &mut Vec<SavedCursor>, saved: SavedCursor) {
    match devices.iter_mut().find(|known| known.device == saved.device) {
        Some(known) => known.cursor.merge(&saved.cursor),
        None => devices.push(saved),
    }
}

fn part_size(cursors: usize) -> usize {
    cursors.div_ceil(PARTS).max(SMALLEST_PART)
}

fn each(batch: &ByUser) -> impl Iterator<Item = (&UserId, &SavedCursor)> {
    batch.iter().flat_map(|(user, devices)| devices.iter().map(move |saved| (user, saved)))
}

//! Devices' saved cursors. Acknowledgements are frequent, so they are merged and stored together.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc, time::Duration};

use foldhash::HashMap;
use parking_lot::Mutex;
use tidings_protocol::{Name, UserId, limits::DEVICES_PER_USER};
use tidings_schema::{
    Cursor,
    record::SavedCursor,
    row::{Range, Row},
    tables,
};
use tidings_store::Result;
use tokio::sync::{Notify, oneshot};

use crate::Gateway;

const INTERVAL: Duration = Duration::from_millis(800);
/// A batch is stored in up to this many parts, so that messages do not wait for all of it.
const PARTS: usize = 16;
const SMALLEST_PART: usize = 64;
/// Far beyond the inbox, so that a device that was away too long gets `reset` and not a silent gap.
const KEEP_MS: u64 = 2 * 365 * 86_400_000;
/// Users whose acknowledgements are kept for another try while the store fails.
const UNSTORED_USERS: usize = 100_000;

type ByUser = HashMap<UserId, Vec<SavedCursor>>;

#[derive(Default)]
pub struct Acks {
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
    pub fn record(&self, user: &UserId, saved: SavedCursor) {
        merge(self.state.lock().waiting.entry(user.clone()).or_default(), saved);
    }

    /// Returns once all that was recorded is stored.
    pub async fn stored(&self) -> Result<()> {
        let (listener, outcome) = oneshot::channel();
        self.state.lock().listeners.push(listener);
        self.urgent.notify_one();
        outcome
            .await
            .unwrap_or_else(|_| Err(tidings_store::Error::Unavailable("shutting down".into())))
    }

    /// For when a connection closes, since its device may come back through another gateway.
    pub fn hurry(&self, user: &UserId) {
        if self.state.lock().waiting.contains_key(user) {
            self.urgent.notify_one();
        }
    }
}

/// An acknowledgement is never taken back, even by another tab of the same device.
fn merge(devices: &mut Vec<SavedCursor>, saved: SavedCursor) {
    match devices.iter_mut().find(|known| known.device == saved.device) {
        Some(known) => known.cursor.merge(&saved.cursor),
        None => devices.push(saved),
    }
}

/// A device's last acknowledgement.
pub struct Saved {
    pub device: Option<Name>,
    /// In the current epoch, unless it is void.
    pub cursor: Cursor,
    /// It is of a history that this data does not continue.
    pub is_void: bool,
}

/// One for each device, by name.
pub async fn saved(gateway: &Gateway, user: &UserId) -> Result<Vec<Saved>> {
    // Before the store, or an acknowledgement could pass from here to there unseen.
    let unstored: Vec<_> = {
        let state = gateway.acks.state.lock();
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
        gateway.store.scan(tables::cursors(user), Range::first(tables::STORED_DEVICES)).await?;
    let (mut honoured, mut all) = (Vec::new(), BTreeMap::new());
    for saved in stored.into_iter().map(|(_, saved)| saved).chain(unstored) {
        match gateway.dataset.honour_saved(saved.cursor.clone()) {
            Some(cursor) => merge(&mut honoured, SavedCursor { cursor, ..saved }),
            None => drop(all.insert(saved.device, (saved.cursor, true))),
        }
    }
    all.extend(honoured.into_iter().map(|saved| (saved.device, (saved.cursor, false))));
    Ok(all
        .into_iter()
        .map(|(device, (cursor, is_void))| Saved { device, cursor, is_void })
        .collect())
}

/// Keeps a user's devices within their limit. The one that is connecting is never forgotten.
pub async fn forget_oldest(
    gateway: &Gateway,
    user: &UserId,
    device: Option<&Name>,
    saved: &mut Vec<Saved>,
) {
    saved.sort_by_key(|one| Reverse((one.device.as_ref() == device, one.cursor.highest())));
    let forgotten = saved
        .drain(DEVICES_PER_USER.min(saved.len())..)
        .map(|one| tables::cursor(user, one.device.as_ref()).delete());
    // The next hello tries again.
    drop(gateway.store.write(&forgotten.collect::<Vec<_>>(), gateway.clock.now_ms()).await);
}

pub async fn keep_storing(gateway: Arc<Gateway>) {
    let acks = &gateway.acks;
    loop {
        drop(tokio::time::timeout(INTERVAL, acks.urgent.notified()).await);
        let (batch, listeners) = {
            let mut state = acks.state.lock();
            state.writing = Arc::new(std::mem::take(&mut state.waiting));
            (state.writing.clone(), std::mem::take(&mut state.listeners))
        };
        let outcome = store(&gateway, &batch).await;
        if outcome.is_err() && batch.len() <= UNSTORED_USERS {
            each(&batch).for_each(|(user, saved)| acks.record(user, saved.clone()));
        }
        acks.state.lock().writing = Arc::default();
        listeners.into_iter().for_each(|listener| drop(listener.send(outcome.clone())));
    }
}

fn each(batch: &ByUser) -> impl Iterator<Item = (&UserId, &SavedCursor)> {
    batch.iter().flat_map(|(user, devices)| devices.iter().map(move |saved| (user, saved)))
}

async fn store(gateway: &Gateway, batch: &ByUser) -> Result<()> {
    let all: Vec<_> = each(batch).collect();
    for part in all.chunks(all.len().div_ceil(PARTS).max(SMALLEST_PART)) {
        store_part(gateway, part).await?;
    }
    Ok(())
}

async fn store_part(gateway: &Gateway, part: &[(&UserId, &SavedCursor)]) -> Result<()> {
    let slots: Vec<_> =
        part.iter().map(|(user, saved)| tables::cursor(user, saved.device.as_ref())).collect();
    let before = gateway.store.get_each(slots).await?;
    let now_ms = gateway.clock.now_ms();
    let rows = part.iter().zip(before).map(|(&(user, saved), before)| -> Row {
        let mut saved = saved.clone();
        // One that is unreadable is overwritten.
        if let Some(before) =
            before.ok().flatten().and_then(|before| gateway.dataset.honour(before.cursor))
        {
            saved.cursor.merge(&before);
        }
        tables::cursor(user, saved.device.as_ref()).put(&saved).expiring(Some(now_ms + KEEP_MS))
    });
    gateway.store.write(&rows.collect::<Vec<_>>(), now_ms).await
}

//! A shard as searches and `tidings health` see it.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tidings_protocol::admin::BuildProgress;
use tokio::{sync::Semaphore, task::spawn_blocking};

use super::batch::Pending;
use crate::{
    index::Index,
    lookup::{Candidates, Lookup, ScopeList, ScopeMap},
    metrics::Metrics,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ShardStatus {
    pub is_ready: bool,
    pub messages: u64,
    pub bytes: u64,
    pub building: Option<BuildProgress>,
}

#[derive(Default)]
pub struct Shard(pub(super) Mutex<View>);

#[derive(Default)]
pub(super) struct View {
    pub index: Option<Arc<Index>>,
    pub pending: Pending,
    pub building: Option<BuildProgress>,
    /// Whether it has read the log up to a recent change.
    pub is_current: bool,
    pub failure: Option<String>,
    /// Whether a rewrite waits for disk space.
    pub lacks_room: bool,
    /// Why a search could not read the files. The indexer then checks them.
    pub read_failure: Option<tantivy::TantivyError>,
}

impl View {
    fn is_ready(&self) -> bool {
        let is_readable = self.index.is_some() && self.read_failure.is_none();
        is_readable && self.building.is_none() && self.is_current
    }
}

/// Limits the threads that search at once, so that some cores are left for messages.
pub struct Searchers {
    quick: Arc<Semaphore>,
    /// A strict lookup is slow, so no other kind waits behind one.
    strict: Arc<Semaphore>,
}

impl Searchers {
    pub fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            quick: Semaphore::new((cores / 2).max(2)).into(),
            strict: Semaphore::new((cores / 4).max(1)).into(),
        }
    }

    async fn run<F>(&self, is_strict: bool, search: F) -> tantivy::Result<Candidates>
    where
        F: FnOnce() -> tantivy::Result<Candidates> + Send + 'static,
    {
        let turn = if is_strict { &self.strict } else { &self.quick }.clone().acquire_owned().await;
        // The thread goes on if the caller gives up, so it keeps the turn.
        let search = move || (search(), turn).0;
        spawn_blocking(search).await.map_err(std::io::Error::other)?
    }
}

impl Shard {
    pub fn status(&self) -> ShardStatus {
        let view = self.0.lock();
        let stored = view.index.as_ref().map(|index| index.snapshot());
        let (messages, bytes) = stored.map_or((0, 0), |stored| (stored.messages, stored.bytes));
        let pending = view.pending.0.iter().map(|batch| batch.documents.len() as u64);
        let messages = messages + pending.sum::<u64>();
        ShardStatus { is_ready: view.is_ready(), messages, bytes, building: view.building }
    }

    pub fn failure(&self) -> Option<String> {
        let view = self.0.lock();
        let lack = "the disk is too full for a rewrite, so erased words stay in it";
        view.failure.clone().or_else(|| view.lacks_room.then(|| lack.into()))
    }

    pub async fn search(
        &self,
        (lookup, scope): (Arc<Lookup>, ScopeList),
        searchers: &Searchers,
        metrics: &Metrics,
    ) -> Candidates {
        let (snapshot, pending, is_ready) = {
            let view = self.0.lock();
            let Some(index) = &view.index else { return Candidates::missing() };
            (index.snapshot(), view.pending.clone(), view.is_ready())
        };
        let (entry, mut counter) = (snapshot.cache.entry(&lookup, &scope), &metrics.cache_hits);
        let stored = entry.get_or_try_init(|| {
            counter = &metrics.cache_misses;
            let (lookup, scope) = (lookup.clone(), ScopeMap::new(&scope));
            searchers.run(lookup.is_strict, move || snapshot.search(&lookup, &scope))
        });
        let mut found = stored.await.cloned();
        counter.inc();
        if !pending.0.is_empty()
            && let Ok(stored) = found
        {
            let search = move || Ok(pending.search(&lookup, &ScopeMap::new(&scope), stored));
            found = searchers.run(false, search).await;
        }
        match found {
            Ok(found) => Candidates { is_incomplete: !is_ready, ..found },
            Err(cause) => {
                self.0.lock().read_failure = Some(cause);
                Candidates::missing()
            }
        }
    }
}

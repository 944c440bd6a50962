//! The settled rows: one fjall keyspace per table.

use std::{io, path::Path, sync::Arc};

use bytes::Bytes;
use fjall::{
    AbstractTree, Database, Keyspace, KeyspaceCreateOptions,
    compaction::filter::{
        CompactionFilter, CompactionFilterResult, Context, Factory, ItemAccessor, Verdict,
    },
};
use tidings_idgen::Clock;
use tidings_schema::tables::Table;

use super::{
    codec::{self, RawKey, Span},
    recent::{Recent, Written, in_order},
};

const CACHE_BYTES: u64 = 64 << 20;
const OPEN_FILES: usize = 256;
/// Every read looks in each uncompacted run, so writing waits when there are this many.
const UNCOMPACTED_RUNS: usize = 24;

pub struct Trees {
    keyspaces: Vec<Keyspace>,
    database: Database,
}

impl Trees {
    pub fn open(path: &Path, clock: Clock) -> io::Result<Self> {
        let expiry: Arc<dyn Factory> = Arc::new(Expiry(clock));
        let database = Database::builder(path)
            .cache_size(CACHE_BYTES)
            .max_cached_files(Some(OPEN_FILES))
            .worker_threads_unchecked(0)
            .with_compaction_filter_factories(Arc::new(move |_| Some(expiry.clone())))
            .open()
            .map_err(plain)?;
        let keyspaces = Table::ALL
            .iter()
            .map(|table| database.keyspace(table.shape().name, KeyspaceCreateOptions::default));
        Ok(Self { keyspaces: keyspaces.collect::<fjall::Result<_>>().map_err(plain)?, database })
    }

    pub fn get(&self, table: Table, key: &[u8]) -> io::Result<Option<Bytes>> {
        Ok(self.keyspaces[table as usize]
            .get(key)
            .map_err(plain)?
            .map(|value| Bytes::copy_from_slice(&value)))
    }

    pub fn scan(
        &self,
        table: Table,
        span: &Span,
        descending: bool,
    ) -> impl Iterator<Item = io::Result<Written>> {
        in_order(self.keyspaces[table as usize].range::<&[u8], _>(span.bounds()), descending).map(
            |row| {
                let (key, value) = row.into_inner().map_err(plain)?;
                Ok((RawKey::from_slice(&key), Some(Bytes::copy_from_slice(&value))))
            },
        )
    }

    /// Writes the rows as sorted runs, which are on disk when this returns.
    pub fn ingest(&self, recent: &Recent) -> io::Result<()> {
        let ingest = |(table, keyspace): (&Table, &Keyspace)| {
            let mut run = keyspace.start_ingestion()?;
            for (key, value) in recent.table(*table) {
                match value {
                    Some(value) => run.write(&key[..], &value[..])?,
                    None => run.write_tombstone(&key[..])?,
                }
            }
            run.finish()
        };
        let tables = Table::ALL.iter().zip(&self.keyspaces);
        tables
            .filter(|(table, _)| !recent.table(**table).is_empty())
            .try_for_each(ingest)
            .map_err(plain)
    }

    /// Takes one step in each table, and returns whether any had one to take.
    pub fn compact(&self) -> io::Result<bool> {
        self.keyspaces.iter().try_fold(false, |has_stepped, keyspace| {
            let (tree, unread_below) =
                (&keyspace.tree, self.database.supervisor.snapshot_tracker.get_seqno_safe_to_gc());
            let before = tree.current_version().id();
            tree.compact(keyspace.config.compaction_strategy.clone(), unread_below)
                .map_err(|cause| plain(cause.into()))?;
            Ok(has_stepped || tree.current_version().id() != before)
        })
    }

    /// fjall holds back only the writes that go through its journal.
    pub fn compaction_is_behind(&self) -> bool {
        self.keyspaces.iter().any(|keyspace| keyspace.tree.l0_run_count() >= UNCOMPACTED_RUNS)
    }
}

/// fjall shows even a full disk as the dump of a nested enum.
fn plain(error: fjall::Error) -> io::Error {
    match error {
        fjall::Error::Io(cause) | fjall::Error::Storage(fjall::LsmError::Io(cause)) => cause,
        other => io::Error::other(other),
    }
}

struct Expiry(Clock);

struct ExpiredBy(u64);

impl Factory for Expiry {
    fn name(&self) -> &str {
        "expiry"
    }

    fn make_filter(&self, _: &Context) -> Box<dyn CompactionFilter> {
        Box::new(ExpiredBy(self.0.now_ms()))
    }
}

impl CompactionFilter for ExpiredBy {
    fn filter_item(&mut self, item: ItemAccessor<'_>, _: &Context) -> CompactionFilterResult {
        Ok(if codec::has_expired(&item.value()?, self.0) { Verdict::Remove } else { Verdict::Keep })
    }
}

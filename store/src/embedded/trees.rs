//! The settled rows: one fjall keyspace per table.

use std::{io, path::Path, sync::Arc};

use bytes::Bytes;
use fjall::{
    Database, KeyspaceCreateOptions,
    compaction::filter::Factory,
    config::{CompressionPolicy, FilterPolicy, PartitioningPolicy, PinningPolicy},
};
use tidings_idgen::Clock;
use tidings_schema::tables::Table;

use super::{
    codec::{RawKey, Span},
    filter::Filters,
    pace::Brake,
    recent::{Recent, Written, in_order},
    tier::Tier,
    tree::{Tree, plain},
};

const CACHE_BYTES: u64 = 64 << 20;
const OPEN_FILES: usize = 256;

pub struct Trees {
    trees: Vec<Tree>,
    _database: Database,
}

impl Trees {
    pub fn open(path: &Path, clock: Clock, brake: Brake) -> io::Result<Self> {
        let filters: Arc<dyn Factory> = Arc::new(Filters { clock, brake });
        let database = Database::builder(path)
            .cache_size(CACHE_BYTES)
            .max_cached_files(Some(OPEN_FILES))
            .worker_threads_unchecked(0)
            .with_compaction_filter_factories(Arc::new(move |_| Some(filters.clone())))
            .open()
            .map_err(plain)?;
        let trees = Table::ALL
            .iter()
            .map(|table| database.keyspace(table.shape().name, || options(*table)).map(Tree::new));
        let trees = trees.collect::<fjall::Result<_>>().map_err(plain)?;
        Ok(Self { trees, _database: database })
    }

    pub fn of(&self, table: Table) -> &Tree {
        &self.trees[table as usize]
    }

    pub fn get(&self, table: Table, key: &[u8]) -> io::Result<Option<Bytes>> {
        let value = self.of(table).keyspace.get(key).map_err(plain)?;
        Ok(value.map(|value| Bytes::copy_from_slice(&value)))
    }

    pub fn scan(
        &self,
        table: Table,
        span: &Span,
        descending: bool,
    ) -> impl Iterator<Item = io::Result<Written>> {
        in_order(self.of(table).keyspace.range::<&[u8], _>(span.bounds()), descending).map(|row| {
            let (key, value) = row.into_inner().map_err(plain)?;
            Ok((RawKey::from_slice(&key), Some(Bytes::copy_from_slice(&value))))
        })
    }

    /// Writes the rows as sorted runs, which are on disk when this returns.
    pub fn ingest(&self, recent: &Recent, brake: &Brake) -> io::Result<()> {
        Table::ALL.iter().filter(|table| recent.has_rows(**table)).try_for_each(|table| {
            let mut pace = brake.pace();
            // It is finished even at shutdown, or the log would be removed without it.
            let rows = recent.sorted(*table).inspect(|_| drop(pace.step()));
            self.of(*table).ingest(rows.map(|row| (row.key, row.stored)))
        })
    }

    pub fn is_pressed(&self) -> bool {
        self.trees.iter().any(Tree::is_pressed)
    }

    /// Merges this tier of each table in which that is due, and returns whether it was in any.
    /// A table for which there is no room does not hold up the others.
    pub fn compact(&self, tier: Tier) -> io::Result<bool> {
        let outcomes: Vec<_> = self.trees.iter().map(|tree| tree.compact(tier)).collect();
        outcomes.into_iter().try_fold(false, |has_merged, merged| Ok(merged? || has_merged))
    }

    pub fn bytes(&self) -> u64 {
        self.trees.iter().map(|tree| tree.keyspace.disk_space()).sum()
    }

    pub fn compaction_is_behind(&self) -> bool {
        self.trees.iter().any(Tree::is_behind)
    }
}

/// Indexes and filters go through the cache, so that memory does not grow with the data. Those of a
/// merged file are in pieces, or a read that missed the cache would load megabytes.
fn options(table: Table) -> KeyspaceCreateOptions {
    let once_merged = || PartitioningPolicy::new([false, false, true]);
    let options = KeyspaceCreateOptions::default()
        .index_block_pinning_policy(PinningPolicy::all(false))
        .filter_block_pinning_policy(PinningPolicy::all(false))
        .index_block_partitioning_policy(once_merged())
        .filter_block_partitioning_policy(once_merged());
    match table {
        // Digests do not compress.
        Table::SentKeys => options.data_block_compression_policy(CompressionPolicy::disabled()),
        // These are only scanned.
        Table::Inbox | Table::Trails => options.filter_policy(FilterPolicy::disabled()),
        _ => options,
    }
}

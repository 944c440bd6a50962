//! The flushed rows: a fjall keyspace for each table.

use std::{fs, io, path::Path, sync::Arc};

use fjall::{
    Database, KeyspaceCreateOptions,
    compaction::filter::Factory,
    config::{CompressionPolicy, FilterPolicy, PartitioningPolicy, PinningPolicy},
};
use tidings_idgen::Clock;
use tidings_schema::tables::Table;

use super::{
    damage::to_io_error,
    filter::Filters,
    generations::{self, Generations},
    memtable::Memtable,
    throttle::Throttle,
    tier::Tier,
    tree::Tree,
};

const CACHE_BYTES: u64 = 64 << 20;
const OPEN_FILES: usize = 256;

pub struct Trees {
    tables: Vec<Generations>,
    database: Database,
}

impl Trees {
    /// The catalog of an existing folder must have been read without damage first.
    pub fn open(path: &Path, clock: Clock, throttle: Throttle) -> io::Result<Self> {
        if path.join("version").try_exists()? {
            reset_unused_files(path)?;
        }
        let filters = move |name: &str| {
            let hides_sealed = generations::parse_name(name).is_some_and(|(_, number)| number > 0);
            Some(Arc::new(Filters { clock, throttle: throttle.clone(), hides_sealed })
                as Arc<dyn Factory>)
        };
        let database = Database::builder(path)
            .cache_size(CACHE_BYTES)
            .max_cached_files(Some(OPEN_FILES))
            .worker_threads_unchecked(0)
            .with_compaction_filter_factories(Arc::new(filters))
            .open()
            .map_err(to_io_error)?;
        let mut trees = Self { tables: Vec::new(), database };
        for &table in Table::ALL {
            trees.tables.push(Generations::new(trees.open_tree(table, 0)?));
            let next = || generations::name(table, trees.of(table).sealed().len() + 1);
            while trees.database.keyspace_exists(&next()) {
                trees.seal(table)?;
            }
        }
        Ok(trees)
    }

    fn open_tree(&self, table: Table, generation: usize) -> io::Result<Tree> {
        let name = generations::name(table, generation);
        let keyspace = self.database.keyspace(&name, || options(table)).map_err(to_io_error)?;
        Ok(Tree::new(keyspace, generation > 0))
    }

    /// Makes the table's current tree read-only, and puts a new tree above it.
    pub fn seal(&self, table: Table) -> io::Result<()> {
        let tree = self.open_tree(table, self.of(table).sealed().len() + 1)?;
        super::disk::sync_entry(tree.keyspace.path())?;
        self.of(table).push(tree);
        Ok(())
    }

    pub fn of(&self, table: Table) -> &Generations {
        &self.tables[table as usize]
    }

    /// Writes the rows as sorted runs, which are on disk when this returns.
    pub fn ingest(&self, memtable: &Memtable, throttle: &Throttle) -> io::Result<()> {
        Table::ALL.iter().filter(|table| memtable.has_rows(**table)).try_for_each(|table| {
            let mut task = throttle.task();
            // Ignore a shutdown here: the flush must finish, because the log is removed after it.
            let rows = memtable.sorted(*table).inspect(|_| drop(task.step()));
            self.of(*table).newest().ingest(rows.map(|row| (row.key, row.stored)))
        })
    }

    pub fn is_falling_behind(&self) -> bool {
        self.tables.iter().any(|table| table.newest().is_falling_behind())
    }

    /// Merges this tier in each table where that is due, and returns whether any was merged. A
    /// table's error goes to `failed`, and does not stop the other tables.
    pub fn compact(&self, tier: Tier, failed: impl Fn(Table, &io::Error)) -> io::Result<bool> {
        let compact = |table: &Table| {
            self.of(*table).newest().compact(tier).inspect_err(|cause| failed(*table, cause))
        };
        let outcomes: Vec<_> = Table::ALL.iter().map(compact).collect();
        outcomes.into_iter().try_fold(false, |has_merged, merged| Ok(merged? || has_merged))
    }

    pub fn bytes_of(&self, table: Table) -> u64 {
        let trees = self.of(table).sealed().into_iter().chain([self.of(table).newest()]);
        trees.map(|tree| tree.keyspace.disk_space()).sum()
    }

    pub fn bytes(&self) -> u64 {
        Table::ALL.iter().map(|table| self.bytes_of(*table)).sum()
    }

    pub fn must_stall(&self) -> bool {
        self.tables.iter().any(|table| table.newest().must_stall())
    }
}

/// No row ever goes through fjall's journal. But without that file fjall would number new rows as
/// older than the stored ones, and without its lock file it does not open.
fn reset_unused_files(path: &Path) -> io::Result<()> {
    ["0.jnl", "lock"].iter().try_for_each(|name| fs::File::create(path.join(name)).map(drop))
}

/// Indexes and filters go through the cache, so that memory does not grow with the data. In merged
/// files they are partitioned, or a read that missed the cache would load megabytes.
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
        // These are scanned, or seldom read.
        Table::Inbox | Table::MessageIndex | Table::Changes => {
            options.filter_policy(FilterPolicy::disabled())
        }
        _ => options,
    }
}

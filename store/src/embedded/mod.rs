//! The backend for one machine.
//!
//! A commit is one fsynced append to a sequential log. Its rows then wait in memory, where reads
//! find them and repeated writes to a key merge, and go to fjall in large sorted runs. That is
//! cheaper than writing each row through fjall's own journal and memtable.

mod codec;
mod compactor;
mod export;
mod filter;
mod folder;
mod log;
mod pace;
mod reads;
mod recent;
mod segment;
mod sweeper;
mod tier;
mod tree;
mod trees;
mod writer;

use std::{fmt::Display, io, path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
pub use folder::{OpenError, Replacement};
use parking_lot::{Mutex, RwLock};
use tidings_idgen::Clock;
use tidings_protocol::admin::Disk;
use tidings_schema::{
    format::Unreadable,
    row::{Item, Key, Part, PartitionKey, Range, Row},
    tables::Table,
};
use tokio::sync::mpsc;

use self::{
    compactor::Compactor, folder::Folder, log::Log, pace::Brake, reads::Reads, recent::Layers,
    sweeper::Sweeper, trees::Trees, writer::Writer,
};
use crate::{Backend, Error, Result};

/// The log's size at which its rows move to fjall. It bounds memory and the replay at start.
const SEGMENT_BYTES: u64 = 32 << 20;

pub struct Embedded {
    // Fields drop in order: the writer ends only once the sweeper has let go of its queue.
    sweeper: Sweeper,
    writer: Writer,
    reads: Reads,
    shared: Arc<Shared>,
}

struct Shared {
    layers: RwLock<Layers>,
    trees: Trees,
    clock: Clock,
    brake: Brake,
    /// Why the last write failed, if it did.
    fault: Mutex<Option<Error>>,
    /// Last, so that the lock outlives everything that writes.
    folder: Folder,
}

impl Embedded {
    /// Opens or creates a data folder, and keeps it locked until dropped.
    pub fn open(path: &Path, clock: Clock) -> std::result::Result<Self, OpenError> {
        Self::open_with(path, clock, SEGMENT_BYTES)
    }

    /// With small segments, a test reaches every layer with little data.
    pub fn open_with(
        path: &Path,
        clock: Clock,
        segment_bytes: u64,
    ) -> std::result::Result<Self, OpenError> {
        let folder = Folder::lock(path)?;
        let failed = |cause: &dyn Display| OpenError::Unusable {
            path: path.into(),
            cause: cause.to_string(),
        };
        // The log first, so that tables without one always mean that it was lost.
        let (tables, mut layers) = (path.join("tables"), Layers::default());
        let (is_new, brake) = (!tables.exists(), Brake::default());
        let mut is_readable = true;
        let replay = |record| is_readable &= layers.active.insert(&record);
        let log =
            Log::open(&path.join("commits"), is_new, replay).map_err(|cause| failed(&cause))?;
        if !is_readable {
            return Err(failed(&"its log has rows that only a newer Tidings can read"));
        }
        let trees = Trees::open(&tables, clock, brake.clone()).map_err(|cause| failed(&cause))?;
        let shared = Arc::new(Shared {
            layers: RwLock::new(layers),
            trees,
            clock,
            brake,
            fault: Mutex::new(None),
            folder,
        });
        Self::start(log, shared, segment_bytes, is_new).map_err(|cause| failed(&cause))
    }

    fn start(log: Log, shared: Arc<Shared>, segment_bytes: u64, is_new: bool) -> io::Result<Self> {
        if is_new {
            sweeper::record(&shared, shared.clock.now_ms())?;
        }
        let compactor = Compactor::start(shared.clone())?;
        let compaction_due = compactor.due.clone();
        let writer = Writer::start(log, shared.clone(), segment_bytes, compactor)?;
        let sweeper = Sweeper::start(shared.clone(), writer.settler(), compaction_due)?;
        Ok(Self { sweeper, writer, reads: Reads::default(), shared })
    }

    /// From now on, takes deleted, overwritten and expired rows out of every file this often. The
    /// period counts from the last time that this was done, even if another process did it.
    pub fn compact_every(&self, period: Duration) {
        self.sweeper.set_period(period);
    }

    async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Shared) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.shared.clone();
        let answer = self.reads.ask(move || read(&shared)).await;
        answer.map_err(|cause| self.shared.failed("read", &cause))?
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        self.shared.brake.stop();
    }
}

impl Shared {
    fn failed(&self, verb: &str, cause: &dyn Display) -> Error {
        Error::Unavailable(format!(
            "cannot {verb} the data folder {}: {cause}",
            self.folder.path().display()
        ))
    }

    fn get(&self, key: &Key, now_ms: u64) -> Result<Option<Bytes>> {
        let (table, key) = (key.partition.table, codec::key(&key.partition, &key.item));
        let recent = self.layers.read().get(table, &key);
        let stored = match recent {
            Some(written) => written,
            None => self.trees.get(table, &key).map_err(|cause| self.failed("read", &cause))?,
        };
        Ok(stored.and_then(|stored| codec::live_value(stored, now_ms)))
    }

    /// A stretch of one partition, such as a catch-up's messages, is cheaper to scan.
    fn get_many(&self, keys: &[Key], now_ms: u64) -> Result<Vec<Option<Bytes>>> {
        let mut order: Vec<_> = keys.iter().zip(0..).collect();
        order.sort_unstable();
        let mut values = vec![None; keys.len()];
        for stretch in order.chunk_by(|(a, _), (b, _)| is_next(a, b)) {
            let [(first, _), _, _, .., (last, _)] = stretch else {
                for (key, at) in stretch {
                    values[*at] = self.get(key, now_ms)?;
                }
                continue;
            };
            let range =
                Range::first(stretch.len()).from(first.item.clone()).through(last.item.clone());
            let span = codec::Span::new(&first.partition, &range);
            for (item, value) in self.scan(first.partition.table, &span, &range, now_ms)? {
                if let Ok(found) = stretch.binary_search_by(|(key, _)| key.item.cmp(&item)) {
                    values[stretch[found].1] = Some(value);
                }
            }
        }
        Ok(values)
    }

    fn scan(
        &self,
        table: Table,
        span: &codec::Span,
        range: &Range,
        now_ms: u64,
    ) -> Result<Vec<(Part, Bytes)>> {
        let recent = self.layers.read().scan(table, span, range, now_ms);
        let mut fault = None;
        let settled = self.trees.scan(table, span, range.descending);
        let settled = settled.map_while(|row| row.map_err(|cause| fault = Some(cause)).ok());
        let rows = recent::merge(recent.into_iter(), settled, range.descending)
            .filter_map(|(key, stored)| Some((key, codec::live_value(stored?, now_ms)?)))
            .take(range.limit)
            .map(|(key, value)| Ok((span.item(&key).ok_or(Unreadable::Damaged)?, value)))
            .collect();
        fault.map_or(rows, |cause| Err(self.failed("read", &cause)))
    }
}

fn is_next(key: &Key, next: &Key) -> bool {
    matches!((&key.item, &next.item), (Part::Number(a), Part::Number(b)) if a + 1 == *b)
        && key.partition == next.partition
}

#[async_trait]
impl Backend for Embedded {
    async fn get(&self, keys: Vec<Key>) -> Result<Vec<Option<Bytes>>> {
        self.read(move |shared| shared.get_many(&keys, shared.clock.now_ms())).await
    }

    async fn scan(&self, partition: PartitionKey, range: Range) -> Result<Vec<(Part, Bytes)>> {
        let span = codec::Span::new(&partition, &range);
        self.read(move |shared| shared.scan(partition.table, &span, &range, shared.clock.now_ms()))
            .await
    }

    async fn owners(
        &self,
        table: Table,
        after: Option<[u8; 16]>,
        limit: usize,
    ) -> Result<Vec<[u8; 16]>> {
        self.read(move |shared| {
            let (span, now_ms) = (codec::Span::of_owners(after), shared.clock.now_ms());
            let rows = shared.scan(table, &span, &Range::first(limit), now_ms)?;
            Ok(rows.into_iter().filter_map(|(owner, _)| Item::from_part(owner)).collect())
        })
        .await
    }

    /// Writes are atomic and never overtake one another, so stages and stamps do not matter here.
    async fn apply(&self, rows: &[&Row], _stamp: u64) -> Result<()> {
        self.writer.write(codec::record(rows)).await
    }

    async fn export(&self, pages: mpsc::Sender<Vec<Row>>) -> Result<()> {
        export::export(&self.shared, Table::ALL.into(), pages).await
    }

    async fn export_only(&self, table: Table, pages: mpsc::Sender<Vec<Row>>) -> Result<()> {
        export::export(&self.shared, vec![table], pages).await
    }

    async fn disk(&self) -> Option<Disk> {
        let measure = |shared: &Shared| {
            let (free_bytes, total_bytes) = folder::free_and_total(shared.folder.path()).ok()?;
            let segments = std::fs::read_dir(shared.folder.path().join("commits")).ok()?;
            let log: u64 =
                segments.filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum();
            Some(Disk { data_bytes: log + shared.trees.bytes(), free_bytes, total_bytes })
        };
        self.read(move |shared| Ok(measure(shared))).await.ok()?
    }

    fn name(&self) -> &'static str {
        "disk"
    }

    async fn probe(&self) -> Result<String> {
        let fault = self.shared.fault.lock().clone();
        fault.map_or_else(|| Ok(self.shared.folder.path().display().to_string()), Err)
    }
}

//! The backend for one machine.
//!
//! A commit is one fsynced append to a sequential log. Its rows then wait in a memtable, where
//! reads find them and repeated writes to a key merge, and are flushed to fjall in large sorted
//! runs. That is cheaper than writing each row through fjall's own journal and memtable.

mod catalog;
mod codec;
mod compactor;
mod damage;
mod disk;
mod engine;
mod export;
mod filter;
mod folder;
mod generations;
mod inspection;
mod join;
mod last_compaction;
mod log;
mod memtable;
mod merge;
mod open_error;
mod periodic_compactor;
mod quarantine;
mod query;
mod read_pool;
mod recovery;
mod replacement;
mod replay;
mod reserve;
mod rollback;
mod scrub_status;
mod scrubber;
mod segment;
mod state;
mod table_file;
mod table_scan;
mod throttle;
mod tier;
mod tree;
mod trees;
mod version;
mod writer;

use std::{io, path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
pub use damage::Damage;
pub use inspection::Inspection;
pub use open_error::OpenError;
use parking_lot::{Mutex, RwLock};
pub use replacement::Replacement;
pub use rollback::Rollback;
use tidings_idgen::Clock;
use tidings_protocol::admin::{Disk, Problem};
use tidings_schema::{
    row::{Key, Part, PartitionKey, Range, Row},
    tables::Table,
};
use tokio::sync::mpsc;

use self::{
    compactor::Compactor, engine::Engine, folder::Folder, join::JoinOnDrop, log::Log,
    periodic_compactor::PeriodicCompactor, read_pool::ReadPool, recovery::Recovered,
    reserve::Reserve, scrub_status::ScrubStatus, throttle::Throttle, writer::Writer,
};
use crate::{Backend, Headroom, Result, TablePage, raw_key::Span};

/// The segment size at which the memtable is flushed. It bounds memory and the replay at start.
const SEGMENT_BYTES: u64 = 32 << 20;

pub struct Embedded {
    // Fields drop in order: the writer ends only once the periodic compactor has dropped its handle
    // to the writer's queue.
    periodic_compactor: PeriodicCompactor,
    writer: Writer,
    _scrubber: JoinOnDrop<()>,
    reads: ReadPool,
    /// The problems that recovery found and repaired.
    problems: Vec<Problem>,
    /// The quarantined files, as of the last probe.
    quarantined: Mutex<Vec<Damage>>,
    engine: Arc<Engine>,
}

impl Embedded {
    /// Opens or creates a data folder, and keeps it locked until dropped.
    pub fn open(path: &Path, clock: Clock) -> std::result::Result<Self, OpenError> {
        Self::open_with(path, clock, SEGMENT_BYTES)
    }

    /// Opens with a given segment size. Small segments let a test reach every tier with little
    /// data.
    pub fn open_with(
        path: &Path,
        clock: Clock,
        segment_bytes: u64,
    ) -> std::result::Result<Self, OpenError> {
        let (folder, throttle) = (Folder::lock(path)?, Throttle::default());
        let failed =
            |cause: io::Error| OpenError::Unusable { path: path.into(), cause: cause.to_string() };
        let Recovered { memtables, trees, log, state, problems } =
            recovery::recover(&folder, clock, &throttle)?;
        let engine = Arc::new(Engine {
            memtables: RwLock::new(memtables),
            trees,
            clock,
            throttle,
            last_write_error: Mutex::new(None),
            backlog: Mutex::new(None),
            reserve: Reserve::take(path).map_err(failed)?,
            state: Mutex::new(state),
            scrub_status: ScrubStatus::default(),
            folder,
        });
        Self::start(log, engine, segment_bytes, problems).map_err(failed)
    }

    fn start(
        log: Log,
        engine: Arc<Engine>,
        segment_bytes: u64,
        problems: Vec<Problem>,
    ) -> io::Result<Self> {
        let compactor = Compactor::start(engine.clone())?;
        let compaction_due = compactor.due.clone();
        let writer = Writer::start(log, engine.clone(), segment_bytes, compactor)?;
        let periodic_compactor =
            PeriodicCompactor::start(engine.clone(), writer.flusher(), compaction_due)?;
        let (_scrubber, reads) = (scrubber::start(engine.clone())?, ReadPool::default());
        let quarantined = Mutex::new(quarantine::list(engine.folder.path()));
        Ok(Self { periodic_compactor, writer, _scrubber, reads, problems, quarantined, engine })
    }

    /// Fails if another process has the folder open. It changes nothing.
    pub fn check_not_in_use(path: &Path) -> std::result::Result<(), OpenError> {
        if path.join("lock").exists() { Folder::lock_only(path).map(drop) } else { Ok(()) }
    }

    /// Starts periodic compaction, which removes deleted, overwritten and expired rows from every
    /// file. The period counts from the last such compaction, even one by an earlier process.
    pub fn compact_every(&self, period: Duration) {
        self.periodic_compactor.set_period(period);
    }

    async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Engine) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let engine = self.engine.clone();
        let answer = self.reads.submit(move || read(&engine)).await;
        answer.map_err(|cause| self.engine.unavailable("read", &cause))?
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        self.engine.throttle.stop();
        self.engine.scrub_status.wake();
    }
}

#[async_trait]
impl Backend for Embedded {
    async fn get(&self, keys: Vec<Key>) -> Result<Vec<Option<Bytes>>> {
        self.read(move |engine| engine.get_many(&keys, engine.clock.now_ms())).await
    }

    async fn scan(&self, partition: PartitionKey, range: Range) -> Result<Vec<(Part, Bytes)>> {
        let span = Span::new(&partition, &range);
        self.read(move |engine| engine.scan(partition.table, &span, &range, engine.clock.now_ms()))
            .await
    }

    async fn owners(
        &self,
        table: Table,
        after: Option<[u8; 16]>,
        limit: usize,
    ) -> Result<Vec<[u8; 16]>> {
        self.read(move |engine| engine.owners(table, after, limit)).await
    }

    async fn scan_table(
        &self,
        table: Table,
        position: Option<Bytes>,
        limit: usize,
    ) -> Result<TablePage> {
        let from = position.unwrap_or_default();
        self.read(move |engine| table_scan::page(engine, table, &from, limit)).await
    }

    fn is_atomic(&self) -> bool {
        true
    }

    fn is_shared(&self) -> bool {
        false
    }

    /// Writes are atomic and never overtake one another, so stages and stamps do not matter here.
    async fn apply(&self, rows: &[&Row], _stamp: u64) -> Result<()> {
        self.writer.write(codec::record(rows)).await
    }

    async fn export(&self, pages: mpsc::Sender<Vec<Row>>) -> Result<()> {
        export::export(&self.engine, pages).await
    }

    async fn disk(&self) -> Option<Disk> {
        let measure = |engine: &Engine| {
            let (free_bytes, total_bytes) = disk::free_and_total(engine.folder.path()).ok()?;
            let segments = std::fs::read_dir(engine.folder.path().join("commits")).ok()?;
            let log: u64 =
                segments.filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum();
            Some(Disk { data_bytes: log + engine.trees.bytes(), free_bytes, total_bytes })
        };
        self.read(move |engine| Ok(measure(engine))).await.ok()?
    }

    fn name(&self) -> &'static str {
        "disk"
    }

    async fn probe(&self) -> Result<String> {
        let check = |engine: &Engine| {
            // A failure leaves the disk counted as full, which is reported below.
            drop(engine.reserve.refill(engine.folder.path()));
            Ok(quarantine::list(engine.folder.path()))
        };
        *self.quarantined.lock() = self.read(check).await?;
        let Engine { backlog, reserve, last_write_error, folder, .. } = &*self.engine;
        if let Some((_, cause)) = backlog.lock().clone() {
            self.writer.flusher().tick();
            return Err(self.engine.unavailable("write to", &cause));
        }
        if reserve.headroom() < Headroom::Plenty {
            return Err(self.engine.unavailable("write to", &"the disk is full"));
        }
        last_write_error.lock().clone().map_or_else(|| Ok(folder.path().display().to_string()), Err)
    }

    fn problems(&self) -> Vec<Problem> {
        let quarantined = self.quarantined.lock().iter().map(quarantine::problem).collect();
        [self.engine.scrub_status.problems(), quarantined, self.problems.clone()].concat()
    }

    fn headroom(&self) -> Headroom {
        let of_log = self.engine.backlog.lock().as_ref().map(|(headroom, _)| *headroom);
        self.engine.reserve.headroom().min(of_log.unwrap_or(Headroom::Plenty))
    }

    async fn close(&self) {
        self.writer.close().await;
    }
}

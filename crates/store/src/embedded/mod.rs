//! The backend for one machine.
//!
//! A commit is one fsynced append to a sequential log. Its rows then wait in memory, where reads
//! find them and repeated writes to a key merge, and go to fjall in large sorted runs. That is
//! cheaper than writing each row through fjall's own journal and memtable.

mod codec;
mod compactor;
mod damage;
mod export;
mod filter;
mod folder;
mod generations;
mod inspection;
mod log;
mod pace;
mod reads;
mod recent;
mod recovery;
mod replay;
mod reserve;
mod scrubber;
mod segment;
mod state;
mod survey;
mod sweeper;
mod table_file;
mod table_scan;
mod tier;
mod tree;
mod trees;
mod writer;

use std::{fmt::Display, io, path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
pub use damage::Damage;
pub use folder::{OpenError, Replacement};
pub use inspection::Inspection;
use parking_lot::{Mutex, RwLock};
use tidings_idgen::Clock;
use tidings_protocol::admin::{Disk, Problem};
use tidings_schema::{
    format::Unreadable,
    row::{Item, Key, Part, PartitionKey, Range, Row},
    tables::Table,
};
use tokio::sync::mpsc;

use self::{
    compactor::Compactor,
    folder::Folder,
    generations::Fault,
    log::Log,
    pace::Brake,
    reads::Reads,
    recent::Layers,
    recovery::Recovered,
    reserve::Reserve,
    scrubber::Findings,
    state::State,
    sweeper::Sweeper,
    trees::Trees,
    writer::{Joined, Writer},
};
use crate::{Backend, Error, Headroom, Result, TablePage};

/// The log's size at which its rows move to fjall. It bounds memory and the replay at start.
const SEGMENT_BYTES: u64 = 32 << 20;
/// The first step over a damaged block of ids. Each further step is a little longer.
const FIRST_STRIDE: u128 = 1 << 100;

pub struct Embedded {
    // Fields drop in order: the writer ends only once the sweeper has let go of its queue.
    sweeper: Sweeper,
    writer: Writer,
    _scrubber: Joined<()>,
    reads: Reads,
    /// What the start found and mended.
    problems: Vec<Problem>,
    /// As of the last probe.
    kept_aside: Mutex<Vec<Damage>>,
    shared: Arc<Shared>,
}

struct Shared {
    layers: RwLock<Layers>,
    trees: Trees,
    clock: Clock,
    brake: Brake,
    /// Why the last write failed, if it did.
    fault: Mutex<Option<Error>>,
    /// What is left of the log's spare room, and why, while its rows cannot move to the tables.
    backlog: Mutex<Option<(Headroom, String)>>,
    reserve: Reserve,
    state: Mutex<State>,
    findings: Findings,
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
        let (folder, brake) = (Folder::lock(path)?, Brake::default());
        let failed =
            |cause: io::Error| OpenError::Unusable { path: path.into(), cause: cause.to_string() };
        let Recovered { layers, trees, log, state, problems } =
            recovery::recover(&folder, clock, &brake)?;
        let shared = Arc::new(Shared {
            layers: RwLock::new(layers),
            trees,
            clock,
            brake,
            fault: Mutex::new(None),
            backlog: Mutex::new(None),
            reserve: Reserve::take(path).map_err(failed)?,
            state: Mutex::new(state),
            findings: Findings::default(),
            folder,
        });
        Self::start(log, shared, segment_bytes, problems).map_err(failed)
    }

    fn start(
        log: Log,
        shared: Arc<Shared>,
        segment_bytes: u64,
        problems: Vec<Problem>,
    ) -> io::Result<Self> {
        let compactor = Compactor::start(shared.clone())?;
        let compaction_due = compactor.due.clone();
        let writer = Writer::start(log, shared.clone(), segment_bytes, compactor)?;
        let sweeper = Sweeper::start(shared.clone(), writer.settler(), compaction_due)?;
        let (_scrubber, reads) = (scrubber::start(shared.clone())?, Reads::default());
        let kept_aside = Mutex::new(recovery::kept_aside(shared.folder.path()));
        Ok(Self { sweeper, writer, _scrubber, reads, problems, kept_aside, shared })
    }

    /// Whether clients may have seen more than this folder holds: it is a copy, it has lost its
    /// last record, or the operator says so. That stays so until [`Self::forget_rollback`].
    pub fn is_rolled_back(path: &Path) -> bool {
        recovery::is_rolled_back(path)
    }

    pub fn forget_rollback(path: &Path) -> io::Result<()> {
        recovery::forget_rollback(path)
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
        self.shared.findings.wake();
    }
}

impl Shared {
    fn failed(&self, verb: &str, cause: &dyn Display) -> Error {
        Error::Unavailable(format!(
            "cannot {verb} the data folder {}: {cause}",
            self.folder.path().display()
        ))
    }

    /// Has the table checked if this failure is a sign of damage, and returns whether it is.
    fn notice(&self, table: Table, cause: &io::Error) -> bool {
        let is_damage = damage::is_damage(cause);
        if is_damage {
            self.findings.suspect(table);
        }
        is_damage
    }

    fn unread(&self, table: Table, cause: &io::Error) -> Error {
        // Reads that keep meeting known damage must not keep the disk busy with checks.
        let is_known = damage::is_damage(cause) && !self.trees.of(table).sealed().is_empty();
        if is_known || self.notice(table, cause) {
            Unreadable::Damaged.into()
        } else {
            self.failed("read", cause)
        }
    }

    fn get(&self, key: &Key, now_ms: u64) -> Result<Option<Bytes>> {
        let (table, key) = (key.partition.table, codec::key(&key.partition, &key.item));
        let recent = self.layers.read().get(table, &key);
        let stored = match recent {
            Some(written) => written,
            None => self.trees.of(table).get(&key).map_err(|cause| self.unread(table, &cause))?,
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

    /// Steps over a damaged block, so that retention goes on for the conversations behind it.
    fn owners(
        &self,
        table: Table,
        mut after: Option<[u8; 16]>,
        limit: usize,
    ) -> Result<Vec<[u8; 16]>> {
        let (mut owners, mut page, mut stride) = (Vec::new(), limit, FIRST_STRIDE);
        while owners.len() < limit {
            let (span, range) = (codec::Span::of_owners(after), Range::first(page));
            match self.scan(table, &span, &range, self.clock.now_ms()) {
                Err(Error::Unreadable(_)) if page > 1 => page = 1,
                Err(Error::Unreadable(_)) => {
                    let beyond = after.map_or(0, u128::from_be_bytes).checked_add(stride);
                    let Some(beyond) = beyond else { break };
                    (after, stride) =
                        (Some(beyond.to_be_bytes()), stride.saturating_add(stride / 8));
                }
                rows => {
                    let rows = rows?;
                    let is_last = rows.len() < page;
                    owners.extend(
                        rows.into_iter().filter_map(|(owner, _)| <[u8; 16]>::from_part(owner)),
                    );
                    if is_last {
                        break;
                    }
                    after = owners.last().copied();
                }
            }
        }
        Ok(owners)
    }

    fn scan(
        &self,
        table: Table,
        span: &codec::Span,
        range: &Range,
        now_ms: u64,
    ) -> Result<Vec<(Part, Bytes)>> {
        let recent = self.layers.read().scan(table, span, range, now_ms);
        let fault = Fault::default();
        let settled = self.trees.of(table).scan(span, range.descending, &fault);
        let rows = recent::merge(recent.into_iter(), settled, range.descending)
            .filter_map(|(key, stored)| Some((key, codec::live_value(stored?, now_ms)?)))
            .take(range.limit)
            .map(|(key, value)| Ok((span.item(&key).ok_or(Unreadable::Damaged)?, value)))
            .collect();
        fault.take().map_or(rows, |cause| Err(self.unread(table, &cause)))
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
        self.read(move |shared| shared.owners(table, after, limit)).await
    }

    async fn scan_table(
        &self,
        table: Table,
        position: Option<Bytes>,
        limit: usize,
    ) -> Result<TablePage> {
        let from = position.unwrap_or_default();
        self.read(move |shared| table_scan::page(shared, table, &from, limit)).await
    }

    fn is_atomic(&self) -> bool {
        true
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
        let look = |shared: &Shared| {
            // A failure leaves the disk counted as full, which is reported below.
            drop(shared.reserve.refill(shared.folder.path()));
            Ok(recovery::kept_aside(shared.folder.path()))
        };
        *self.kept_aside.lock() = self.read(look).await?;
        let Shared { backlog, reserve, fault, folder, .. } = &*self.shared;
        if let Some((_, cause)) = backlog.lock().clone() {
            self.writer.settler().look();
            return Err(self.shared.failed("write to", &cause));
        }
        if reserve.headroom() < Headroom::Plenty {
            return Err(self.shared.failed("write to", &"the disk is full"));
        }
        fault.lock().clone().map_or_else(|| Ok(folder.path().display().to_string()), Err)
    }

    fn problems(&self) -> Vec<Problem> {
        let kept_aside = self.kept_aside.lock().iter().map(recovery::kept_aside_problem).collect();
        [self.shared.findings.problems(), kept_aside, self.problems.clone()].concat()
    }

    fn headroom(&self) -> Headroom {
        let of_log = self.shared.backlog.lock().as_ref().map(|(headroom, _)| *headroom);
        self.shared.reserve.headroom().min(of_log.unwrap_or(Headroom::Plenty))
    }

    async fn close(&self) {
        self.writer.close().await;
    }
}

//! The LSM tree of one table: adding runs, compacting them, and removing dead rows.

use std::{
    collections::HashSet,
    fs, io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use fjall::{AbstractTree, Keyspace, SeqNo};
use lsm_tree::compaction::{MoveDown, PullDown};
use parking_lot::{Mutex, MutexGuard, RwLock};

use super::{
    codec, damage::to_io_error, disk, table_file::TableFile, throttle::Throttle, tier::Tier,
};

/// Every read looks in each uncompacted run, so writing waits when there are this many.
const UNCOMPACTED_RUNS: usize = 24;
/// fjall stores the number of a level's runs in one byte, and does not check that it fits.
const MAX_RUNS: usize = 250;
/// Lets compaction drop every older version: reads want only the latest rows, and hold their files
/// open. fjall's own watermark would keep replaced files until the table is next written and
/// compacted.
const GC_WATERMARK: SeqNo = SeqNo::MAX;
/// The most that a row takes in a file besides its key and value.
const ROW_BYTES: usize = 16;
/// A rewrite leaves as much disk free as it writes, up to this limit, for concurrent commits.
const SPARE_BYTES: u64 = 256 << 20;

pub struct Tree {
    pub keyspace: Keyspace,
    /// The value that replaces a tombstone above a sealed tree, where no compaction may drop it.
    deletion: Option<&'static [u8]>,
    /// One lock per tier, held during its merge.
    merging: [Mutex<()>; Tier::ALL.len()],
    /// Read-locked by every thread that is writing files that are not in use yet.
    writing: RwLock<()>,
    /// A failed write has left files that fjall would remove only at the next start.
    has_orphan_files: AtomicBool,
}

impl Tree {
    pub fn new(keyspace: Keyspace, hides_sealed: bool) -> Self {
        let (merging, writing, has_orphan_files) = Default::default();
        let deletion = hides_sealed.then_some(codec::DELETED);
        Self { keyspace, deletion, merging, writing, has_orphan_files }
    }

    /// Returns the files in use. They are not deleted until the second value is dropped.
    pub fn files(&self) -> (Vec<TableFile>, impl Sized + use<>) {
        let version = self.keyspace.tree.current_version();
        let files = version.iter_tables().map(|file| TableFile {
            path: file.path.to_path_buf(),
            checksum: Some(file.checksum().into_u128()),
        });
        (files.collect(), version)
    }

    /// Writes the rows as a sorted run, which is on disk when this returns.
    pub fn ingest<'a>(
        &self,
        rows: impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)>,
    ) -> io::Result<()> {
        self.check_runs(0)?;
        self.write(|| {
            let mut run = self.keyspace.start_ingestion()?;
            for (key, value) in rows {
                match value.or(self.deletion) {
                    Some(value) => run.write(key, value)?,
                    None => run.write_tombstone(key)?,
                }
            }
            run.finish()
        })
    }

    /// Merges the tier if that is due, and returns whether it did. It skips a tier that is locked.
    pub fn compact(&self, tier: Tier) -> io::Result<bool> {
        let Some(lock) = self.merging[tier as usize].try_lock() else { return Ok(false) };
        if !tier.is_due(self.runs(tier.level()), self.keyspace.disk_space()) {
            return Ok(false);
        }
        self.check_room(self.bytes(tier.level()) + self.bytes(tier.output_level()))?;
        self.merge(tier, &lock).map(|()| true)
    }

    /// Whether flushes must wait for compaction. fjall stalls only the writes that go through its
    /// journal.
    pub fn must_stall(&self) -> bool {
        self.runs(0) >= UNCOMPACTED_RUNS
    }

    /// Whether compaction is so far behind that it should run unthrottled.
    pub fn is_falling_behind(&self) -> bool {
        self.runs(0) >= UNCOMPACTED_RUNS / 2
    }

    /// Rewrites the files if they hold anything but live rows, and returns whether it did.
    pub fn remove_dead_rows(&self, now_ms: u64, throttle: &Throttle) -> io::Result<bool> {
        self.remove_orphan_files()?;
        let Some(live_bytes) = self.live_bytes_among_dead(now_ms, throttle)? else {
            return Ok(false);
        };
        self.check_room(live_bytes.min(self.keyspace.disk_space()))?;
        self.merge_all().map(|()| true)
    }

    /// Replaces every file.
    pub fn rewrite(&self) -> io::Result<()> {
        self.check_room(self.keyspace.disk_space()).and_then(|()| self.merge_all())
    }

    /// Locks one tier at a time, so that new runs are still merged while the old rows are
    /// rewritten.
    fn merge_all(&self) -> io::Result<()> {
        Tier::ALL
            .into_iter()
            .try_for_each(|tier| self.merge(tier, &self.merging[tier as usize].lock()))
    }

    /// The size of the live rows, or `None` if the files hold nothing else.
    fn live_bytes_among_dead(&self, now_ms: u64, throttle: &Throttle) -> io::Result<Option<u64>> {
        // Not `iter`, which panics if a merge has just replaced the version that it meant to read.
        let rows = self.keyspace.range::<&[u8], _>(..);
        // This counts every version and tombstone. It is read second, so a new run can only raise
        // it.
        let (stored, mut live, mut bytes) = (self.keyspace.approximate_len(), 0, 0);
        let mut task = throttle.task();
        for row in rows {
            task.step()?;
            let (key, value) = row.into_inner().map_err(to_io_error)?;
            if !codec::has_expired(&value, now_ms) || Some(&value[..]) == self.deletion {
                live += 1;
                bytes += (key.len() + value.len() + ROW_BYTES) as u64;
            }
        }
        Ok((live < stored).then_some(bytes))
    }

    /// Checks for free disk before a merge, since a merge that fills the disk would fail commits.
    fn check_room(&self, bytes: u64) -> io::Result<()> {
        let (free, _) = disk::free_and_total(self.keyspace.path())?;
        let needed = bytes + bytes.min(SPARE_BYTES);
        if free >= needed {
            return Ok(());
        }
        let (needed, free) = (needed.div_ceil(1 << 20), free >> 20);
        Err(io::Error::other(format!("it needs {needed} MiB of free disk, and has {free}")))
    }

    fn check_runs(&self, level: u8) -> io::Result<()> {
        if self.runs(level) < MAX_RUNS {
            return Ok(());
        }
        Err(io::Error::other("too many files are waiting to be merged"))
    }

    fn runs(&self, level: u8) -> usize {
        self.keyspace.tree.current_version().level(level.into()).map_or(0, |runs| runs.run_count())
    }

    fn bytes(&self, level: u8) -> u64 {
        self.keyspace.tree.current_version().level(level.into()).map_or(0, |runs| runs.size())
    }

    /// If a crash left an earlier output in the odd level, it is included in this merge.
    fn merge(&self, tier: Tier, _lock: &MutexGuard<()>) -> io::Result<()> {
        let (tree, output, next) = (&self.keyspace.tree, tier.output_level(), tier.next_level());
        self.check_runs(next)?;
        self.write(|| {
            if self.runs(tier.level()) + self.runs(output) > 0 {
                tree.compact(Arc::new(PullDown(tier.level(), output)), GC_WATERMARK)?;
            }
            if output != next && self.runs(output) > 0 {
                tree.compact(Arc::new(MoveDown(output, next)), GC_WATERMARK)?;
            }
            Ok(())
        })
    }

    fn write(&self, write: impl FnOnce() -> fjall::Result<()>) -> io::Result<()> {
        let writing = self.writing.read();
        let outcome = write().map_err(to_io_error);
        self.has_orphan_files.fetch_or(outcome.is_err(), Ordering::Relaxed);
        drop(writing);
        outcome.and(self.remove_orphan_files())
    }

    /// Removes the files that failed writes left. They keep a full disk full, and may hold deleted
    /// rows.
    fn remove_orphan_files(&self) -> io::Result<()> {
        // If another thread is still writing, it does this when it finishes.
        let alone =
            self.writing.try_write().filter(|_| self.has_orphan_files.load(Ordering::Relaxed));
        let Some(_alone) = alone else { return Ok(()) };
        let (folder, version) = (self.keyspace.path(), self.keyspace.tree.current_version());
        // If only its last fsync failed, a write has taken effect on disk, and a restart needs its
        // files.
        if !fs::read(folder.join("current"))?.starts_with(&version.id().to_le_bytes()) {
            return Ok(());
        }
        let in_use: HashSet<_> = version.iter_tables().map(|file| file.id()).collect();
        for entry in fs::read_dir(folder.join("tables"))? {
            let entry = entry?;
            let id = entry.file_name().to_str().and_then(|name| name.parse::<u64>().ok());
            if id.is_some_and(|id| !in_use.contains(&id)) {
                fs::remove_file(entry.path())?;
            }
        }
        self.has_orphan_files.store(false, Ordering::Relaxed);
        Ok(())
    }
}

#[cfg(test)]
mod tests;

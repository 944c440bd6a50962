//! The files of one table: adding to them, compacting them, and ridding them of dead rows.

use std::{
    collections::HashSet,
    fs, io,
    sync::atomic::{AtomicBool, Ordering},
};

use fjall::{AbstractTree, Keyspace, SeqNo};
use parking_lot::{Mutex, MutexGuard};

use super::{codec, pace::Brake};

/// Every read looks in each uncompacted run, so writing waits when there are this many.
const UNCOMPACTED_RUNS: usize = 24;
/// Reads want only the latest rows and hold their files open, so no older version need stay.
/// fjall's own mark would keep replaced files until the table is next written and compacted.
const UNREAD_BELOW: SeqNo = SeqNo::MAX;
const FILE_BYTES: u64 = 64 << 20;
/// What a row takes in a file besides its key and value, at most.
const ROW_BYTES: usize = 16;
/// A rewrite leaves as much free as it writes, up to this, for the commits that go on meanwhile.
const SPARE_BYTES: u64 = 256 << 20;

pub struct Tree {
    pub keyspace: Keyspace,
    /// Taken before `ingesting`, by whoever needs both.
    compacting: Mutex<()>,
    ingesting: Mutex<()>,
    is_being_swept: AtomicBool,
    /// A failed write has left files that fjall would remove only at the next start.
    is_littered: AtomicBool,
}

impl Tree {
    pub fn new(keyspace: Keyspace) -> Self {
        Self {
            keyspace,
            compacting: Mutex::new(()),
            ingesting: Mutex::new(()),
            is_being_swept: AtomicBool::new(false),
            is_littered: AtomicBool::new(false),
        }
    }

    /// Writes the rows as a sorted run, which is on disk when this returns.
    pub fn ingest<'a>(
        &self,
        rows: impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)>,
    ) -> io::Result<()> {
        let write = || {
            let mut run = self.keyspace.start_ingestion()?;
            for (key, value) in rows {
                match value {
                    Some(value) => run.write(key, value)?,
                    None => run.write_tombstone(key)?,
                }
            }
            run.finish()
        };
        let ingesting = self.ingesting.lock();
        let outcome = write().map_err(plain);
        self.is_littered.fetch_or(outcome.is_err(), Ordering::Relaxed);
        drop(ingesting);
        // Whoever has the turn instead tidies up when it ends.
        if outcome.is_err()
            && let Some(turn) = self.compacting.try_lock()
        {
            return outcome.and(self.tidy(&turn));
        }
        outcome
    }

    /// Takes one step, and returns whether there was one to take. A sweep is not waited for.
    pub fn compact(&self) -> io::Result<bool> {
        self.compacting.try_lock().map_or(Ok(false), |turn| self.step(&turn))
    }

    /// fjall holds back only the writes that go through its journal. Runs may pile up for as long
    /// as a sweep takes, which slows reads but stops no commit.
    pub fn is_behind(&self) -> bool {
        !self.is_being_swept.load(Ordering::Relaxed)
            && self.keyspace.tree.l0_run_count() >= UNCOMPACTED_RUNS
    }

    /// Whether compaction should no longer give way to commits.
    pub fn is_pressed(&self) -> bool {
        self.keyspace.tree.l0_run_count() >= UNCOMPACTED_RUNS / 4
    }

    /// Rewrites the files if they hold anything but live rows, and returns whether it did.
    pub fn sweep(&self, now_ms: u64, brake: &Brake) -> io::Result<bool> {
        let turn = self.compacting.lock();
        self.is_being_swept.store(true, Ordering::Relaxed);
        let outcome = self.rewrite_if_needed(&turn, now_ms, brake);
        self.is_being_swept.store(false, Ordering::Relaxed);
        outcome
    }

    fn rewrite_if_needed(
        &self,
        turn: &MutexGuard<()>,
        now_ms: u64,
        brake: &Brake,
    ) -> io::Result<bool> {
        self.tidy(turn)?;
        let Some(live_bytes) = self.live_bytes_among_dead(now_ms, brake)? else { return Ok(false) };
        self.check_room(live_bytes.min(self.keyspace.disk_space()))?;
        self.conclude(turn, self.keyspace.tree.major_compact(FILE_BYTES, UNREAD_BELOW))?;
        // Merges the runs that have piled up, before they count against commits again.
        self.step(turn)?;
        Ok(true)
    }

    /// The size of the live rows, or `None` if the files hold nothing else.
    fn live_bytes_among_dead(&self, now_ms: u64, brake: &Brake) -> io::Result<Option<u64>> {
        let rows = self.keyspace.iter();
        // Every version and tombstone. Counted second, so that a new run can only add to it.
        let (stored, mut live, mut bytes) = (self.keyspace.approximate_len(), 0, 0);
        let mut pace = brake.pace();
        for row in rows {
            pace.step()?;
            let (key, value) = row.into_inner().map_err(plain)?;
            if !codec::has_expired(&value, now_ms) {
                live += 1;
                bytes += (key.len() + value.len() + ROW_BYTES) as u64;
            }
        }
        Ok((live < stored).then_some(bytes))
    }

    /// Finding out by trying would fill the disk, and fail commits.
    fn check_room(&self, bytes: u64) -> io::Result<()> {
        let disk = rustix::fs::statvfs(self.keyspace.path())?;
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        let needed = bytes + bytes.min(SPARE_BYTES);
        if free >= needed {
            return Ok(());
        }
        let (needed, free) = (needed.div_ceil(1 << 20), free >> 20);
        Err(io::Error::other(format!("it needs {needed} MiB of free disk, and has {free}")))
    }

    fn step(&self, turn: &MutexGuard<()>) -> io::Result<bool> {
        let (tree, strategy) = (&self.keyspace.tree, &self.keyspace.config.compaction_strategy);
        let before = tree.current_version().id();
        self.conclude(turn, tree.compact(strategy.clone(), UNREAD_BELOW))?;
        Ok(tree.current_version().id() != before)
    }

    fn conclude(
        &self,
        turn: &MutexGuard<()>,
        compacted: Result<(), fjall::LsmError>,
    ) -> io::Result<()> {
        self.is_littered.fetch_or(compacted.is_err(), Ordering::Relaxed);
        compacted.map_err(|cause| plain(cause.into())).and(self.tidy(turn))
    }

    /// Removes what failed writes left: it keeps a full disk full, and may hold deleted rows.
    fn tidy(&self, _turn: &MutexGuard<()>) -> io::Result<()> {
        if !self.is_littered.load(Ordering::Relaxed) {
            return Ok(());
        }
        let _ingesting = self.ingesting.lock();
        let (folder, version) = (self.keyspace.path(), self.keyspace.tree.current_version());
        // If only its last fsync failed, a write is in force on disk, and a restart needs its files.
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
        self.is_littered.store(false, Ordering::Relaxed);
        Ok(())
    }
}

/// fjall shows even a full disk as the dump of a nested enum.
pub fn plain(error: fjall::Error) -> io::Error {
    match error {
        fjall::Error::Io(cause) | fjall::Error::Storage(fjall::LsmError::Io(cause)) => cause,
        other => io::Error::other(other),
    }
}

#[cfg(test)]
mod tests {
    use tidings_idgen::Clock;
    use tidings_schema::tables::Table;

    use super::{super::trees::Trees, *};

    #[test]
    fn only_a_table_with_a_dead_row_is_rewritten() {
        let (folder, brake) = (tempfile::tempdir().unwrap(), Brake::default());
        let trees = Trees::open(folder.path(), Clock::default(), brake.clone()).unwrap();
        let (tree, now_ms) = (trees.of(Table::Messages), Clock::default().now_ms());
        let (lasting, expired) = (Some(&b"\0\0\0\0v"[..]), Some(&b"\0\0\0\x01v"[..]));
        for (key, value, is_dead, left) in [
            (1, lasting, false, 1),
            (2, lasting, false, 2),
            (2, lasting, true, 2),
            (3, expired, true, 2),
            (4, None, true, 2),
            (1, expired, true, 1),
            (2, None, true, 0),
        ] {
            tree.ingest([(&[key][..], value)].into_iter()).unwrap();
            assert_eq!(tree.sweep(now_ms, &brake).unwrap(), is_dead);
            assert_eq!(tree.keyspace.approximate_len(), left);
            assert!(!tree.sweep(now_ms, &brake).unwrap());
        }
        assert_eq!(fs::read_dir(tree.keyspace.path().join("tables")).unwrap().count(), 0);
        assert!(tree.check_room(1 << 60).unwrap_err().to_string().contains("MiB of free disk"));
    }

    #[test]
    fn a_compaction_gives_up_at_shutdown_and_leaves_no_file_behind() {
        let (folder, brake) = (tempfile::tempdir().unwrap(), Brake::default());
        let trees = Trees::open(folder.path(), Clock::default(), brake.clone()).unwrap();
        let tree = trees.of(Table::Messages);
        (0..4)
            .for_each(|_| tree.ingest([(&[1][..], Some(&b"\0\0\0\0v"[..]))].into_iter()).unwrap());
        brake.stop();
        assert!(tree.compact().unwrap_err().to_string().contains("closing"));
        assert_eq!(fs::read_dir(tree.keyspace.path().join("tables")).unwrap().count(), 4);
        assert!(tree.keyspace.contains_key([1]).unwrap());
    }
}

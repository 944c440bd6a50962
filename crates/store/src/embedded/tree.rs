//! The files of one table: adding to them, compacting them, and ridding them of dead rows.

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

use super::{codec, damage::plain, folder, pace::Brake, table_file::TableFile, tier::Tier};

/// Every read looks in each uncompacted run, so writing waits when there are this many.
const UNCOMPACTED_RUNS: usize = 24;
/// fjall stores the number of a level's runs in one byte, and does not check that it fits.
const MOST_RUNS: usize = 250;
/// Reads want only the latest rows and hold their files open, so no older version need stay.
/// fjall's own mark would keep replaced files until the table is next written and compacted.
const UNREAD_BELOW: SeqNo = SeqNo::MAX;
/// What a row takes in a file besides its key and value, at most.
const ROW_BYTES: usize = 16;
/// A rewrite leaves as much free as it writes, up to this, for the commits that go on meanwhile.
const SPARE_BYTES: u64 = 256 << 20;

pub struct Tree {
    pub keyspace: Keyspace,
    /// What a deletion is stored as. Above a sealed tree it must outlast every compaction.
    deletion: Option<&'static [u8]>,
    /// By tier.
    merging: [Mutex<()>; Tier::ALL.len()],
    /// Shared by all who are writing files that are not in use yet.
    writing: RwLock<()>,
    /// A failed write has left files that fjall would remove only at the next start.
    is_littered: AtomicBool,
}

impl Tree {
    pub fn new(keyspace: Keyspace, hides_sealed: bool) -> Self {
        let (merging, writing, is_littered) = Default::default();
        let deletion = hides_sealed.then_some(codec::DELETED);
        Self { keyspace, deletion, merging, writing, is_littered }
    }

    /// The files in use, which stay until the second value is dropped.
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

    /// Merges the tier if that is due, and returns whether it did. A sweep is not waited for.
    pub fn compact(&self, tier: Tier) -> io::Result<bool> {
        let Some(turn) = self.merging[tier as usize].try_lock() else { return Ok(false) };
        if !tier.is_due(self.runs(tier.level()), self.keyspace.disk_space()) {
            return Ok(false);
        }
        self.check_room(self.bytes(tier.level()) + self.bytes(tier.output_level()))?;
        self.merge(tier, &turn).map(|()| true)
    }

    /// fjall holds back only the writes that go through its journal.
    pub fn is_behind(&self) -> bool {
        self.runs(0) >= UNCOMPACTED_RUNS
    }

    /// Whether compaction should no longer give way to commits.
    pub fn is_pressed(&self) -> bool {
        self.runs(0) >= UNCOMPACTED_RUNS / 2
    }

    /// Rewrites the files if they hold anything but live rows, and returns whether it did.
    pub fn sweep(&self, now_ms: u64, brake: &Brake) -> io::Result<bool> {
        self.tidy()?;
        let Some(live_bytes) = self.live_bytes_among_dead(now_ms, brake)? else { return Ok(false) };
        self.check_room(live_bytes.min(self.keyspace.disk_space()))?;
        self.merge_all().map(|()| true)
    }

    /// Replaces every file.
    pub fn rewrite(&self) -> io::Result<()> {
        self.check_room(self.keyspace.disk_space()).and_then(|()| self.merge_all())
    }

    /// One tier at a time, so that new runs are merged while the old rows are rewritten.
    fn merge_all(&self) -> io::Result<()> {
        Tier::ALL
            .into_iter()
            .try_for_each(|tier| self.merge(tier, &self.merging[tier as usize].lock()))
    }

    /// The size of the live rows, or `None` if the files hold nothing else.
    fn live_bytes_among_dead(&self, now_ms: u64, brake: &Brake) -> io::Result<Option<u64>> {
        // Not `iter`, which panics if a merge has just replaced the version that it meant to read.
        let rows = self.keyspace.range::<&[u8], _>(..);
        // Every version and tombstone. Counted second, so that a new run can only add to it.
        let (stored, mut live, mut bytes) = (self.keyspace.approximate_len(), 0, 0);
        let mut pace = brake.pace();
        for row in rows {
            pace.step()?;
            let (key, value) = row.into_inner().map_err(plain)?;
            if !codec::has_expired(&value, now_ms) || Some(&value[..]) == self.deletion {
                live += 1;
                bytes += (key.len() + value.len() + ROW_BYTES) as u64;
            }
        }
        Ok((live < stored).then_some(bytes))
    }

    /// Finding out by trying would fill the disk, and fail commits.
    fn check_room(&self, bytes: u64) -> io::Result<()> {
        let (free, _) = folder::free_and_total(self.keyspace.path())?;
        let needed = bytes + bytes.min(SPARE_BYTES);
        if free >= needed {
            return Ok(());
        }
        let (needed, free) = (needed.div_ceil(1 << 20), free >> 20);
        Err(io::Error::other(format!("it needs {needed} MiB of free disk, and has {free}")))
    }

    fn check_runs(&self, level: u8) -> io::Result<()> {
        if self.runs(level) < MOST_RUNS {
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

    /// An output that a crash kept from moving on is merged with the next.
    fn merge(&self, tier: Tier, _turn: &MutexGuard<()>) -> io::Result<()> {
        let (tree, output, next) = (&self.keyspace.tree, tier.output_level(), tier.next_level());
        self.check_runs(next)?;
        self.write(|| {
            if self.runs(tier.level()) + self.runs(output) > 0 {
                tree.compact(Arc::new(PullDown(tier.level(), output)), UNREAD_BELOW)?;
            }
            if output != next && self.runs(output) > 0 {
                tree.compact(Arc::new(MoveDown(output, next)), UNREAD_BELOW)?;
            }
            Ok(())
        })
    }

    fn write(&self, write: impl FnOnce() -> fjall::Result<()>) -> io::Result<()> {
        let writing = self.writing.read();
        let outcome = write().map_err(plain);
        self.is_littered.fetch_or(outcome.is_err(), Ordering::Relaxed);
        drop(writing);
        outcome.and(self.tidy())
    }

    /// Removes what failed writes left: it keeps a full disk full, and may hold deleted rows.
    fn tidy(&self) -> io::Result<()> {
        // Whoever is still writing tidies up when they end.
        let alone = self.writing.try_write().filter(|_| self.is_littered.load(Ordering::Relaxed));
        let Some(_alone) = alone else { return Ok(()) };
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::{RngExt, SeedableRng, rngs::StdRng};
    use tidings_idgen::Clock;
    use tidings_schema::tables::Table;

    use super::{super::trees::Trees, *};

    #[test]
    fn only_a_table_with_a_dead_row_is_rewritten() {
        let (folder, brake) = (tempfile::tempdir().unwrap(), Brake::default());
        let trees = Trees::open(folder.path(), Clock::default(), brake.clone()).unwrap();
        let (tree, now_ms) = (trees.of(Table::Messages).newest(), Clock::default().now_ms());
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
    fn the_latest_write_is_read_whatever_is_merged_when_and_after_a_restart() {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(1));
        let open = || Trees::open(folder.path(), Clock::default(), Brake::default()).unwrap();
        let (trees, mut latest) = (open(), BTreeMap::new());
        let newest = trees.of(Table::Messages).newest();
        let tree = &*newest;
        let check = |tree: &Tree, latest: &BTreeMap<[u8; 1], Option<[u8; 5]>>| {
            for (key, value) in latest {
                let stored = tree.keyspace.get(key).unwrap();
                assert_eq!(stored.as_deref(), value.as_ref().map(|value| &value[..]));
            }
        };
        for round in 0..30 {
            let mut row = |_| {
                let value = random.random_bool(0.7).then_some([0, 0, 0, 0, round]);
                ([random.random_range(0..20)], value)
            };
            let run: BTreeMap<_, _> = (0..4).map(&mut row).collect();
            std::thread::scope(|scope| {
                for tier in
                    Tier::ALL.into_iter().filter(|tier| random.random_ratio(1, 2 << *tier as u8))
                {
                    scope.spawn(move || {
                        tree.merge(tier, &tree.merging[tier as usize].lock()).unwrap()
                    });
                }
                let scan = |_| _ = tree.live_bytes_among_dead(0, &Brake::default()).unwrap();
                scope.spawn(move || (0..100).for_each(scan));
                let rows =
                    run.iter().map(|(key, value)| (&key[..], value.as_ref().map(|v| &v[..])));
                tree.ingest(rows).unwrap();
            });
            latest.extend(run);
            check(tree, &latest);
        }
        drop((newest, trees));
        check(&open().of(Table::Messages).newest(), &latest);
    }

    #[test]
    fn a_compaction_gives_up_at_shutdown_and_leaves_no_file_behind() {
        let (folder, brake) = (tempfile::tempdir().unwrap(), Brake::default());
        let trees = Trees::open(folder.path(), Clock::default(), brake.clone()).unwrap();
        let tree = &*trees.of(Table::Messages).newest();
        (0..6)
            .for_each(|_| tree.ingest([(&[1][..], Some(&b"\0\0\0\0v"[..]))].into_iter()).unwrap());
        brake.stop();
        assert!(tree.compact(Tier::Settled).unwrap_err().to_string().contains("closing"));
        assert_eq!(fs::read_dir(tree.keyspace.path().join("tables")).unwrap().count(), 6);
        assert!(tree.keyspace.contains_key([1]).unwrap());
    }
}

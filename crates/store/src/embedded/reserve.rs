//! Disk space that is held back, so that bans and deletions can still be stored on a full disk.
//!
//! It is a file without a name, so it is in no copy of the folder. Once the disk is nearly full it
//! gets one, or whatever fills the disk would take its room during a restart.

use std::{
    fs::File,
    io,
    os::fd::AsRawFd,
    path::Path,
    sync::atomic::{AtomicU64, Ordering},
};

use parking_lot::Mutex;
use rustix::fs::{AtFlags, CWD, FallocateFlags, fallocate, linkat};

use super::folder::free_and_total;
use crate::Headroom;

const FILE: &str = "reserve";
const BYTES: u64 = 32 << 20;
/// For the blocks that a write needs besides those of its bytes.
const SLACK_BYTES: u64 = 64 << 10;

pub struct Reserve {
    file: Mutex<Option<File>>,
    /// Zero on a file system that cannot hold space back.
    wanted: u64,
    held: AtomicU64,
}

impl Reserve {
    /// Takes as much as there is.
    pub fn take(folder: &Path) -> io::Result<Self> {
        let (free, total) = free_and_total(folder)?;
        let named = File::options().write(true).open(folder.join(FILE));
        let file = named.or_else(|_| tempfile::tempfile_in(folder)).ok();
        let kept = file.as_ref().map_or(Ok(0), |file| file.metadata().map(|file| file.len()))?;
        let wanted = BYTES.min(total / 8);
        let there = wanted.min(kept + free.saturating_sub(4 * SLACK_BYTES));
        let (wanted, held) =
            match file.as_ref().filter(|_| there > 0).map(|file| allocate(file, there)) {
                Some(Ok(())) => (wanted, there),
                Some(Err(cause)) if !is_out_of_space(&cause) => (0, 0),
                _ => (wanted, 0),
            };
        Ok(Self { file: Mutex::new(file), wanted, held: held.into() })
    }

    pub fn headroom(&self) -> Headroom {
        Headroom::after_using(self.wanted - self.held.load(Ordering::Relaxed), self.wanted)
    }

    /// Gives up only what one write needs, since whatever filled the disk would take the rest.
    /// Returns whether there was any.
    pub fn release(&self, bytes: u64) -> bool {
        let (file, held) = (self.file.lock(), self.held.load(Ordering::Relaxed));
        let left = held.saturating_sub(bytes + SLACK_BYTES);
        self.held.store(left, Ordering::Relaxed);
        // A journalling file system frees the blocks only once that is synced.
        let shrink = |file: &File| file.set_len(left).and_then(|()| file.sync_all());
        held > 0 && file.as_ref().is_some_and(|file| shrink(file).is_ok())
    }

    /// Only once as much again is free, or the disk would go from full to not full and back.
    pub fn refill(&self, folder: &Path) -> io::Result<()> {
        let mut file = self.file.lock();
        let missing = self.wanted - self.held.load(Ordering::Relaxed);
        if free_and_total(folder)?.0 < missing + self.wanted {
            // This fails if it has the name already, and on systems other than Linux.
            file.iter().for_each(|file| drop(name(file, folder)));
        } else if missing > 0 {
            let kept = file.take().map_or_else(|| tempfile::tempfile_in(folder), Ok)?;
            allocate(file.insert(kept), self.wanted)?;
            self.held.store(self.wanted, Ordering::Relaxed);
        }
        Ok(())
    }
}

pub fn is_out_of_space(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

fn name(file: &File, folder: &Path) -> io::Result<()> {
    let nameless = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(linkat(CWD, nameless, CWD, folder.join(FILE), AtFlags::SYMLINK_FOLLOW)?)
}

fn allocate(file: &File, bytes: u64) -> io::Result<()> {
    Ok(fallocate(file, FallocateFlags::empty(), 0, bytes)?)
}

//! Reserves disk space, so that bans and deletions can still be stored on a full disk.
//!
//! The reserve is an unlinked file, so no copy of the folder includes it. When the disk is nearly
//! full it is given a name, or whatever fills the disk would take its space during a restart.

use std::{
    fs::File,
    io,
    os::fd::AsRawFd,
    path::Path,
    sync::atomic::{AtomicU64, Ordering},
};

use parking_lot::Mutex;
use rustix::fs::{AtFlags, CWD, FallocateFlags, fallocate, linkat};

use super::disk::free_and_total;
use crate::Headroom;

const FILE: &str = "reserve";
const BYTES: u64 = 32 << 20;
/// Space for the metadata blocks that a write needs besides its data.
const SLACK_BYTES: u64 = 64 << 10;

pub struct Reserve {
    file: Mutex<Option<File>>,
    /// Zero on a file system that cannot preallocate.
    wanted: u64,
    held: AtomicU64,
}

impl Reserve {
    /// Reserves as much of the wanted space as is free.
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

    /// Frees only what one write needs, since whatever filled the disk would take the rest. Returns
    /// whether any space was freed.
    pub fn release(&self, bytes: u64) -> bool {
        let (file, held) = (self.file.lock(), self.held.load(Ordering::Relaxed));
        let left = held.saturating_sub(bytes + SLACK_BYTES);
        self.held.store(left, Ordering::Relaxed);
        // A journalling file system frees the blocks only after a sync.
        let shrink = |file: &File| file.set_len(left).and_then(|()| file.sync_all());
        held > 0 && file.as_ref().is_some_and(|file| shrink(file).is_ok())
    }

    /// Refills the reserve only if as much again stays free, or the disk would flap between full
    /// and not full.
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

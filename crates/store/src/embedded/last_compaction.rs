//! The `compacted` file, which holds the time of the last periodic compaction.

use std::{fs, io, path::Path};

pub const FILE: &str = "compacted";

/// Records that no file holds a row that was dead at this time. There is no fsync: losing the
/// record only makes the next compaction come sooner.
pub fn record(folder: &Path, began_ms: u64) -> io::Result<()> {
    fs::write(folder.join(FILE), format!("{began_ms}\n"))
}

pub fn read(folder: &Path) -> Option<u64> {
    fs::read_to_string(folder.join(FILE)).ok()?.trim().parse().ok()
}

//! The `state` file: how far the log is known to reach, and whether the folder is a copy.
//!
//! Without it, a log that has lost its end would look like a valid shorter log.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};
use tidings_schema::format;

use super::{damage::Damage, disk::sync_entry, segment};

pub const FILE: &str = "state";

/// The part of the log that is known to exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    /// The segments before this one are in the tables.
    pub first_segment: u64,
    /// A segment, and the end of an accepted record in it.
    pub end: (u64, u64),
}

/// Identifies a file. No copy has both the same inode and the same creation time.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Identity {
    inode: u64,
    created: Option<Duration>,
}

impl Identity {
    fn of(file: &fs::Metadata) -> Self {
        let created = file.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self { inode: file.ino(), created }
    }
}

pub struct Recorded {
    pub extent: Extent,
    pub is_copy: bool,
}

pub fn read(folder: &Path) -> Result<Recorded, Damage> {
    let path = folder.join(FILE);
    let unreadable = |cause| Damage::unreadable(&path, &cause);
    let bytes = fs::read(&path).map_err(unreadable)?;
    let (identity, extent): (Identity, _) = segment::whole_record(&bytes)
        .and_then(|record| format::decode(record).ok())
        .ok_or_else(|| Damage::new(&path, "is damaged"))?;
    Ok(Recorded {
        extent,
        is_copy: identity != Identity::of(&path.metadata().map_err(unreadable)?),
    })
}

/// Adds the consequence to a failure of [`read`].
pub fn explained(damage: Damage) -> Damage {
    Damage {
        what: format!("{}, so nothing shows whether the log has lost its end", damage.what),
        ..damage
    }
}

pub struct State {
    path: PathBuf,
    file: File,
    extent: Extent,
}

impl State {
    pub fn create(folder: &Path, extent: Extent) -> io::Result<Self> {
        let path = folder.join(FILE);
        Ok(Self { file: recreate(&path, extent)?, path, extent })
    }

    /// Records a later end of the log. This needs no sync, since an older extent is still true.
    pub fn extend_to(&mut self, end: (u64, u64)) -> io::Result<()> {
        if end <= self.extent.end {
            return Ok(());
        }
        self.extent.end = end;
        overwrite(&self.file, self.extent)
    }

    /// Call before the segments below this one are removed.
    pub fn begin_at(&mut self, segment: u64) -> io::Result<()> {
        self.extent = Extent { first_segment: segment, end: self.extent.end.max((segment, 0)) };
        overwrite(&self.file, self.extent)?;
        self.file.sync_data()
    }

    /// Recreates the file with a new identity, so that a copy taken while the server ran is
    /// recognised even if it is written over this file.
    pub fn recreate(&mut self) -> io::Result<()> {
        self.file = recreate(&self.path, self.extent)?;
        Ok(())
    }
}

fn recreate(path: &Path, extent: Extent) -> io::Result<File> {
    let draft = path.with_extension("new");
    let create = || {
        let file = File::create(&draft)?;
        overwrite(&file, extent)?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        sync_entry(path).map(|()| file)
    };
    match create() {
        // A full disk must not keep the server from starting, so reuse the old file's space.
        Err(cause) if cause.kind() == io::ErrorKind::StorageFull && path.exists() => {
            let file = File::options().write(true).open(path)?;
            overwrite(&file, extent).and_then(|()| file.sync_data()).map(|()| file)
        }
        created => created,
    }
}

/// The record fits in one sector, so the write is atomic under a power loss.
fn overwrite(file: &File, extent: Extent) -> io::Result<()> {
    let record = format::encode(&(Identity::of(&file.metadata()?), extent));
    file.write_all_at(&segment::frame(&record).ok_or(io::ErrorKind::FileTooLarge)?, 0)
}

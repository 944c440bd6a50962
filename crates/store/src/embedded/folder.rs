//! The data folder: its lock, and what must be checked or finished before it is used.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use super::{
    catalog,
    disk::{create_folder, remove, sync_entry},
    last_compaction,
    open_error::OpenError,
    replay, state,
    version::{FORMAT, has_state_file, read_format, write_format},
};

const DATA: [&str; 2] = ["tables", "commits"];
/// What a restore replaces, in this order.
const REPLACED: [&str; 4] = ["format", "tables", "commits", state::FILE];
/// A replacement is written under the first name, and takes effect once renamed to the second.
pub const RESTORING: &str = "restoring";
pub const RESTORED: &str = "restored";

pub struct Folder {
    path: PathBuf,
    /// The format that the folder had when it was locked.
    format: u32,
    _lock: File,
}

impl Folder {
    pub fn lock(path: &Path) -> Result<Self, OpenError> {
        Self::lock_for(path, has_unfinished_restore(path))
    }

    pub fn lock_for(path: &Path, is_replaced: bool) -> Result<Self, OpenError> {
        let unusable = |cause: String| OpenError::Unusable { path: path.into(), cause };
        let failed = |cause: io::Error| unusable(cause.to_string());
        create_folder(path).map_err(failed)?;
        let lock = Self::lock_only(path)?;
        // A new folder gets its version before it gets any data.
        if !path.join("format").try_exists().map_err(failed)? {
            if !has_data(path) {
                write_format(path).map_err(failed)?;
            } else if is_new(path) {
                let cause =
                    "it has `tables` or `commits` but no `format` file, so it may not be ours";
                return Err(unusable(cause.into()));
            }
        }
        let format = || match read_format(path) {
            // The replacement has its own `format` file.
            Err(_) if is_replaced => Ok(FORMAT),
            found => found
                .map_err(|damage| OpenError::Damaged { path: path.into(), damage: vec![damage] }),
        };
        check_format(path, format()?)?;
        adopt_replacement(path).map_err(failed)?;
        Ok(Self { path: path.into(), format: format()?, _lock: lock })
    }

    pub fn lock_only(path: &Path) -> Result<File, OpenError> {
        let unusable =
            |cause: io::Error| OpenError::Unusable { path: path.into(), cause: cause.to_string() };
        // The file is opened read-only if it exists, so that a folder on a read-only disk can be
        // checked.
        let file = path.join("lock");
        let lock = File::open(&file).or_else(|_| File::create(&file)).map_err(unusable)?;
        match lock.try_lock() {
            Ok(()) => Ok(lock),
            Err(TryLockError::WouldBlock) => Err(OpenError::Locked(path.into())),
            Err(TryLockError::Error(cause)) => Err(unusable(cause)),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn has_state_file(&self) -> bool {
        has_state_file(self.format)
    }

    /// Records the current format. Call once the folder has everything that this format adds, and
    /// before anything new is written.
    pub fn upgrade(&self) -> io::Result<()> {
        if self.format < FORMAT { write_format(&self.path) } else { Ok(()) }
    }
}

/// Whether no start has ever finished in this folder.
pub fn is_new(folder: &Path) -> bool {
    !folder.join(state::FILE).exists()
        && !folder.join(last_compaction::FILE).exists()
        && replay::is_blank(&folder.join("commits"))
        && !catalog::has_rows(&folder.join("tables"))
}

pub fn has_data(folder: &Path) -> bool {
    DATA.iter().any(|name| folder.join(name).exists())
}

pub fn has_unfinished_restore(folder: &Path) -> bool {
    REPLACED.iter().any(|name| folder.join(RESTORED).join(name).exists())
}

/// Installs a complete replacement, and removes an incomplete one. It is safe to interrupt.
pub fn adopt_replacement(folder: &Path) -> io::Result<()> {
    for name in REPLACED {
        let (new, old) = (folder.join(RESTORED).join(name), folder.join(name));
        if new.try_exists()? {
            // A file is replaced in one step, so the folder always has a format.
            if old.is_dir() {
                remove(&old)?;
            }
            fs::rename(&new, &old)?;
            sync_entry(&old)?;
            sync_entry(&new)?;
        }
    }
    [RESTORED, RESTORING].iter().try_for_each(|name| remove(&folder.join(name)))
}

pub fn check_format(folder: &Path, found: u32) -> Result<(), OpenError> {
    if found <= FORMAT { Ok(()) } else { Err(OpenError::Newer { path: folder.into(), found }) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wherever_a_replacement_is_cut_off_the_data_is_all_old_or_all_new() {
        for (left, expected) in [
            (
                &["tables/old", "commits/old", "restoring/tables/new", "restoring/commits/new"][..],
                "old",
            ),
            (&["tables/old", "commits/old", "restored/tables/new", "restored/commits/new"], "new"),
            (&["commits/old", "restored/tables/new", "restored/commits/new"], "new"),
            (&["tables/new", "commits/old", "restored/commits/new"], "new"),
            (&["tables/new", "commits/new", "restored/lock"], "new"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            Folder::lock(folder.path()).unwrap();
            left.iter().for_each(|path| fs::create_dir_all(folder.path().join(path)).unwrap());
            Folder::lock(folder.path()).unwrap();
            for name in DATA {
                let found: Vec<_> = fs::read_dir(folder.path().join(name))
                    .unwrap()
                    .map(|entry| entry.unwrap().file_name())
                    .collect();
                assert_eq!(found, [expected], "{left:?}");
            }
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 4, "{left:?}");
        }
    }
}

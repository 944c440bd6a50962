//! The data folder: its lock, its format version, and replacing its data.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

const FORMAT: u32 = 1;
const DATA: [&str; 2] = ["tables", "commits"];
/// A replacement is written under the first name, and counts from when it has the second.
const RESTORING: &str = "restoring";
const RESTORED: &str = "restored";

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(
        "the data folder {0} is locked by another running Tidings; stop it, or choose another folder with --data"
    )]
    Locked(PathBuf),
    #[error(
        "the data folder {path} has format {found}, but this version reads up to {FORMAT}; use a newer Tidings"
    )]
    Newer { path: PathBuf, found: u32 },
    #[error("cannot open the data folder {path}: {cause}")]
    Unusable { path: PathBuf, cause: String },
}

pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn lock(path: &Path) -> Result<Self, OpenError> {
        let unusable =
            |cause: io::Error| OpenError::Unusable { path: path.into(), cause: cause.to_string() };
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(unusable)?;
        let lock = File::create(path.join("lock")).map_err(unusable)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(OpenError::Locked(path.into())),
            Err(TryLockError::Error(cause)) => return Err(unusable(cause)),
        }
        match format(path).map_err(unusable)? {
            FORMAT => {
                adopt_replacement(path).map_err(unusable)?;
                Ok(Self { path: path.into(), _lock: lock })
            }
            found => Err(OpenError::Newer { path: path.into(), found }),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// New data for a folder. The old is not read, so it may be damaged, and it stays until the new is whole.
pub struct Replacement(Folder);

impl Replacement {
    pub fn begin(path: &Path) -> Result<Self, OpenError> {
        Folder::lock(path).map(Self)
    }

    pub fn has_old_data(&self) -> bool {
        DATA.iter().any(|name| self.0.path.join(name).exists())
    }

    /// A data folder of its own, to be filled and closed.
    pub fn path(&self) -> PathBuf {
        self.0.path.join(RESTORING)
    }

    pub fn finish(self) -> io::Result<()> {
        let restored = self.0.path.join(RESTORED);
        fs::rename(self.path(), &restored)?;
        sync_entry(&restored)?;
        adopt_replacement(&self.0.path)
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        drop(remove(&self.path()));
    }
}

/// Finishes a replacement that is whole, and removes one that is not. It may be cut off anywhere.
fn adopt_replacement(folder: &Path) -> io::Result<()> {
    for name in DATA {
        let (new, old) = (folder.join(RESTORED).join(name), folder.join(name));
        if new.try_exists()? {
            remove(&old)?;
            fs::rename(&new, &old)?;
            sync_entry(&old)?;
            sync_entry(&new)?;
        }
    }
    [RESTORED, RESTORING].iter().try_for_each(|name| remove(&folder.join(name)))
}

fn remove(folder: &Path) -> io::Result<()> {
    if folder.try_exists()? { fs::remove_dir_all(folder) } else { Ok(()) }
}

/// Reads the version, which a new folder gets before it gets any data.
fn format(folder: &Path) -> io::Result<u32> {
    let path = folder.join("format");
    if !path.try_exists()? {
        if folder.join("tables").try_exists()? || folder.join("commits").try_exists()? {
            return Err(io::Error::other(
                "it has `tables` or `commits` but no `format` file, so it may not be ours",
            ));
        }
        let draft = folder.join("format.new");
        let mut file = File::create(&draft)?;
        writeln!(file, "{FORMAT}")?;
        file.sync_all()?;
        fs::rename(draft, &path)?;
        sync_entry(&path)?;
        sync_entry(&folder.canonicalize()?)?;
    }
    let version = fs::read_to_string(path)?.trim().parse().ok().filter(|version| *version > 0);
    version.ok_or_else(|| io::Error::other("its `format` file does not hold a version number"))
}

/// Makes the creation or removal of `path` survive a power loss.
pub fn sync_entry(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all())
}

/// Of the disk that holds this path, in bytes.
pub fn free_and_total(path: &Path) -> io::Result<(u64, u64)> {
    let disk = rustix::fs::statvfs(path)?;
    Ok((disk.f_bavail.saturating_mul(disk.f_frsize), disk.f_blocks.saturating_mul(disk.f_frsize)))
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

//! The data folder: its lock, its format version, and replacing its data.

use std::{
    convert::Infallible,
    fs::{self, File, TryLockError},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use tidings_schema::{row::Row, tables::Table};

use super::{damage::Damage, inspection::Inspection, recovery, state};

/// The second has the `state` file, may have several trees for a table, and records of version 2.
const FORMAT: u32 = 2;
const DATA: [&str; 2] = ["tables", "commits"];
/// What a restore replaces, in this order.
const REPLACED: [&str; 4] = ["format", "tables", "commits", state::FILE];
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
        "the data folder {path} has format {found} by its `format` file, but this version reads up to {FORMAT}; use a newer Tidings"
    )]
    Newer { path: PathBuf, found: u32 },
    #[error("the data folder {path} is damaged: {}", recovery::refusal(damage))]
    Damaged { path: PathBuf, damage: Vec<Damage> },
    #[error("cannot open the data folder {path}: {cause}")]
    Unusable { path: PathBuf, cause: String },
}

pub struct Folder {
    path: PathBuf,
    /// As it was found.
    format: u32,
    _lock: File,
}

impl Folder {
    pub fn lock(path: &Path) -> Result<Self, OpenError> {
        Self::lock_for(path, has_unfinished_restore(path))
    }

    fn lock_for(path: &Path, is_replaced: bool) -> Result<Self, OpenError> {
        let unusable = |cause: String| OpenError::Unusable { path: path.into(), cause };
        let failed = |cause: io::Error| unusable(cause.to_string());
        create_folder(path).map_err(failed)?;
        let lock = Self::lock_only(path)?;
        // A new folder gets its version before it gets any data.
        if !path.join("format").try_exists().map_err(failed)? {
            if !has_data(path) {
                write_format(path).map_err(failed)?;
            } else if recovery::is_new(path) {
                let cause =
                    "it has `tables` or `commits` but no `format` file, so it may not be ours";
                return Err(unusable(cause.into()));
            }
        }
        let format = || match read_format(path) {
            // The replacement brings its own.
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
        // Reading is enough, so a folder on a read-only disk can be checked.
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

    /// Call once the folder has all that this format adds, and before anything new is written.
    pub fn upgrade(&self) -> io::Result<()> {
        if self.format < FORMAT { write_format(&self.path) } else { Ok(()) }
    }
}

pub fn has_state_file(format: u32) -> bool {
    format >= 2
}

pub fn has_data(folder: &Path) -> bool {
    DATA.iter().any(|name| folder.join(name).exists())
}

pub fn has_unfinished_restore(folder: &Path) -> bool {
    REPLACED.iter().any(|name| folder.join(RESTORED).join(name).exists())
}

/// New data for a folder. The old may be damaged, and it stays until the new is whole.
pub struct Replacement(Folder);

impl Replacement {
    pub fn begin(path: &Path) -> Result<Self, OpenError> {
        Folder::lock_for(path, true).map(Self)
    }

    pub fn has_old_data(&self) -> bool {
        has_data(&self.0.path)
    }

    /// Hands over each live row of these tables that can be read in the old data, and returns a
    /// line for each thing that cannot.
    pub fn read_old(
        &self,
        tables: &[Table],
        now_ms: u64,
        mut each: impl FnMut(Row),
    ) -> Vec<String> {
        let mut old = match Inspection::of_locked(&self.0.path) {
            Ok(old) => old,
            Err(cause) => return vec![cause.to_string()],
        };
        for table in tables {
            let Ok(()) = old.rows::<Infallible>(*table, now_ms, |row| {
                each(row);
                Ok(())
            });
        }
        old.damage_to(tables).map(Damage::to_string).collect()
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

pub fn remove(path: &Path) -> io::Result<()> {
    match path.try_exists()? {
        false => Ok(()),
        true if path.is_dir() => fs::remove_dir_all(path),
        true => fs::remove_file(path),
    }
}

/// With the folders above it, so that all survive a power loss.
fn create_folder(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let missing: Vec<_> = path.ancestors().take_while(|folder| !folder.exists()).collect();
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
    missing.into_iter().try_for_each(sync_entry)
}

/// fjall syncs only some of the folders that it creates.
pub fn sync_folders(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            sync_folders(&entry.path())?;
        }
    }
    File::open(folder)?.sync_all().and_then(|()| sync_entry(folder))
}

pub fn read_format(folder: &Path) -> Result<u32, Damage> {
    let path = folder.join("format");
    let text = fs::read(&path).map_err(|cause| Damage::unreadable(&path, &cause))?;
    let version = String::from_utf8_lossy(&text).trim().parse().ok().filter(|version| *version > 0);
    version.ok_or_else(|| Damage::new(&path, "does not hold a version number"))
}

pub fn check_format(folder: &Path, found: u32) -> Result<(), OpenError> {
    if found <= FORMAT { Ok(()) } else { Err(OpenError::Newer { path: folder.into(), found }) }
}

fn write_format(folder: &Path) -> io::Result<()> {
    let (draft, path) = (folder.join("format.new"), folder.join("format"));
    let mut file = File::create(&draft)?;
    writeln!(file, "{FORMAT}")?;
    file.sync_all()?;
    fs::rename(draft, &path)?;
    sync_entry(&path)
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

//! The data folder: its lock and its format version.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

const FORMAT: u32 = 1;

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
            FORMAT => Ok(Self { path: path.into(), _lock: lock }),
            found => Err(OpenError::Newer { path: path.into(), found }),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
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

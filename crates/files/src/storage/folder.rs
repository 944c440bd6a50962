//! Files in the data folder.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
};

use bytes::Bytes;
use object_store::local::LocalFileSystem;
use tempfile::NamedTempFile;

use tokio::{sync::Semaphore, task::spawn_blocking};

use super::{Objects, Result, Storage};

/// A file's folder, the one that holds it, and `files`.
const FOLDER_DEPTH: usize = 3;
const SLICE_BYTES: usize = 128 << 10;
const STEP_BYTES: usize = 32 << 10;
const SPARE_INODES: u64 = 20_000;
const FOLDER: &str = "files";
const READS_AT_ONCE: usize = 4;
/// A commit of messages may have to wait for a slice of each.
const WRITES_AT_ONCE: usize = 2;

impl Storage {
    pub fn in_data_folder(data: &Path) -> Result<Self> {
        let folder = data.join(FOLDER);
        if !folder.try_exists()? {
            fs::DirBuilder::new().mode(0o700).create(&folder)?;
            File::open(data)?.sync_all()?;
        }
        let store = Arc::new(LocalFileSystem::new_with_prefix(&folder)?.with_fsync(true));
        let name = folder.display().to_string();
        Ok(Self {
            objects: Objects { store, name: name.clone() }.into(),
            name,
            folder: Some(folder),
            reads: Semaphore::new(READS_AT_ONCE),
            writes: Semaphore::new(WRITES_AT_ONCE),
        })
    }
}

/// Writes a piece durably. A commit of messages waits while the disk takes what was flushed before
/// it, so beside live traffic this flushes in small slices, which `object_store` cannot do. It also
/// yields between steps, because the scheduler would let it keep a core that a message needs.
pub(super) async fn write(path: PathBuf, bytes: Bytes, gives_way: bool) -> io::Result<()> {
    let write = move || {
        let folder = path.parent().unwrap_or(&path);
        let give_way = || gives_way.then(thread::yield_now);
        fs::create_dir_all(folder)?;
        give_way();
        let mut file = NamedTempFile::new_in(folder)?;
        give_way();
        for slice in bytes.chunks(if gives_way { SLICE_BYTES } else { usize::MAX }) {
            for step in slice.chunks(STEP_BYTES) {
                file.write_all(step)?;
                give_way();
            }
            file.as_file().sync_data()?;
            give_way();
        }
        file.persist(&path)?;
        // Another write may have created these folders, and not synced them yet.
        folder.ancestors().take(FOLDER_DEPTH).try_for_each(|folder| File::open(folder)?.sync_all())
    };
    spawn_blocking(write).await?
}

/// Tiny files use up a disk's inodes before its space. A file system with no such limit reports none.
pub(super) fn is_short_of_inodes(folder: &Path) -> bool {
    rustix::fs::statvfs(folder).is_ok_and(|disk| disk.f_favail < SPARE_INODES.min(disk.f_files / 4))
}

/// `object_store` cannot do this: it neither removes a folder nor syncs a deletion.
pub(super) async fn retain(folder: PathBuf, kept: BTreeSet<String>) -> io::Result<()> {
    let remove = move || {
        if kept.is_empty() {
            fs::remove_dir_all(&folder)?;
            return File::open(folder.parent().unwrap_or(&folder))?.sync_all();
        }
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            if !kept.contains(&*entry.file_name().to_string_lossy()) {
                fs::remove_file(entry.path())?;
            }
        }
        File::open(folder)?.sync_all()
    };
    match spawn_blocking(remove).await? {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

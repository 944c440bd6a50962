//! File system operations that survive a power loss, and free space.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::DirBuilderExt,
    path::Path,
};

pub fn remove(path: &Path) -> io::Result<()> {
    match path.try_exists()? {
        false => Ok(()),
        true if path.is_dir() => fs::remove_dir_all(path),
        true => fs::remove_file(path),
    }
}

/// Creates the folder and its parents durably.
pub fn create_folder(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let missing: Vec<_> = path.ancestors().take_while(|folder| !folder.exists()).collect();
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
    missing.into_iter().try_for_each(sync_entry)
}

/// Syncs a folder and all below it. fjall syncs only some of the folders that it creates.
pub fn sync_folders(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            sync_folders(&entry.path())?;
        }
    }
    File::open(folder)?.sync_all().and_then(|()| sync_entry(folder))
}

/// Makes the creation or removal of `path` survive a power loss.
pub fn sync_entry(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all())
}

/// Returns the free and total bytes of the disk that holds this path.
pub fn free_and_total(path: &Path) -> io::Result<(u64, u64)> {
    let disk = rustix::fs::statvfs(path)?;
    Ok((disk.f_bavail.saturating_mul(disk.f_frsize), disk.f_blocks.saturating_mul(disk.f_frsize)))
}

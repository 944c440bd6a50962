//! The folder in which a node keeps its shards.
//!
//! Nodes on one machine may be given the same folder, so each locks a numbered slot in it. The slot
//! has a random id, which outlives the node's own id and so brings the same shards back to it.

use std::{
    fs::{self, File, TryLockError},
    io::{self, ErrorKind},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

const LOCK: &str = "search.lock";
const ID: &str = "id";

pub struct Slot {
    path: PathBuf,
    pub id: u64,
    _lock: File,
}

impl Slot {
    /// Takes the first slot that no running node has.
    pub fn take(folder: &Path) -> io::Result<Self> {
        let mut number = 0_u32;
        loop {
            let path = folder.join(number.to_string());
            create_private(&path)?;
            if let Some(lock) = try_lock(&path)? {
                let stored = fs::read_to_string(path.join(ID)).ok();
                let id = stored.and_then(|id| id.trim().parse().ok()).unwrap_or_else(rand::random);
                fs::write(path.join(ID), format!("{id}\n"))?;
                return Ok(Self { path, id, _lock: lock });
            }
            number += 1;
        }
    }

    /// False once somebody has deleted the folder.
    pub fn exists(&self) -> bool {
        self.path.join(LOCK).exists()
    }

    pub fn shard(&self, lane: u16) -> PathBuf {
        self.path.join(lane.to_string())
    }

    /// The lanes that have files here.
    pub fn lanes(&self) -> io::Result<Vec<u16>> {
        Ok(numbered(&self.path)?.into_iter().map(|(lane, _)| lane).collect())
    }
}

/// Removes every slot that no running node has, and nothing else that the folder may hold.
pub fn remove(folder: &Path) -> io::Result<()> {
    for (_, slot) in unless_missing(numbered(folder))? {
        if slot.join(LOCK).exists() && try_lock(&slot)?.is_some() {
            fs::remove_dir_all(slot)?;
        }
    }
    // The folder stays if it is not empty.
    drop(fs::remove_dir(folder));
    Ok(())
}

pub fn remove_shard(path: &Path) -> io::Result<()> {
    unless_missing(fs::remove_dir_all(path))
}

/// Only the server's user may read it, since it holds messages' words.
fn create_private(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn try_lock(slot: &Path) -> io::Result<Option<File>> {
    let lock = File::create(slot.join(LOCK))?;
    match lock.try_lock() {
        Ok(()) => Ok(Some(lock)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(cause),
    }
}

fn numbered(folder: &Path) -> io::Result<Vec<(u16, PathBuf)>> {
    let entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?.into_iter();
    Ok(entries
        .filter_map(|one| Some((one.file_name().to_str()?.parse().ok()?, one.path())))
        .collect())
}

fn unless_missing<T: Default>(outcome: io::Result<T>) -> io::Result<T> {
    match outcome {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(T::default()),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_share_a_folder_and_a_slot_keeps_its_id() {
        let folder = tempfile::tempdir().unwrap();
        let take = || Slot::take(folder.path()).unwrap();
        let (first, second) = (take(), take());
        let id = first.id;
        assert_ne!(first.shard(0), second.shard(0));
        drop(first);
        assert_eq!(take().id, id);

        fs::create_dir(folder.path().join("2024")).unwrap();
        remove(folder.path()).unwrap();
        let left = ["0", "1", "2024"].map(|name| folder.path().join(name).exists());
        assert_eq!(left, [false, true, true]);
    }
}

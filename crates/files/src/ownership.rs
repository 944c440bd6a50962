//! Ties a file storage to its data.
//!
//! A node with the wrong bucket would store files that no other node finds, and would count files as
//! removed that are still there. So the storage has a marker that names its data, and is used only if
//! that matches.

use futures_util::{StreamExt, TryStreamExt, stream};

use tidings_schema::{
    DataId,
    tables::{self, Table},
};
use tidings_store::Store;

use crate::storage::{Storage, StorageError};

const OWNER: &str = "owner";
/// It is there from the first write of a restore until its leftovers are gone.
const RESTORING: &str = "restoring";
const FILES_AT_ONCE: usize = 256;
const REMOVALS_AT_ONCE: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum OwnershipError {
    #[error("it holds the files of other data, or of the data that this was copied from")]
    Foreign,
    #[error("it is not where this data's files are")]
    Empty,
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error(transparent)]
    Store(#[from] tidings_store::Error),
}

type Result<T> = std::result::Result<T, OwnershipError>;

pub struct Ownership<'a> {
    pub storage: &'a Storage,
    pub data: DataId,
}

impl Ownership<'_> {
    /// Claims a storage that nobody has, and finishes what an interrupted restore has left.
    pub async fn check(&self, store: &Store) -> Result<()> {
        let (storage, own) = (self.storage, self.data.to_string());
        let (owner, restoring) =
            tokio::try_join!(storage.marker(OWNER), storage.marker(RESTORING))?;
        match (owner, restoring) {
            (_, Some(restored)) if restored == own => self.finish_restore(store).await,
            // The files in a data folder are its own, also if it is a copy.
            (Some(owner), _) if owner != own && !storage.is_folder() => {
                Err(OwnershipError::Foreign)
            }
            (Some(_), Some(_)) => self.finish_restore(store).await,
            (Some(owner), None) if owner == own => Ok(()),
            (None, _) if has_files(store).await? => Err(OwnershipError::Empty),
            _ => Ok(storage.set_marker(OWNER, own).await?),
        }
    }

    /// Refuses a bucket that other data uses, because a restore removes every file that its backup
    /// lacks. `replaced` is the data that the restore replaces.
    pub async fn check_restore(&self, replaced: Option<DataId>) -> Result<()> {
        let (storage, replaced) = (self.storage, replaced.map(|id| id.to_string()));
        let (owner, restoring) =
            tokio::try_join!(storage.marker(OWNER), storage.marker(RESTORING))?;
        let is_ours =
            owner.is_none() || owner == replaced || (restoring.is_some() && restoring == replaced);
        if is_ours || storage.is_folder() { Ok(()) } else { Err(OwnershipError::Foreign) }
    }

    pub async fn begin_restore(&self) -> Result<()> {
        Ok(self.storage.set_marker(RESTORING, self.data.to_string()).await?)
    }

    /// Removes the files that have no row. That is safe beside uploads, whose row comes first.
    pub async fn finish_restore(&self, store: &Store) -> Result<()> {
        for first in 0..=u8::MAX {
            for files in self.storage.files(first).await?.chunks(FILES_AT_ONCE) {
                let keys: Vec<_> = files.iter().map(|file| tables::file(*file).key).collect();
                let rows = files.iter().zip(store.get_bytes(&keys).await?);
                let orphans: Vec<_> = rows
                    .filter(|(_, row)| matches!(row, Ok(None)))
                    .map(|(file, _)| *file)
                    .collect();
                let removals = stream::iter(orphans).map(|file| self.storage.retain(file, &[]));
                removals.buffer_unordered(REMOVALS_AT_ONCE).try_collect::<()>().await?;
            }
        }
        self.storage.set_marker(OWNER, self.data.to_string()).await?;
        Ok(self.storage.remove_marker(RESTORING).await?)
    }
}

pub(crate) async fn has_files(store: &Store) -> tidings_store::Result<bool> {
    let mut position = None;
    loop {
        let page = store.backend().scan_table(Table::Files, position, 1).await?;
        if !page.rows.is_empty() || page.next.is_none() {
            return Ok(!page.rows.is_empty());
        }
        position = page.next;
    }
}

//! The part of a restore that concerns the file storage.
//!
//! The backup's pieces are written beside the old ones, and the files that it lacks are removed only
//! once its rows are in place. If the restore stops in between, the next server to start does that.

use anyhow::Context;
use bytes::Bytes;
use futures_util::{TryStreamExt, future::BoxFuture, stream::FuturesUnordered};
use tidings_files::{Ownership, OwnershipError, Storage, StorageError};

use tidings_schema::{
    DataId,
    file::{FileId, Piece},
};
use tidings_store::Store;

use super::Contents;
use crate::exit::{self, Exit};

pub const UNFINISHED: &str =
    "the data is restored, but files that it lacks are still stored; the server removes them";
const PIECES_AT_ONCE: usize = 8;

pub struct FileRestore<'a> {
    /// `None` in a cluster with no S3 service.
    ownership: Option<Ownership<'a>>,
}

/// Pieces on their way to the storage.
pub struct Writes<'a> {
    storage: Option<&'a Storage>,
    pending: FuturesUnordered<BoxFuture<'a, Result<(), StorageError>>>,
}

impl<'a> FileRestore<'a> {
    /// It changes nothing. `replaced` names the data that the restore replaces.
    pub async fn check(
        storage: Option<&'a Storage>,
        contents: &Contents,
        replaced: Option<DataId>,
    ) -> anyhow::Result<Self> {
        let Some(storage) = storage else {
            if contents.file_bytes > 0 {
                return Err(
                    Exit::Usage.because("the backup has files, for which a cluster needs --s3-url")
                );
            }
            return Ok(Self { ownership: None });
        };
        let ownership = Ownership {
            storage,
            data: DataId { created: contents.created, copy: Some(rand::random()) },
        };
        match ownership.check_restore(replaced).await {
            Err(OwnershipError::Foreign) => Err(Exit::Usage.because(format!(
                "{} holds the files of other data than this replaces, and a restore would remove some. \
                 Give an unused prefix, or if that data is gone for good, delete the object `owner` there",
                storage.name()
            ))),
            checked => checked.map(|()| Self { ownership: Some(ownership) }).with_context(|| format!("cannot use {}", storage.name())),
        }
    }

    pub async fn begin(&self) -> anyhow::Result<Writes<'a>> {
        if let Some(ownership) = &self.ownership {
            ownership.begin_restore().await.context("cannot write to the file storage")?;
        }
        Ok(Writes {
            storage: self.ownership.as_ref().map(|one| one.storage),
            pending: FuturesUnordered::new(),
        })
    }

    /// Tells the restored data from its source, which may still be running on another storage.
    pub fn copy(&self) -> Option<u32> {
        self.ownership.as_ref()?.data.copy
    }

    pub async fn finish(self, store: &Store, contents: &Contents) -> anyhow::Result<()> {
        if let Some(ownership) = self.ownership {
            ownership.finish_restore(store).await.context(UNFINISHED)?;
        }
        if contents.files_left_out > 0 {
            let count = contents.files_left_out;
            exit::print_note(format!(
                "The backup lacks the bytes of {count} files. They are served only if the file storage has them."
            ));
        }
        Ok(())
    }
}

impl Writes<'_> {
    pub async fn add(&mut self, file: FileId, piece: Piece, bytes: Bytes) -> anyhow::Result<()> {
        let storage = self.storage.context("there is no file storage")?;
        self.pending.push(Box::pin(storage.write(file, piece, bytes, false)));
        self.wait_until_at_most(PIECES_AT_ONCE).await
    }

    pub async fn finish(mut self) -> anyhow::Result<()> {
        self.wait_until_at_most(0).await
    }

    async fn wait_until_at_most(&mut self, count: usize) -> anyhow::Result<()> {
        while self.pending.len() > count {
            self.pending.try_next().await.context("cannot write to the file storage")?;
        }
        Ok(())
    }
}

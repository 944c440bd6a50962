//! The files of a backup. They follow its rows, so that the rows' snapshot is not held for long.

use std::{collections::BTreeMap, pin::pin};

use futures_util::{StreamExt, stream};
use tidings_schema::{
    backup::Block,
    file::{File, FileId, Piece},
    format::decode,
    row::{Part, Row},
    tables::Table,
};
use tokio::sync::mpsc;

use crate::{service::Files, storage::StorageError};

const PIECES_AT_ONCE: usize = 4;

/// The complete files among a backup's rows.
#[derive(Default)]
pub struct BackupFiles(BTreeMap<FileId, Box<[Piece]>>);

impl BackupFiles {
    /// A later row replaces an earlier one.
    pub fn note(&mut self, row: &Row) {
        let (Table::Files, Part::Id(id)) = (row.key.partition.table, &row.key.partition.owner)
        else {
            return;
        };
        match row
            .value
            .as_ref()
            .and_then(|value| decode::<File>(value).ok())
            .filter(File::is_complete)
        {
            Some(file) => self.0.insert(FileId(*id), file.contents.all_pieces().collect()),
            None => self.0.remove(&FileId(*id)),
        };
    }

    pub fn count(&self) -> u64 {
        self.0.len() as u64
    }

    /// Sends every piece, and returns how many files lack one. Those must not stop every later backup.
    pub async fn send(self, files: &Files, blocks: &mpsc::Sender<Block>) -> Result<u64, String> {
        if self.0.is_empty() {
            return Ok(0);
        }
        let storage = files.storage.get().await.map_err(|error| error.message)?;
        let all: Vec<_> = self
            .0
            .into_iter()
            .flat_map(|(file, pieces)| pieces.into_iter().map(move |piece| (file, piece)))
            .collect();
        let reads = stream::iter(all).map(|(file, piece)| async move {
            (file, piece, storage.read_whole(file, piece).await)
        });
        let (mut reads, mut lacking) = (pin!(reads.buffered(PIECES_AT_ONCE)), Vec::new());
        while let Some((file, piece, read)) = reads.next().await {
            match read {
                Ok(bytes) => drop(blocks.send(Block::Piece(file, piece, bytes)).await),
                Err(lost @ StorageError::Missing(_)) => {
                    tracing::warn!("the backup is incomplete: {lost}");
                    files.storage.failed(lost);
                    lacking.push(file);
                }
                Err(cause) => return Err(format!("the file storage fails: {cause}")),
            }
        }
        lacking.dedup();
        Ok(lacking.len() as u64)
    }
}

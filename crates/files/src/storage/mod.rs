//! Where the pieces of files are kept: a folder, or an S3 service.
//!
//! A piece is the object `ab/ab…/PIECE`, in a folder named after its file. Pieces are small, so an
//! upload needs neither much memory nor a multipart upload, which a crash would leave behind.

mod folder;
mod s3;

use std::{io, ops::Range, path::PathBuf, sync::Arc};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{ObjectStore, ObjectStoreExt, path::Path};
pub use s3::{S3Credentials, S3Settings};
use tidings_reload::Live;
use tidings_schema::file::{FileId, Piece};
use tokio::sync::{Semaphore, SemaphorePermit};

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error("the piece {0} of a file is missing or cut short")]
    Missing(String),
    #[error("{0}")]
    Failed(String),
}

pub(crate) type Result<T> = std::result::Result<T, StorageError>;

impl From<object_store::Error> for StorageError {
    fn from(cause: object_store::Error) -> Self {
        // The service's own answer is in it, and may have several lines.
        Self::Failed(Vec::from_iter(cause.to_string().split_whitespace()).join(" "))
    }
}

impl From<io::Error> for StorageError {
    fn from(cause: io::Error) -> Self {
        Self::Failed(cause.to_string())
    }
}

/// The client of a folder or a bucket. New credentials take a new one.
pub struct Objects {
    store: Arc<dyn ObjectStore>,
    name: String,
}

pub struct Storage {
    objects: Live<Objects>,
    /// `None` for an S3 service.
    folder: Option<PathBuf>,
    name: String,
    /// These keep files from taking the threads and descriptors that messages need.
    reads: Semaphore,
    writes: Semaphore,
}

fn path_of_file(FileId(id): FileId) -> Path {
    Path::from_iter([format!("{:02x}", id[0]), format!("{:032x}", u128::from_be_bytes(id))])
}

fn name_of(piece: Piece) -> String {
    format!("{:016x}", piece.id)
}

fn path_of(file: FileId, piece: Piece) -> Path {
    path_of_file(file).join(name_of(piece))
}

async fn turn(turns: &Semaphore) -> Result<SemaphorePermit<'_>> {
    turns.acquire().await.map_err(|closed| StorageError::Failed(closed.to_string()))
}

fn unless_absent<T>(outcome: object_store::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        other => Ok(Some(other?)),
    }
}

impl Storage {
    fn objects(&self) -> Arc<dyn ObjectStore> {
        self.objects.get().store.clone()
    }

    /// The folder or the `s3://` URL.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it shares a disk with the messages.
    pub fn is_folder(&self) -> bool {
        self.folder.is_some()
    }

    pub(crate) fn is_short_of_inodes(&self) -> bool {
        self.folder.as_deref().is_some_and(folder::is_short_of_inodes)
    }

    /// Returns once the piece is durable. With `gives_way` it takes longer, and delays messages less.
    pub async fn write(
        &self,
        file: FileId,
        piece: Piece,
        bytes: Bytes,
        gives_way: bool,
    ) -> Result<()> {
        let (_turn, path) = (turn(&self.writes).await?, path_of(file, piece));
        match &self.folder {
            Some(root) => folder::write(root.join(path.as_ref()), bytes, gives_way).await?,
            None => drop(self.objects().put(&path, bytes.into()).await?),
        }
        Ok(())
    }

    pub(crate) async fn read(
        &self,
        file: FileId,
        piece: Piece,
        range: Range<u64>,
    ) -> Result<Bytes> {
        let (_turn, wanted, path) =
            (turn(&self.reads).await?, range.end - range.start, path_of(file, piece));
        let bytes = unless_absent(self.objects().get_range(&path, range).await);
        // A folder fails a read beyond a file's end, and says only in words that this is why.
        let is_short = async || {
            self.objects().head(&path).await.is_ok_and(|found| found.size < piece.bytes.into())
        };
        let bytes =
            if bytes.is_err() && self.is_folder() && is_short().await { None } else { bytes? };
        bytes
            .filter(|bytes| bytes.len() as u64 == wanted)
            .ok_or_else(|| StorageError::Missing(path.into()))
    }

    pub(crate) async fn read_whole(&self, file: FileId, piece: Piece) -> Result<Bytes> {
        self.read(file, piece, 0..piece.bytes.into()).await
    }

    pub(crate) async fn delete(&self, file: FileId, pieces: &[Piece]) -> Result<()> {
        self.delete_all(pieces.iter().map(|piece| path_of(file, *piece)).collect()).await
    }

    /// Deletes whatever else the file has.
    pub(crate) async fn retain(&self, file: FileId, pieces: &[Piece]) -> Result<()> {
        let (path, kept) = (path_of_file(file), pieces.iter().copied().map(name_of).collect());
        if let Some(root) = &self.folder {
            let _turn = turn(&self.writes).await?;
            return Ok(folder::retain(root.join(path.as_ref()), kept).await?);
        }
        let listed = self.objects().list(Some(&path)).map_ok(|object| object.location);
        let mut others: Vec<_> = listed.try_collect().await?;
        others.retain(|other| other.filename().is_none_or(|name| !kept.contains(name)));
        self.delete_all(others).await
    }

    async fn delete_all(&self, paths: Vec<Path>) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let _turn = turn(&self.writes).await?;
        let mut deleted = self.objects().delete_stream(stream::iter(paths).map(Ok).boxed());
        while let Some(outcome) = deleted.next().await {
            unless_absent(outcome)?;
        }
        Ok(())
    }

    /// The files whose id begins with this byte. It leaves out objects that are not ours.
    pub(crate) async fn files(&self, first: u8) -> Result<Vec<FileId>> {
        let shard = Path::from(format!("{first:02x}"));
        let folders = self.objects().list_with_delimiter(Some(&shard)).await?.common_prefixes;
        let parse = |path: &Path| {
            let file = FileId(u128::from_str_radix(path.filename()?, 16).ok()?.to_be_bytes());
            (path_of_file(file) == *path).then_some(file)
        };
        Ok(folders.iter().filter_map(parse).collect())
    }

    /// A marker is a small text beside the files.
    pub(crate) async fn marker(&self, name: &str) -> Result<Option<String>> {
        let Some(found) = unless_absent(self.objects().get(&name.into()).await)? else {
            return Ok(None);
        };
        Ok(Some(String::from_utf8_lossy(&found.bytes().await?).trim().to_owned()))
    }

    pub(crate) async fn set_marker(&self, name: &str, text: String) -> Result<()> {
        self.objects().put(&name.into(), text.into()).await?;
        Ok(())
    }

    pub(crate) async fn remove_marker(&self, name: &str) -> Result<()> {
        self.delete_all(vec![name.into()]).await
    }
}

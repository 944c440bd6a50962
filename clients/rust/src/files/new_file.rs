//! A file that is to be uploaded: where its bytes come from, and how far it has got.

use std::{
    fs::{self, Metadata},
    io::{self, SeekFrom},
    path::{Path, PathBuf},
    time::SystemTime,
};

use bytes::Bytes;
use tokio::{
    fs::File,
    io::{AsyncReadExt, AsyncSeekExt},
    sync::watch,
};
use tokio_util::sync::CancellationToken;

use crate::Error;

const CHUNK_BYTES: u64 = 128 * 1024;

enum Source {
    /// It is opened only for its turn, so that a long queue holds no descriptors.
    Path(PathBuf, Option<SystemTime>),
    Bytes(Bytes),
}

/// A file to upload.
#[must_use]
pub struct NewFile {
    source: Source,
    pub(super) name: String,
    pub(super) size: u64,
    pub(super) content_type: Option<String>,
    pub(super) sent: watch::Sender<u64>,
    pub(super) cancelled: CancellationToken,
}

impl NewFile {
    /// The file is read in pieces as it is uploaded, and must not change until then.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let found = fs::metadata(path).map_err(|cause| unreadable(path, cause))?;
        if !found.is_file() {
            let what = if found.is_dir() { "a folder" } else { "not an ordinary file" };
            return Err(Error::File(format!("{} is {what}", path.display())));
        }
        fs::File::open(path).map_err(|cause| unreadable(path, cause))?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self::new(name.into(), found.len(), Source::Path(path.into(), found.modified().ok())))
    }

    pub fn from_bytes(name: impl Into<String>, bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        Self::new(name.into(), bytes.len() as u64, Source::Bytes(bytes))
    }

    fn new(name: String, size: u64, source: Source) -> Self {
        let (sent, cancelled) = (watch::Sender::new(0), CancellationToken::new());
        Self { source, name, size, content_type: None, sent, cancelled }
    }

    /// The name that recipients see, in place of the path's.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Without it, the server recognises pictures and video by their bytes.
    pub fn content_type(self, content_type: impl Into<String>) -> Self {
        Self { content_type: Some(content_type.into()), ..self }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// A handle that follows the upload, and can cancel it.
    pub fn progress(&self) -> Progress {
        Progress { sent: self.sent.subscribe(), cancelled: self.cancelled.clone() }
    }

    pub(super) fn read_from(&self, offset: u64) -> Reader<'_> {
        Reader { file: self, opened: None, offset }
    }
}

/// Follows one upload.
#[derive(Clone)]
pub struct Progress {
    sent: watch::Receiver<u64>,
    cancelled: CancellationToken,
}

impl Progress {
    /// Waits for a new count of the bytes sent, or gives `None` once the upload has ended in any
    /// way. The count goes back if a cut connection lost some.
    pub async fn next(&mut self) -> Option<u64> {
        self.sent.changed().await.ok().map(|()| *self.sent.borrow_and_update())
    }

    /// Ends the upload with [`Error::Cancelled`], and has the server remove it. Once all files of a
    /// message are uploaded, this does nothing.
    pub fn cancel(&self) {
        self.cancelled.cancel();
    }
}

pub(super) struct Reader<'a> {
    file: &'a NewFile,
    opened: Option<File>,
    pub offset: u64,
}

impl Reader<'_> {
    pub async fn next(&mut self) -> Result<Option<Bytes>, Error> {
        let length = self.file.size.saturating_sub(self.offset).min(CHUNK_BYTES) as usize;
        let chunk = match &self.file.source {
            _ if length == 0 => return Ok(None),
            Source::Bytes(bytes) => bytes.slice(self.offset as usize..).split_to(length),
            Source::Path(path, modified) => {
                self.read(path, *modified, length).await.map_err(|cause| unreadable(path, cause))?
            }
        };
        self.offset += length as u64;
        Ok(Some(chunk))
    }

    async fn read(
        &mut self,
        path: &Path,
        modified: Option<SystemTime>,
        length: usize,
    ) -> io::Result<Bytes> {
        let opened = match &mut self.opened {
            Some(opened) => opened,
            none => {
                let opened = none.insert(File::open(path).await?);
                opened.seek(SeekFrom::Start(self.offset)).await?;
                opened
            }
        };
        let mut chunk = vec![0; length];
        let read = opened.read_exact(&mut chunk).await;
        // The last bytes are held back if the server would otherwise store a mix of two versions.
        let size = self.file.size;
        let is_same = |now: Metadata| now.len() == size && now.modified().ok() == modified;
        if (read.is_err() || self.offset + length as u64 == size)
            && !is_same(opened.metadata().await?)
        {
            return Err(io::Error::other("it changed before its upload was done"));
        }
        read.map(|_| chunk.into())
    }
}

fn unreadable(path: &Path, cause: io::Error) -> Error {
    Error::File(format!("cannot read {}: {cause}", path.display()))
}

//! Cuts an upload into pieces, stores them, and has the file's lane list them.

use std::{mem::take, ops::Range};

use bytes::{Bytes, BytesMut};
use tidings_delivery::{command::Actor, features::attachments::StoreContents};
use tidings_media::Patch;
use tidings_protocol::{Error, ErrorCode};
use tidings_schema::file::{Contents, Piece, length, locate};

use crate::{
    budget::Allotment,
    service::{Files, StoredFile},
};

const PIECE_BYTES: u32 = 4 << 20;
const LEAST_PIECE_BYTES: u32 = 256 << 10;
/// The file's row lists them, and is written again for each.
const MOST_PIECES: u64 = 4096;

/// A smaller last piece is written again with what follows, so that tiny requests do not make countless pieces.
fn least_piece_bytes(size: u64) -> u32 {
    (size / MOST_PIECES).clamp(LEAST_PIECE_BYTES.into(), PIECE_BYTES.into()) as u32
}

pub struct Writer<'a> {
    files: &'a Files,
    /// As its lane last stored it.
    upload: StoredFile,
    expires_at: u64,
    pieces: Vec<Piece>,
    /// The bytes after those pieces.
    buffer: Vec<u8>,
    memory: Option<Allotment>,
    /// The length of the pieces and the buffer together.
    received: u64,
    /// The pieces that no row lists, which `close` deletes.
    unlisted: Vec<Piece>,
}

impl<'a> Writer<'a> {
    pub fn new(files: &'a Files, upload: StoredFile, expires_at: u64) -> Self {
        let (pieces, buffer, memory, unlisted) = Default::default();
        Self { files, upload, expires_at, pieces, buffer, memory, received: 0, unlisted }
    }

    pub fn upload(&self) -> &StoredFile {
        &self.upload
    }

    pub fn received(&self) -> u64 {
        self.received
    }

    /// Continues after what is stored.
    pub async fn resume(&mut self) -> Result<(), Error> {
        self.pieces = self.upload.file.contents.pieces.clone();
        self.received = length(&self.pieces);
        let least = least_piece_bytes(self.upload.file.size);
        if let Some(small) = self.pieces.pop_if(|last| last.bytes < least) {
            self.received -= u64::from(small.bytes);
            let mut bytes = self.read_piece(small, 0..small.bytes.into()).await?;
            self.fill(&mut bytes);
        }
        Ok(())
    }

    /// Moves what fits into the buffer, and returns whether any of the chunk is left.
    pub fn fill(&mut self, chunk: &mut Bytes) -> bool {
        let Self { files, upload, buffer, memory, received, .. } = self;
        let memory = memory.get_or_insert_with(|| {
            let left = (upload.file.size - *received).min(PIECE_BYTES.into());
            let memory = files.budget.take(left as u32, least_piece_bytes(upload.file.size));
            buffer.reserve_exact(memory.bytes);
            memory
        });
        let fitting = chunk.split_to(chunk.len().min(memory.bytes - buffer.len()));
        buffer.extend_from_slice(&fitting);
        *received += fitting.len() as u64;
        !chunk.is_empty()
    }

    /// Stores the buffer as a piece.
    pub async fn flush(&mut self) -> Result<(), Error> {
        let (bytes, _memory) = (take(&mut self.buffer), self.memory.take());
        if !bytes.is_empty() {
            let piece = self.write_piece(bytes.into()).await?;
            self.pieces.push(piece);
        }
        Ok(())
    }

    /// Makes all that was received count, also after a crash and on another node.
    pub async fn save_progress(&mut self) -> Result<(), Error> {
        if self.received() == length(&self.upload.file.contents.pieces) {
            return Ok(());
        }
        self.commit(self.upload.file.contents.clone()).await
    }

    /// Stores the buffer, and has the lane replace the file's contents by these, with this writer's pieces.
    pub async fn commit(&mut self, contents: Contents) -> Result<(), Error> {
        self.flush().await?;
        let StoredFile { attachment, file, .. } = &mut self.upload;
        let contents = Contents { pieces: self.pieces.clone(), ..contents };
        let after = file.contents.pieces.last().copied();
        let command = StoreContents { file: attachment.file, after, contents: contents.clone() };
        let outcome =
            self.files.lanes.commit_one(&Actor::backend(attachment.owner.clone()), command).await;
        let is_listed = |piece: &Piece| contents.all_pieces().any(|listed| listed == *piece);
        match outcome {
            Ok(_) => {
                self.unlisted.extend(&file.contents.pieces);
                self.unlisted.retain(|piece| !is_listed(piece));
                file.contents = contents;
                Ok(())
            }
            Err(refusal) => {
                // The lane may list them after all, so they are left to the janitor.
                if refusal.code == ErrorCode::Unavailable {
                    self.unlisted.retain(|piece| !is_listed(piece));
                }
                Err(refusal)
            }
        }
    }

    /// Reads a range of what was received.
    pub async fn read(&self, range: Range<u64>) -> Result<Bytes, Error> {
        let (mut bytes, stored) = (BytesMut::new(), length(&self.pieces));
        for (piece, part) in locate(&self.pieces, range.clone()) {
            bytes.extend_from_slice(&self.read_piece(piece, part).await?);
        }
        let in_buffer =
            |offset: u64| offset.saturating_sub(stored).min(self.buffer.len() as u64) as usize;
        bytes.extend_from_slice(
            self.buffer.get(in_buffer(range.start)..in_buffer(range.end)).unwrap_or_default(),
        );
        Ok(bytes.freeze())
    }

    /// Replaces each piece that the patches touch.
    pub async fn patch(&mut self, patches: &[Patch]) -> Result<(), Error> {
        let mut start = 0;
        for (at, piece) in self.pieces.clone().into_iter().enumerate() {
            let end = start + u64::from(piece.bytes);
            if patches.iter().any(|patch| patch.range().start < end && start < patch.range().end) {
                let mut bytes = Vec::from(self.read_piece(piece, 0..end - start).await?);
                patches.iter().for_each(|patch| patch.apply(&mut bytes, start));
                self.pieces[at] = self.write_piece(bytes.into()).await?;
            }
            start = end;
        }
        patches.iter().for_each(|patch| patch.apply(&mut self.buffer, start));
        Ok(())
    }

    pub async fn write_piece(&mut self, bytes: Bytes) -> Result<Piece, Error> {
        // The janitor looks for stray pieces once, soon after this time.
        if self.files.clock.now_ms() >= self.expires_at {
            return Err(ErrorCode::NotFound.because("the upload has expired"));
        }
        let (checked, piece) =
            (&self.files.storage, Piece { id: rand::random(), bytes: bytes.len() as u32 });
        let storage = checked.with_room_for(piece.bytes.into()).await?;
        self.unlisted.push(piece);
        storage
            .write(self.upload.attachment.file, piece, bytes, self.files.store.pacer().is_busy())
            .await
            .map_err(|cause| checked.failed(cause))?;
        Ok(piece)
    }

    async fn read_piece(&self, piece: Piece, range: Range<u64>) -> Result<Bytes, Error> {
        let checked = &self.files.storage;
        let read = checked.get().await?.read(self.upload.attachment.file, piece, range);
        read.await.map_err(|cause| checked.failed(cause))
    }

    /// Deletes the pieces that were replaced or never listed. The janitor finds any that this misses.
    pub async fn close(self) -> StoredFile {
        if let Ok(storage) = self.files.storage.get().await
            && let Err(cause) = storage.delete(self.upload.attachment.file, &self.unlisted).await
        {
            self.files.storage.failed(cause);
        }
        self.upload
    }
}

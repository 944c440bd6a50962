//! Sends a range of a file, as fast as its reader takes it.

use std::{io, ops::Range, sync::Arc, time::Duration};

use axum::body::Body;
use bytes::Bytes;
use futures_util::stream;
use tidings_http_server::SocketInfo;
use tidings_protocol::{AttachmentId, Error};
use tidings_schema::file::{FileId, Piece, locate};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    time::{Instant, timeout},
};

use crate::{budget::Allotment, service::Files};

const CHUNK_BYTES: u32 = 1 << 20;
const LEAST_CHUNK_BYTES: u32 = 64 << 10;
/// One is read while the other is sent.
const CHUNKS_AT_ONCE: u32 = 2;
/// The slowest mobile networks take a chunk in this time.
const STALL_TIMEOUT: Duration = Duration::from_secs(300);
/// How often a running download checks that its message is still there.
const RECHECK_INTERVAL: Duration = Duration::from_secs(1);

pub struct Source {
    pub files: Arc<Files>,
    pub attachment: AttachmentId,
    pub file: FileId,
    pub pieces: Vec<Piece>,
    pub range: Range<u64>,
}

/// The socket drops it once it is written, which makes room for the next.
struct Chunk {
    bytes: Bytes,
    _memory: Allotment,
    _turn: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Chunk {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Source {
    /// Reads the first chunk now, so that a failing storage gets an error and not a cut answer.
    pub async fn into_body(mut self, socket: Arc<SocketInfo>) -> Result<Body, Error> {
        let Some(first) = self.read().await? else { return Ok(Body::empty()) };
        let (sender, mut chunks) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            if self.send(first, sender).await.is_none() {
                socket.hang_up.notify_one();
            }
        });
        Ok(Body::from_stream(stream::poll_fn(move |context| chunks.poll_recv(context))))
    }

    /// `None` if the reader has stalled or gone, or the rest cannot be sent.
    async fn send(
        mut self,
        first: (Bytes, Allotment),
        sender: mpsc::UnboundedSender<io::Result<Bytes>>,
    ) -> Option<()> {
        let turns = Arc::new(Semaphore::new(CHUNKS_AT_ONCE as usize));
        let wait_for = async |count| {
            timeout(STALL_TIMEOUT, turns.clone().acquire_many_owned(count)).await.ok()?.ok()
        };
        let (mut next, mut turn, mut checked) = (Some(first), wait_for(1).await?, Instant::now());
        while let Some((bytes, memory)) = next {
            self.files.metrics.bytes_out.inc_by(bytes.len() as u64);
            sender
                .send(Ok(Bytes::from_owner(Chunk { bytes, _memory: memory, _turn: turn })))
                .ok()?;
            turn = wait_for(1).await?;
            if checked.elapsed() >= RECHECK_INTERVAL && !self.range.is_empty() {
                self.files.find(self.attachment).await.ok()?;
                checked = Instant::now();
            }
            next = self.read().await.ok()?;
        }
        drop((sender, turn));
        wait_for(CHUNKS_AT_ONCE).await.map(drop)
    }

    async fn read(&mut self) -> Result<Option<(Bytes, Allotment)>, Error> {
        let Some((piece, part)) = locate(&self.pieces, self.range.clone()).next() else {
            return Ok(None);
        };
        let Files { budget, storage, .. } = &*self.files;
        let memory =
            budget.take((part.end - part.start).min(CHUNK_BYTES.into()) as u32, LEAST_CHUNK_BYTES);
        let read = storage.get().await?.read(
            self.file,
            piece,
            part.start..part.start + memory.bytes as u64,
        );
        let bytes = read.await.map_err(|cause| storage.failed(cause))?;
        self.range.start += bytes.len() as u64;
        Ok(Some((bytes, memory)))
    }
}

//! The queue from the background task to [`Updates`](crate::Updates), and the app's progress
//! through it.
//!
//! When the queue is full the task stops reading, and the rest waits on the server. But the app may
//! be awaiting an answer that is behind those events. So if the app takes nothing for a while, the
//! task reads on and skips updates, and fetches them again from its cursor once the queue is empty.

use std::time::{Duration, Instant};

use tokio::sync::{mpsc, watch};

use crate::Update;

const STALL_TIMEOUT: Duration = Duration::from_secs(1);
/// Counted for each page beside its frame's length.
const PAGE_OVERHEAD: u64 = 256;

/// The updates of one frame, and the cursor that follows the last of them.
pub struct Page {
    pub updates: Vec<Update>,
    pub cursor: Option<String>,
    pub bytes: u64,
}

/// How far the app has come.
#[derive(Default)]
pub struct Progress {
    pub taken_bytes: u64,
    pub handled: Option<String>,
}

pub struct UpdateQueue {
    pages: mpsc::UnboundedSender<Page>,
    progress: watch::Receiver<Progress>,
    capacity: u64,
    queued_bytes: u64,
    /// When the app last took something, or the queue last had room.
    progressed_at: Instant,
    skipping: bool,
    /// The cursor after the last page queued. The next connection starts here.
    pub cursor: Option<String>,
}

impl UpdateQueue {
    pub fn new(capacity: u64) -> (Self, mpsc::UnboundedReceiver<Page>, watch::Sender<Progress>) {
        let (pages, page_receiver) = mpsc::unbounded_channel();
        let (progress_sender, progress) = watch::channel(Progress::default());
        let updates = Self {
            pages,
            progress,
            capacity,
            queued_bytes: 0,
            progressed_at: Instant::now(),
            skipping: false,
            cursor: None,
        };
        (updates, page_receiver, progress_sender)
    }

    /// Queues a frame's updates. The caller reads no frame during a [`pause`](Self::paused_until).
    pub fn push_frame(&mut self, updates: Vec<Update>, cursor: Option<String>, bytes: usize) {
        self.skipping |= self.unread() >= self.capacity;
        if !self.skipping {
            self.progressed_at = Instant::now();
            self.queue(updates, cursor, bytes);
        }
    }

    /// Queues an update about the client itself. These may exceed the capacity a little.
    pub fn notify(&mut self, update: Update) {
        if self.unread() < self.capacity.saturating_add(1 << 20) {
            self.queue(vec![update], None, 0);
        } else {
            self.skipping = true;
        }
    }

    /// Queues the last update, however full the queue is.
    pub fn finish(mut self, update: Update) {
        self.queue(vec![update], None, 0);
    }

    /// While the queue is full, the time until which the socket must not be read.
    pub fn paused_until(&self, now: Instant) -> Option<Instant> {
        let full = !self.skipping && self.unread() >= self.capacity;
        Some(self.progressed_at + STALL_TIMEOUT).filter(|until| full && *until > now)
    }

    /// Whether updates were skipped and the app is now waiting for them.
    pub fn needs_replay(&self) -> bool {
        self.skipping && self.unread() == 0 && !self.pages.is_closed()
    }

    /// Stops skipping, since a new connection replays what was skipped.
    pub fn connecting(&mut self) {
        self.skipping = false;
    }

    pub fn handled(&self) -> Option<String> {
        self.progress.borrow().handled.clone()
    }

    /// Waits until the app takes or finishes an update.
    pub async fn progressed(&mut self) {
        if self.progress.changed().await.is_err() {
            std::future::pending().await
        }
        self.progressed_at = Instant::now();
    }

    fn unread(&self) -> u64 {
        if self.pages.is_closed() {
            return 0;
        }
        self.queued_bytes - self.progress.borrow().taken_bytes
    }

    fn queue(&mut self, updates: Vec<Update>, cursor: Option<String>, bytes: usize) {
        let bytes = bytes as u64 + PAGE_OVERHEAD;
        self.queued_bytes += bytes;
        if cursor.is_some() {
            self.cursor.clone_from(&cursor);
        }
        // An app that only sends has dropped the other end.
        let _ = self.pages.send(Page { updates, cursor, bytes });
    }
}

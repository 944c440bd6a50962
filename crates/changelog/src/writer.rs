//! Stores a consumer's position and state.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use serde::Serialize;
use tidings_idgen::Clock;
use tidings_protocol::Name;
use tidings_schema::{
    changes::{Position, Progress},
    format::encode,
};
use tidings_store::{Result, Store};
use tokio::sync::watch;

/// It lets a consumer save while its reader is busy.
#[derive(Clone)]
pub struct ProgressWriter {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) lane: u16,
    pub(crate) consumer: Name,
    pub(crate) saved: watch::Sender<Progress>,
    pub(crate) has_saved: Arc<AtomicBool>,
}

impl ProgressWriter {
    /// Stores the position and the consumer's state in one write, unless neither has changed.
    pub async fn save(&self, position: Position, state: &impl Serialize) -> Result<()> {
        let progress = Progress { position, state: encode(state) };
        let has_saved = self.has_saved.load(Ordering::Relaxed);
        let is_unchanged = {
            let saved = self.saved.borrow();
            // Rows for other consumers move `row` all the time, which is not worth a write.
            saved.state == progress.state
                && saved.position == Position { row: saved.position.row, ..position }
        };
        if is_unchanged && has_saved {
            return Ok(());
        }
        let (whose, now_ms) = ((self.lane, &self.consumer), self.clock.now_ms());
        self.store.save_progress(whose, &progress, !has_saved, now_ms).await?;
        self.has_saved.store(true, Ordering::Relaxed);
        self.saved.send_replace(progress);
        Ok(())
    }
}

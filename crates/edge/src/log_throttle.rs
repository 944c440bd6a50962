//! Keeps a warning that a peer can cause from filling the log.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const BETWEEN_WARNINGS: Duration = Duration::from_secs(60);

/// When a kind of warning was last given.
#[derive(Default)]
pub struct LogThrottle(Mutex<Option<Instant>>);

impl LogThrottle {
    pub fn is_due(&self) -> bool {
        let mut last = self.0.lock();
        let is_due = last.is_none_or(|last| last.elapsed() >= BETWEEN_WARNINGS);
        if is_due {
            *last = Some(Instant::now());
        }
        is_due
    }
}

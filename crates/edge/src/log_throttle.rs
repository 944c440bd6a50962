//! Keeps a warning that a peer can cause from filling the log.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const WARNING_INTERVAL: Duration = Duration::from_secs(60);

/// Remembers when one kind of warning was last logged.
#[derive(Default)]
pub struct LogThrottle(Mutex<Option<Instant>>);

impl LogThrottle {
    /// Returns true at most once a minute.
    pub fn is_due(&self) -> bool {
        let mut last = self.0.lock();
        let is_due = last.is_none_or(|last| last.elapsed() >= WARNING_INTERVAL);
        if is_due {
            *last = Some(Instant::now());
        }
        is_due
    }
}

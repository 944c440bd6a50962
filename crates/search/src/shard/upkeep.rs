//! Decides when a shard's segments are merged, and when removed words are scrubbed from them.
//!
//! tantivy only marks a removed message. Its words stay until its segment is rewritten.

use std::time::Duration;

use crate::index::{Index, SegmentId};

/// One job runs at a time, so a merge never carries removed words past a scrub.
#[derive(Clone)]
pub struct Upkeep {
    /// When the last complete scrub began, in Unix milliseconds.
    pub scrubbed_at: u64,
    /// When the running scrub began, and the segments that it has yet to rewrite.
    scrub: Option<(u64, Vec<SegmentId>)>,
}

impl Upkeep {
    pub fn new(scrubbed_at: u64) -> Self {
        Self { scrubbed_at, scrub: None }
    }

    /// A scrub is due at once if the last one is in the future, by a wrong clock.
    pub fn is_scrub_due(&self, now_ms: u64, interval: Duration) -> bool {
        let since = now_ms.checked_sub(self.scrubbed_at);
        self.scrub.is_some() || since.is_none_or(|since| u128::from(since) >= interval.as_millis())
    }

    /// Does one job, and returns whether there may be another.
    pub fn step(
        &mut self,
        index: &Index,
        now_ms: u64,
        interval: Duration,
    ) -> tantivy::Result<bool> {
        if !self.is_scrub_due(now_ms, interval) {
            return index.merge_some();
        }
        let (began, mut left) = match self.scrub.take() {
            Some(scrub) => scrub,
            None => (now_ms, index.segments_to_scrub()?),
        };
        left.pop().map_or(Ok(()), |segment| index.merge(&[segment]))?;
        if !left.is_empty() {
            self.scrub = Some((began, left));
            return Ok(true);
        }
        self.scrubbed_at = began;
        // Small segments would pile up if scrubs followed one another without a break.
        index.merge_some()
    }
}

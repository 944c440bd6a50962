//! Decides when a shard's segments are merged, and when removed words are scrubbed from them.
//!
//! tantivy only marks a removed message. Its words stay until its segment is rewritten.

use std::{io::ErrorKind, time::Duration};

use tantivy::TantivyError;

use crate::index::{Index, SegmentId};

const REST_MS: u64 = 60_000;

/// One job runs at a time, so a merge never carries removed words past a scrub.
#[derive(Clone)]
pub struct Upkeep {
    /// When the last complete scrub began, in Unix milliseconds.
    pub scrubbed_at: u64,
    /// When the running scrub began, and the segments that it has yet to rewrite.
    scrub: Option<(u64, Vec<SegmentId>)>,
    /// When the last job found the disk too full.
    postponed_at: Option<u64>,
}

impl Upkeep {
    pub fn new(scrubbed_at: u64) -> Self {
        Self { scrubbed_at, scrub: None, postponed_at: None }
    }

    /// A scrub is due at once if the last one is in the future, by a wrong clock.
    pub fn is_scrub_due(&self, now_ms: u64, interval: Duration) -> bool {
        let since = now_ms.checked_sub(self.scrubbed_at);
        self.scrub.is_some() || since.is_none_or(|since| u128::from(since) >= interval.as_millis())
    }

    /// Does one job, and returns whether there may be another. A rewrite that does not fit on the
    /// disk is put off, since new messages may still fit.
    pub fn step(
        &mut self,
        index: &Index,
        now_ms: u64,
        interval: Duration,
    ) -> tantivy::Result<bool> {
        self.postponed_at = None;
        match self.try_step(index, now_ms, interval) {
            Err(TantivyError::IoError(cause)) if cause.kind() == ErrorKind::StorageFull => {
                self.postponed_at = Some(now_ms);
                Ok(true)
            }
            outcome => outcome,
        }
    }

    pub fn lacks_room(&self) -> bool {
        self.postponed_at.is_some()
    }

    pub fn is_resting(&self, now_ms: u64) -> bool {
        self.postponed_at.is_some_and(|at| (at..at + REST_MS).contains(&now_ms))
    }

    fn try_step(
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

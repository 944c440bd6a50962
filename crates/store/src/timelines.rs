//! Reads of a user's timelines.

use tidings_protocol::{EventId, UserId};
use tidings_schema::{ids::first_id_at, record::Pointer, row::Range, tables::Timeline};

use crate::{Result, Store};

/// How far a lane's ids may have run ahead of this node's clock.
const CLOCK_SKEW_MS: u64 = 86_400_000;

impl Store {
    /// Up to `limit` entries, newest first. With `before`, only those with a lower id.
    pub async fn timeline(
        &self,
        (timeline, user): (Timeline, &UserId),
        before: Option<EventId>,
        limit: usize,
        now_ms: u64,
    ) -> Result<Vec<(EventId, Pointer)>> {
        let newest = first_id_at(now_ms + CLOCK_SKEW_MS);
        let last = before.map_or(newest, |id| EventId(id.0.saturating_sub(1)).min(newest));
        let mut entries = Vec::new();
        for era in (0..=Timeline::era(last)).rev() {
            let range = Range::last(limit - entries.len()).through(last);
            entries.extend(self.scan(timeline.partition(user, era), range).await?);
        }
        Ok(entries)
    }
}

//! What all catch-ups on this node share.

use std::sync::Arc;

use prometheus_client::{metrics::counter::Counter, registry::Registry};
use tidings_idgen::Clock;
use tidings_protocol::{EventId, UserId, admin::Backlog};
use tidings_queries::ChannelCache;
use tidings_schema::{Cursor, Dataset};
use tidings_store::{Result, Store};
use tokio::sync::Semaphore;

use super::sources::{MergedSources, follow_spans};
use crate::hub::{FollowSpan, Hub};

/// How many catch-up pages are read at once. The others wait in order.
const CONCURRENT_PAGES: usize = 32;
/// A backlog is counted up to this many events.
const MAX_COUNTED: u64 = 10_000;

/// Reads users' stored events.
pub struct EventReader {
    pub(super) hub: Arc<Hub>,
    pub(super) store: Store,
    pub(super) page_slots: Semaphore,
    pub(super) catch_ups: Counter,
    dataset: Arc<Dataset>,
    channels: Arc<ChannelCache>,
    clock: Clock,
}

impl EventReader {
    pub(crate) fn new(
        hub: Arc<Hub>,
        store: Store,
        dataset: Arc<Dataset>,
        channels: Arc<ChannelCache>,
        clock: Clock,
        registry: &mut Registry,
    ) -> Self {
        let (page_slots, catch_ups) = (Semaphore::new(CONCURRENT_PAGES), Counter::default());
        let help = "Times that a connection read its events from the store";
        registry.register("catch_ups", help, catch_ups.clone());
        Self { hub, store, page_slots, catch_ups, dataset, channels, clock }
    }

    /// Whether retention has removed any event between `cursor` and `goal`.
    pub fn has_expired(&self, cursor: &Cursor, goal: &Cursor) -> bool {
        !cursor.covers(&self.hub.floor(goal, self.clock.now_ms()))
    }

    /// The cursor before the oldest event that can still be replayed on the way to `goal`.
    pub fn oldest(&self, goal: &Cursor) -> Cursor {
        let mut cursor = self.dataset.origin();
        cursor.merge(&self.hub.floor(goal, self.clock.now_ms()));
        cursor
    }

    pub(super) async fn sources(
        &self,
        start: Cursor,
        goal: Cursor,
        spans: (Vec<FollowSpan>, Option<EventId>),
    ) -> Result<MergedSources> {
        MergedSources::new(&self.channels, self.dataset.lanes, start, goal, spans).await
    }

    /// Counts the events that a catch-up from `start` to `goal` would send.
    pub async fn backlog(&self, user: &UserId, start: Cursor, goal: Cursor) -> Result<Backlog> {
        let sets = self.store.sets(user).await?;
        let spans = follow_spans(&self.store, user, &sets, &start).await?;
        let (mut sources, mut events) = (self.sources(start, goal, spans).await?, 0);
        loop {
            sources.fill(&self.store, user).await?;
            let (entries, end) = sources.peek_page();
            events += entries.len() as u64;
            match end {
                Some(end) if events <= MAX_COUNTED && !sources.ends_at(end) => sources.advance(end),
                _ => {
                    return Ok(Backlog {
                        events: events.min(MAX_COUNTED),
                        more: end.is_some() || events > MAX_COUNTED,
                    });
                }
            }
        }
    }
}

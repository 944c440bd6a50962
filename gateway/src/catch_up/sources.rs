//! A user's inbox and the logs of their channels and large groups, merged in id order.

use std::collections::VecDeque;

use futures_util::{StreamExt, TryStreamExt, stream, try_join};
use tidings_protocol::{ConversationId, EventId, UserId, limits::PAGE_ITEMS};
use tidings_queries::ChannelCache;
use tidings_schema::{Cursor, Event, Lanes, row::Range, tables};
use tidings_store::{Result, Store, UserSets};

use super::ended_spans;
use crate::hub::FollowSpan;

/// The rows that are read ahead, over all sources. Each source gets at least `FEWEST_ROWS`.
const BUFFERED_ROWS: usize = 2000;
/// The most events kept from one read of the inbox, where one row may hold a run of many.
const RUN_ENTRIES: usize = 5 * PAGE_ITEMS;
const FEWEST_ROWS: usize = 8;
const CONCURRENT_READS: usize = 16;

pub type Entry = (EventId, Event);

/// Reads the user's current spans and those that ended after `cursor`. If those are too many, it also
/// returns the id up to which none is missing.
pub async fn follow_spans(
    store: &Store,
    user: &UserId,
    sets: &UserSets<'_>,
    cursor: &Cursor,
) -> Result<(Vec<FollowSpan>, Option<EventId>)> {
    let (follows, groups) = try_join!(sets.follows(), sets.large_groups())?;
    // Departures are read second. One is stored before its follow is deleted, so a concurrent
    // unfollow shows in at least one of the two reads.
    let (ended, leg_end) = ended_spans::read(store, user, cursor).await?;
    let follows = follows.into_iter().map(|(id, one)| (id, one.span_start(), one.hidden_seq));
    let groups = groups.into_iter().map(|(id, one)| (id, one.since, one.hidden_seq));
    let current = (follows.chain(groups)).map(|(channel, joined, hidden_seq)| FollowSpan {
        channel,
        joined,
        left: None,
        hidden_seq,
        is_outside: false,
    });
    let mut spans: Vec<_> = ended.into_iter().chain(current).collect();
    spans.sort_by_key(|span| span.joined);
    spans.dedup_by_key(|span| span.joined);
    Ok((spans, leg_end))
}

struct EventSource {
    /// `None` for the inbox.
    channel: Option<ConversationId>,
    /// Rows up to this id have been read. The cursor cannot serve for this: ids of different lanes
    /// interleave, so its lowest id may not advance with a page.
    scanned: EventId,
    last: EventId,
    hidden_seq: u64,
    is_outside: bool,
    buffered: VecDeque<Entry>,
}

impl EventSource {
    fn is_exhausted(&self) -> bool {
        self.scanned >= self.last
    }

    /// Reads at least `limit` entries, unless there are no more.
    async fn read(&self, store: &Store, user: &UserId, limit: usize) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for bucket in tables::time_bucket(self.scanned)..=tables::time_bucket(self.last) {
            let range = Range::first(limit.saturating_sub(entries.len()))
                .above(Some(self.scanned))
                .through(self.last);
            if let Some(channel) = self.channel {
                entries.extend(store.scan(tables::log(channel, bucket), range).await?);
                continue;
            }
            for (end, run) in store.scan(tables::inbox(user, bucket), range).await? {
                if entries.len() < RUN_ENTRIES.max(limit) {
                    entries.extend(run.events(end));
                }
            }
        }
        Ok(entries)
    }
}

/// The events after `start`, up to and including `goal`.
pub struct MergedSources {
    start: Cursor,
    pub goal: Cursor,
    /// If some spans are left out, the sources are complete only up to this id.
    leg_end: Option<EventId>,
    sources: Vec<EventSource>,
    /// The spans in which the user reads a conversation from outside.
    pub watched: Vec<FollowSpan>,
    /// Whether any row that was read so far marks an import.
    pub has_import: bool,
}

impl MergedSources {
    pub async fn new(
        channels: &ChannelCache,
        lanes: Lanes,
        start: Cursor,
        goal: Cursor,
        (spans, leg_end): (Vec<FollowSpan>, Option<EventId>),
    ) -> Result<Self> {
        let source = |channel, scanned, last, (hidden_seq, is_outside)| EventSource {
            channel,
            scanned,
            last,
            hidden_seq,
            is_outside,
            buffered: VecDeque::new(),
        };
        let behind = || start.lanes().iter().zip(goal.lanes()).filter(|(at, goal)| at < goal);
        let inbox = behind().map(|(at, _)| *at).min().zip(behind().map(|(_, goal)| *goal).max());
        let mut sources =
            Vec::from_iter(inbox.map(|(low, high)| source(None, low, high, (0, false))));

        let watched = spans.iter().filter(|span| span.is_outside).copied().collect();
        let heads = channels.get_many(spans.iter().map(|span| span.channel).collect()).await?;
        for (span, cached) in spans.into_iter().zip(heads) {
            let lane = usize::from(lanes.of_conversation(span.channel));
            let last = goal.lanes()[lane].min(cached.state.last_event);
            sources.push(source(
                Some(span.channel),
                start.lanes()[lane].max(span.joined),
                // The event that ends a span reaches the user through their inbox.
                span.left.map_or(last, |left| EventId(left.0.saturating_sub(1)).min(last)),
                (span.hidden_seq, span.is_outside),
            ));
        }
        sources.retain(|source| !source.is_exhausted());
        let leg_end = leg_end.filter(|end| *end < goal.highest());
        Ok(Self { start, goal, leg_end, sources, watched, has_import: false })
    }

    /// Whether the events after `id` need the spans that were left out.
    pub fn ends_at(&self, id: EventId) -> bool {
        self.leg_end.is_some_and(|end| end <= id)
    }

    /// Refills each source whose buffer is empty.
    pub async fn fill(&mut self, store: &Store, user: &UserId) -> Result<()> {
        let limit = (BUFFERED_ROWS / self.sources.len().max(1)).clamp(FEWEST_ROWS, PAGE_ITEMS);
        let empty: Vec<_> =
            (0..self.sources.len()).filter(|at| self.sources[*at].buffered.is_empty()).collect();
        let reads = stream::iter(empty.clone()).map(|at| self.sources[at].read(store, user, limit));
        let reads: Vec<_> = reads.buffered(CONCURRENT_READS).try_collect().await?;
        for (at, rows) in empty.into_iter().zip(reads) {
            let source = &mut self.sources[at];
            source.scanned =
                rows.last().filter(|_| rows.len() >= limit).map_or(source.last, |(id, _)| *id);
            source.buffered = rows
                .into_iter()
                .filter(|(id, _)| !self.start.has_seen(*id) && self.goal.has_seen(*id))
                .inspect(|(_, event)| self.has_import |= matches!(event, Event::Imported { .. }))
                .filter(|(_, event)| event.is_shown(source.hidden_seq))
                .filter(|(_, event)| !source.is_outside || event.is_shown_to_outsiders())
                .collect();
        }
        Ok(())
    }

    /// Returns up to a page of entries, and the id up to which no entry is missing from it. The id is
    /// `None` on the last page.
    pub fn peek_page(&self) -> (Vec<Entry>, Option<EventId>) {
        let horizon = self
            .sources
            .iter()
            .filter(|source| !source.is_exhausted())
            .map(|source| source.scanned)
            .chain(self.leg_end)
            .min();
        let buffered = self.sources.iter().flat_map(|source| &source.buffered);
        let mut entries: Vec<_> =
            buffered.filter(|(id, _)| horizon.is_none_or(|horizon| *id <= horizon)).collect();
        entries.sort_by_key(|(id, _)| *id);
        let end =
            if entries.len() > PAGE_ITEMS { Some(entries[PAGE_ITEMS - 1].0) } else { horizon };
        (entries.into_iter().take(PAGE_ITEMS).cloned().collect(), end)
    }

    /// Drops the entries up to and including `end`.
    pub fn advance(&mut self, end: EventId) {
        for source in &mut self.sources {
            source.buffered.retain(|(id, _)| *id > end);
        }
        self.sources.retain(|source| !source.is_exhausted() || !source.buffered.is_empty());
    }
}

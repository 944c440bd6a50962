//! A user's inbox and the logs of the channels that they followed, merged in id order.

use std::collections::VecDeque;

use futures_util::{StreamExt, TryStreamExt, stream};
use tidings_protocol::{
    ConversationId, EventId, Kind, UserId,
    limits::{FOLLOWS_PER_USER, PAGE_ITEMS},
};
use tidings_schema::{Cursor, Event, row::Range, tables};
use tidings_store::{Result, Store};

use crate::{Gateway, hub::Span};

/// More channels than anybody leaves within the inbox's retention.
const DEPARTURES: usize = 20_000;
/// Rows read ahead over all sources, though each gets at least a few.
const BUFFERED_ROWS: usize = 2000;
/// What is kept of the inbox's rows, each of which may be a run.
const RUN_ENTRIES: usize = 5 * PAGE_ITEMS;
const FEWEST_ROWS: usize = 8;
const CONCURRENT_READS: usize = 16;

pub type Entry = (EventId, Event);

/// The user's follows that last, or that ended after `since`, and whether these are all of them.
pub async fn spans(store: &Store, user: &UserId, since: EventId) -> Result<(Vec<Span>, bool)> {
    let follows = store.scan(tables::follows(user), Range::whole(FOLLOWS_PER_USER)).await?;
    // After the follows: a departure is stored before its follow is deleted, so one of them is seen.
    let departures = store
        .scan(tables::departures(user, Kind::Channel), Range::last(DEPARTURES).above(Some(since)))
        .await?;
    let is_whole = departures.len() < DEPARTURES;
    let ended = departures.into_iter().map(|(left, one)| Span {
        channel: one.conversation,
        joined: one.joined,
        left: Some(left),
    });
    let lasting =
        follows.into_iter().map(|(channel, one)| Span { channel, joined: one.joined, left: None });
    let mut spans: Vec<_> = ended.chain(lasting).collect();
    spans.sort_by_key(|span| span.joined);
    spans.dedup_by_key(|span| span.joined);
    Ok((spans, is_whole))
}

struct Source {
    /// `None` for the inbox.
    channel: Option<ConversationId>,
    /// Rows up to this id have been read. Lanes share milliseconds, so the cursor alone could stand still.
    scanned: EventId,
    last: EventId,
    buffered: VecDeque<Entry>,
}

impl Source {
    fn is_exhausted(&self) -> bool {
        self.scanned >= self.last
    }

    /// At least `limit` entries, unless there are no more.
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

/// What lies between a cursor and a goal.
pub struct Sources {
    start: Cursor,
    pub goal: Cursor,
    sources: Vec<Source>,
}

impl Sources {
    pub async fn new(
        gateway: &Gateway,
        start: Cursor,
        goal: Cursor,
        spans: Vec<Span>,
    ) -> Result<Self> {
        let source =
            |channel, scanned, last| Source { channel, scanned, last, buffered: VecDeque::new() };
        let behind = || start.lanes().iter().zip(goal.lanes()).filter(|(at, goal)| at < goal);
        let inbox = behind().map(|(at, _)| *at).min().zip(behind().map(|(_, goal)| *goal).max());
        let mut sources = Vec::from_iter(inbox.map(|(low, high)| source(None, low, high)));

        let heads =
            gateway.channels.recent(spans.iter().map(|span| span.channel).collect()).await?;
        for (span, recent) in spans.into_iter().zip(heads) {
            let lane = usize::from(gateway.dataset.lanes.of_conversation(span.channel));
            let last = goal.lanes()[lane].min(recent.state.last_event);
            sources.push(source(
                Some(span.channel),
                start.lanes()[lane].max(span.joined),
                span.left.map_or(last, |left| left.min(last)),
            ));
        }
        sources.retain(|source| !source.is_exhausted());
        Ok(Self { start, goal, sources })
    }

    /// Reads on in each source whose buffer has run out.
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
                .collect();
        }
        Ok(())
    }

    /// Up to a page of the next entries, and the id up to which they are all. `None` if they are the last.
    pub fn next(&self) -> (Vec<Entry>, Option<EventId>) {
        let horizon = self
            .sources
            .iter()
            .filter(|source| !source.is_exhausted())
            .map(|source| source.scanned)
            .min();
        let buffered = self.sources.iter().flat_map(|source| &source.buffered);
        let mut entries: Vec<_> =
            buffered.filter(|(id, _)| horizon.is_none_or(|horizon| *id <= horizon)).collect();
        entries.sort_by_key(|(id, _)| *id);
        let end =
            if entries.len() > PAGE_ITEMS { Some(entries[PAGE_ITEMS - 1].0) } else { horizon };
        (entries.into_iter().take(PAGE_ITEMS).cloned().collect(), end)
    }

    pub fn pass(&mut self, end: EventId) {
        for source in &mut self.sources {
            source.buffered.retain(|(id, _)| *id > end);
        }
        self.sources.retain(|source| !source.is_exhausted() || !source.buffered.is_empty());
    }
}

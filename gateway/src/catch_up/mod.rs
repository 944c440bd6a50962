//! Catch-up: replays a user's stored events from a cursor to this node's position, a page at a time.

mod closed_groups;
mod ended_spans;
mod reader;
mod repeats;
mod resolve;
mod sources;

use std::{sync::Arc, time::Duration};

use futures_util::try_join;
use tidings_protocol::{EventId, UserId};
use tidings_queries::budget::{self, Budget};
use tidings_schema::Cursor;
use tidings_store::{Error, Result, UnlessUnreadable};

use self::{
    repeats::{Repeats, StreamState},
    resolve::resolve,
    sources::MergedSources,
};
use crate::{
    hub::Outbox,
    resume::{REWOUND, Start, UNREADABLE},
};

pub use self::{reader::EventReader, sources::follow_spans};

const RETRY_DELAY: Duration = Duration::from_millis(500);

pub(crate) struct CatchUp {
    reader: Arc<EventReader>,
    outbox: Arc<Outbox>,
    /// Advances with each page.
    start: Start,
    /// `None` until the outbox is buffering.
    sources: Option<MergedSources>,
    contacts: Option<Vec<UserId>>,
    /// The size of the last page's largest event. It starts at zero, so the first page takes one read.
    event_bytes: usize,
    repeats: Repeats,
    /// Whether the client may hold something that an import has put out of date. One reload mends all.
    minds_imports: bool,
    /// What the page that is being read says of streamed messages.
    streams: Vec<StreamState>,
}

pub(crate) struct Page {
    pub events: Vec<String>,
    pub streams: Vec<StreamState>,
    /// The client's cursor after these events.
    pub cursor: Cursor,
    /// The user's contacts, on the first page only. They may have changed during the missed events.
    pub contacts: Option<Vec<UserId>>,
    pub next: Next,
}

/// What the connection does after it has written a page.
pub(crate) enum Next {
    Continue(Box<CatchUp>),
    /// Send `reset` with this reason, then continue with the replay.
    Restart(&'static str, Box<CatchUp>),
    Synced,
    Reset(&'static str),
}

/// How a page ends.
enum Ending {
    MoreAfter(EventId),
    Last(Next),
}

impl CatchUp {
    pub fn new(reader: Arc<EventReader>, outbox: Arc<Outbox>, start: Start) -> Box<Self> {
        reader.catch_ups.inc();
        Box::new(Self {
            reader,
            outbox,
            minds_imports: matches!(start, Start::After(_)),
            start,
            sources: None,
            contacts: None,
            event_bytes: 0,
            repeats: Repeats::default(),
            streams: Vec::new(),
        })
    }

    /// Waits for a free slot, and retries for as long as the store is unavailable.
    pub async fn next_page(mut self: Box<Self>) -> Page {
        let reader = self.reader.clone();
        if let Start::OldestAfterRestore = self.start {
            let cursor = self.oldest();
            self.start = Start::Oldest;
            let next = Next::Restart(REWOUND, self);
            return Page { events: Vec::new(), streams: Vec::new(), cursor, contacts: None, next };
        }
        loop {
            let slot = reader.page_slots.acquire().await;
            match self.read().await {
                Ok((events, mut cursor, ending)) => {
                    let (contacts, streams) =
                        (self.contacts.take(), std::mem::take(&mut self.streams));
                    let next = match ending {
                        Ending::MoreAfter(end) => {
                            self.advance(&mut cursor, end);
                            Next::Continue(self)
                        }
                        Ending::Last(next) => {
                            self.sources.iter().for_each(|sources| cursor.merge(&sources.goal));
                            next
                        }
                    };
                    return Page { events, streams, cursor, contacts, next };
                }
                // A retry cannot fix damage. After `reset`, the client reloads and gets live events.
                Err(Error::Unreadable(_)) if !matches!(self.start, Start::Reset(_)) => {
                    (self.start, self.sources) = (Start::Reset(UNREADABLE), None);
                    continue;
                }
                Err(cause) => tracing::debug!("cannot catch up: {cause}"),
            }
            drop(slot);
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }

    fn advance(&mut self, cursor: &mut Cursor, end: EventId) {
        if let Some(sources) = &mut self.sources {
            cursor.pass(end, &sources.goal);
            sources.advance(end);
        }
        // The next page then begins anew, from this cursor.
        self.sources.take_if(|sources| sources.ends_at(end));
        self.start = Start::After(cursor.clone());
    }

    fn oldest(&self) -> Cursor {
        self.reader.oldest(&self.reader.hub.position())
    }

    /// Returns a page's events, the cursor before them, and how the page ends.
    async fn read(&mut self) -> Result<(Vec<String>, Cursor, Ending)> {
        let cursor = match &self.start {
            Start::After(cursor) => cursor.clone(),
            Start::Oldest | Start::OldestAfterRestore => self.oldest(),
            Start::Reset(_) => self.reader.hub.position(),
        };
        let reader = self.reader.clone();
        let store = &reader.store;
        let sources = match self.sources.take() {
            Some(sources) => sources,
            None => self.begin(&cursor).await?,
        };
        let (sources, user) = (self.sources.insert(sources), &self.outbox.user);
        let reset = |cursor, reason| Ok((Vec::new(), cursor, Ending::Last(Next::Reset(reason))));
        match self.start {
            Start::Reset(reason) => return reset(cursor, reason),
            Start::After(_) if reader.has_expired(&cursor, &sources.goal) => {
                return reset(cursor, "expired");
            }
            // No row expires during these reads, because rows are kept well beyond the floor.
            _ => sources.fill(store, user).await?,
        }

        let (mut entries, end) = sources.peek_page();
        if self.minds_imports && sources.has_import {
            self.minds_imports = false;
            self.outbox.note_import();
        }
        repeats::drop_earlier_edits(&mut entries);
        let encoded = |chunk| resolve(store, user, chunk);
        let budget = Budget::new(entries.len()).expecting(self.event_bytes);
        let events = budget::fill_by(&entries, budget, encoded, |one| one.json.len()).await?;
        self.event_bytes = events.iter().map(|one| one.json.len()).max().unwrap_or_default();
        let end =
            if events.len() < entries.len() { Some(entries[events.len() - 1].0) } else { end };
        let withheld = closed_groups::withheld(store, user, &sources.watched, &entries).await?;
        let shown =
            entries.iter().zip(events).zip(withheld).filter(|((entry, event), is_withheld)| {
                !is_withheld
                    && !self.repeats.is_repeat(entry, event, &sources.goal, &mut self.streams)
            });
        let events = shown.map(|((_, event), _)| event.json).collect();
        Ok((events, cursor, end.map_or(Ending::Last(Next::Synced), Ending::MoreAfter)))
    }

    /// Subscribes to the user's channels and starts the outbox buffering.
    async fn begin(&mut self, cursor: &Cursor) -> Result<MergedSources> {
        let (EventReader { hub, store, .. }, user) = (&*self.reader, &self.outbox.user);
        hub.begin_loading(&self.outbox);
        let sets = store.sets(user).await?;
        let (spans, leg_end) = match follow_spans(store, user, &sets, cursor).await {
            // The follows are damaged, so the connection gets no channel events but all others.
            Err(Error::Unreadable(_)) if matches!(self.start, Start::Reset(_)) => {
                (Vec::new(), None)
            }
            found => found?,
        };
        let missed =
            || Error::Unavailable("commits were missed while the follows were read".into());
        let (goal, spans) = hub.begin_buffering(&self.outbox, spans).ok_or_else(missed)?;
        let contacts = async {
            let contacts = sets.renewed().contacts().await.unless_unreadable()?;
            Ok(contacts.into_iter().flatten().collect())
        };
        // Nothing is replayed after a reset, so no channel need be read.
        let spans = if matches!(self.start, Start::Reset(_)) { Vec::new() } else { spans };
        let (sources, contacts) =
            try_join!(self.reader.sources(cursor.clone(), goal, (spans, leg_end)), contacts)?;
        self.contacts = Some(contacts);
        Ok(sources)
    }
}

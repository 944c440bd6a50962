//! Reads a user's events between a cursor and the gateway's position, a page at a time.

mod backlog;
mod resolve;
mod sources;

use std::{sync::Arc, time::Duration};

use futures_util::try_join;
use tidings_protocol::{EventId, UserId, limits::CONTACTS_PER_USER};
use tidings_schema::{Cursor, tables};
use tidings_store::{Error, Result, UnlessUnreadable};

pub use self::{backlog::backlog, sources::spans};
use self::{resolve::resolve, sources::Sources};
use crate::{
    Gateway,
    budget::{self, Budget},
    hub::Outbox,
    resume::{REWOUND, Start, UNREADABLE},
};

const RETRY: Duration = Duration::from_millis(500);

pub struct CatchUp {
    gateway: Arc<Gateway>,
    outbox: Arc<Outbox>,
    /// Moves on with each page.
    start: Start,
    /// `None` until the outbox is buffering.
    sources: Option<Sources>,
    contacts: Option<Vec<UserId>>,
    /// Of the last page's largest event. The first page is read in one go.
    event_bytes: usize,
}

pub struct Page {
    pub events: Vec<String>,
    /// After these events.
    pub cursor: Cursor,
    /// With the first page, since changes to them may be among what was missed.
    pub contacts: Option<Vec<UserId>>,
    pub then: Then,
}

pub enum Then {
    Continue(Box<CatchUp>),
    /// `reset` for this reason, and then the replay.
    Restart(&'static str, Box<CatchUp>),
    Synced,
    Reset(&'static str),
}

/// How a page ends.
enum Ending {
    MoreAfter(EventId),
    Last(Then),
}

impl CatchUp {
    pub fn new(gateway: Arc<Gateway>, outbox: Arc<Outbox>, start: Start) -> Box<Self> {
        gateway.metrics.catch_ups.inc();
        Box::new(Self { gateway, outbox, start, sources: None, contacts: None, event_bytes: 0 })
    }

    /// Waits its turn, and waits out a failing store.
    pub async fn next_page(mut self: Box<Self>) -> Page {
        let gateway = self.gateway.clone();
        if let Start::OldestAfterRestore = self.start {
            let cursor = self.oldest();
            self.start = Start::Oldest;
            let then = Then::Restart(REWOUND, self);
            return Page { events: Vec::new(), cursor, contacts: None, then };
        }
        loop {
            let turn = gateway.catch_up_reads.acquire().await;
            match self.read().await {
                Ok((events, mut cursor, ending)) => {
                    let contacts = self.contacts.take();
                    let then = match ending {
                        Ending::MoreAfter(end) => {
                            self.pass(&mut cursor, end);
                            Then::Continue(self)
                        }
                        Ending::Last(then) => {
                            self.sources.iter().for_each(|sources| cursor.merge(&sources.goal));
                            then
                        }
                    };
                    return Page { events, cursor, contacts, then };
                }
                // Waiting will not mend it. The client reloads, and goes on from the live events.
                Err(Error::Unreadable(_)) if !matches!(self.start, Start::Reset(_)) => {
                    (self.start, self.sources) = (Start::Reset(UNREADABLE), None);
                    continue;
                }
                Err(cause) => tracing::debug!("cannot catch up: {cause}"),
            }
            drop(turn);
            tokio::time::sleep(RETRY).await;
        }
    }

    fn pass(&mut self, cursor: &mut Cursor, end: EventId) {
        if let Some(sources) = &mut self.sources {
            cursor.pass(end, &sources.goal);
            sources.pass(end);
        }
        self.start = Start::After(cursor.clone());
    }

    fn oldest(&self) -> Cursor {
        let Gateway { hub, dataset, clock, .. } = &*self.gateway;
        let mut cursor = dataset.origin();
        cursor.merge(&hub.floor(&hub.position(), clock.now_ms()));
        cursor
    }

    /// A page's events, the cursor before them, and how it ends.
    async fn read(&mut self) -> Result<(Vec<String>, Cursor, Ending)> {
        let cursor = match &self.start {
            Start::After(cursor) => cursor.clone(),
            Start::Oldest | Start::OldestAfterRestore => self.oldest(),
            Start::Reset(_) => self.gateway.hub.position(),
        };
        let gateway = self.gateway.clone();
        let Gateway { hub, store, clock, .. } = &*gateway;
        let sources = match self.sources.take() {
            Some(sources) => sources,
            None => self.begin(&cursor).await?,
        };
        let (sources, user) = (self.sources.insert(sources), &self.outbox.user);
        let reset = |cursor, reason| Ok((Vec::new(), cursor, Ending::Last(Then::Reset(reason))));
        let has_expired =
            |cursor: &Cursor, goal: &Cursor| !cursor.covers(&hub.floor(goal, clock.now_ms()));
        match self.start {
            Start::Reset(reason) => return reset(cursor, reason),
            Start::After(_) if has_expired(&cursor, &sources.goal) => {
                return reset(cursor, "expired");
            }
            // Rows outlast the floor by far longer than these reads may take.
            _ => sources.fill(store, user).await?,
        }

        let (entries, end) = sources.next();
        let encoded = |chunk| resolve(store, user, chunk);
        let budget = Budget::new(entries.len()).expecting(self.event_bytes);
        let events = budget::fill_by(&entries, budget, encoded, String::len).await?;
        self.event_bytes = events.iter().map(String::len).max().unwrap_or_default();
        let end =
            if events.len() < entries.len() { Some(entries[events.len() - 1].0) } else { end };
        Ok((events, cursor, end.map_or(Ending::Last(Then::Synced), Ending::MoreAfter)))
    }

    /// Subscribes to the user's channels and starts the outbox buffering.
    async fn begin(&mut self, cursor: &Cursor) -> Result<Sources> {
        let (Gateway { hub, store, .. }, user) = (&*self.gateway, &self.outbox.user);
        hub.begin_loading(&self.outbox);
        let (spans, is_whole) = match spans(store, user, cursor.lowest()).await {
            // The user's other conversations go on without the channels.
            Err(Error::Unreadable(_)) if matches!(self.start, Start::Reset(_)) => {
                (Vec::new(), true)
            }
            found => found?,
        };
        if !is_whole {
            self.start = Start::Reset(REWOUND);
        }
        let missed =
            || Error::Unavailable("commits were missed while the follows were read".into());
        let (goal, spans) = hub.begin_buffering(&self.outbox, spans).ok_or_else(missed)?;
        let contacts = store.whole_set(tables::contacts(user), CONTACTS_PER_USER);
        let contacts = async { Ok(contacts.await.unless_unreadable()?.unwrap_or_default()) };
        // Nothing is replayed after a reset, so no channel need be read.
        let spans = if matches!(self.start, Start::Reset(_)) { Vec::new() } else { spans };
        let (sources, contacts) =
            try_join!(Sources::new(&self.gateway, cursor.clone(), goal, spans), contacts)?;
        self.contacts = Some(contacts);
        Ok(sources)
    }
}

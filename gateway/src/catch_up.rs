//! Reads a user's events between a cursor and the gateway's position, a page at a time.

use std::{sync::Arc, time::Duration};

use tidings_protocol::{
    EventId, UserId, frame,
    limits::{CONTACTS_PER_USER, PAGE_ITEMS},
};
use tidings_schema::{Cursor, Event, row::Range, tables};
use tidings_store::Result;

use crate::{Gateway, budget::Budget, hub::Outbox, resume::Start};

const RETRY: Duration = Duration::from_millis(500);

pub struct CatchUp {
    gateway: Arc<Gateway>,
    outbox: Arc<Outbox>,
    start: Start,
    goal: Option<Cursor>,
    /// Rows up to this id have been read. Lanes share milliseconds, so the cursor alone could stand still.
    scanned: EventId,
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
    Continue(CatchUp),
    Synced,
    Reset(&'static str),
}

impl CatchUp {
    pub fn new(gateway: Arc<Gateway>, outbox: Arc<Outbox>, start: Start) -> Self {
        gateway.metrics.catch_ups.inc();
        Self { gateway, outbox, start, goal: None, scanned: EventId(0) }
    }

    /// Waits its turn, and waits out a failing store.
    pub async fn next_page(mut self) -> Page {
        let gateway = self.gateway.clone();
        loop {
            let turn = gateway.catch_up_reads.acquire().await;
            match self.read().await {
                Ok((mut page, is_last)) => {
                    if !is_last {
                        self.start = Start::After(page.cursor.clone());
                        page.then = Then::Continue(self);
                    }
                    return page;
                }
                Err(cause) => tracing::debug!("cannot catch up: {cause}"),
            }
            drop(turn);
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Changes `self` only if it succeeds.
    async fn read(&mut self) -> Result<(Page, bool)> {
        let Gateway { hub, store, dataset, clock, .. } = &*self.gateway;
        let (goal, contacts) = match &self.goal {
            Some(goal) => (goal.clone(), None),
            None => {
                let goal = hub.begin_buffering(&self.outbox);
                (
                    goal,
                    Some(
                        store
                            .items(
                                tables::contacts(&self.outbox.user),
                                Range::first(2 * CONTACTS_PER_USER),
                            )
                            .await?,
                    ),
                )
            }
        };
        let mut page =
            Page { events: Vec::new(), cursor: goal.clone(), contacts, then: Then::Synced };
        let mut cursor = match &self.start {
            Start::After(cursor) => cursor.clone(),
            Start::Oldest => {
                let mut oldest = dataset.origin();
                oldest.merge(&hub.floor(&goal, clock.now_ms()));
                oldest
            }
            Start::Rewound => return Ok((Page { then: Then::Reset("rewound"), ..page }, true)),
        };
        page.cursor.merge(&cursor);

        let (mut entries, mut end) = self.scan(&cursor, &goal).await?;
        // After the scan: rows that expired during it would otherwise be a silent gap.
        if matches!(self.start, Start::After(_))
            && !cursor.covers(&hub.floor(&goal, clock.now_ms()))
        {
            return Ok((Page { then: Then::Reset("expired"), ..page }, true));
        }
        entries.retain(|(id, _)| !cursor.has_seen(*id) && goal.has_seen(*id));
        let Some(events) = self.encode(&entries).await? else {
            tracing::error!("an inbox points at a message that is not stored");
            return Ok((Page { then: Then::Reset("rewound"), ..page }, true));
        };
        if events.len() < entries.len() {
            end = Some(entries[events.len() - 1].0);
        }
        page.events = events;
        if let Some(end) = end {
            cursor.pass(end, &goal);
            (page.cursor, self.scanned, self.goal) = (cursor, end, Some(goal));
        }
        Ok((page, end.is_none()))
    }

    /// Up to a page of rows, and the id at which they end if there may be more.
    async fn scan(
        &self,
        cursor: &Cursor,
        goal: &Cursor,
    ) -> Result<(Vec<(EventId, Event)>, Option<EventId>)> {
        let behind = || cursor.lanes().iter().zip(goal.lanes()).filter(|(at, goal)| at < goal);
        let (Some(low), Some(high)) =
            (behind().map(|(at, _)| *at).min(), behind().map(|(_, goal)| *goal).max())
        else {
            return Ok((Vec::new(), None));
        };
        let (low, mut rows) = (low.max(self.scanned), Vec::new());
        for bucket in tables::time_bucket(low)..=tables::time_bucket(high) {
            let range = Range::first(PAGE_ITEMS - rows.len()).above(Some(low)).through(high);
            rows.extend(
                self.gateway.store.scan(tables::inbox(&self.outbox.user, bucket), range).await?,
            );
        }
        let end = rows.get(PAGE_ITEMS - 1).map(|(id, _)| *id);
        Ok((rows, end))
    }

    /// As many of the entries as fit a page, which is at least one. `None` if a message is missing.
    async fn encode(&self, entries: &[(EventId, Event)]) -> Result<Option<Vec<String>>> {
        let (mut budget, mut events) = (Budget::new(entries.len()), Vec::new());
        while budget.next_read() > 0 {
            let chunk = &entries[events.len()..][..budget.next_read()];
            let slots = chunk
                .iter()
                .filter_map(|(_, event)| event.points_at())
                .map(|(id, seq)| tables::message(id, seq));
            let mut messages =
                self.gateway.store.get_many(slots.collect::<Vec<_>>()).await?.into_iter();
            for (id, event) in chunk {
                let message = event.points_at().and_then(|_| messages.next().flatten());
                let Some(json) = event.to_wire(*id, message.as_ref()).as_ref().map(frame::encode)
                else {
                    return Ok(None);
                };
                events.extend(budget.admits(json.len()).then_some(json));
            }
        }
        Ok(Some(events))
    }
}

//! A connection's events: from the store while it is catching up, from its outbox once it is live.

use std::task::{Context, Poll};

use futures_util::FutureExt;
use tidings_protocol::{
    EventId,
    frame::{self, Frame, Position, Reset, encode},
    limits::PAGE_ITEMS,
};
use tidings_queries::budget::Budget;
use tidings_schema::Cursor;
use tokio_util::task::AbortOnDropHandle;

use super::{session::Session, streams::SentText};
use crate::{
    catch_up::{CatchUp, Next, Page},
    close::Close,
    hub::{LiveEvent, LiveKind},
    resume::{IMPORTED, Start},
};

pub struct Events {
    /// Covers every event written so far. `None` until the first page, unless the client gave one.
    cursor: Option<Cursor>,
    /// The page being read. It runs in a task, so that a blocked socket does not hold a read slot.
    reading: Option<AbortOnDropHandle<Page>>,
    sent_text: SentText,
}

impl Events {
    pub fn new(session: &Session, start: Start) -> Self {
        let cursor = if let Start::After(cursor) = &start { Some(cursor.clone()) } else { None };
        let mut events = Self { cursor, reading: None, sent_text: SentText::default() };
        events.catch_up(session, start);
        events
    }

    fn catch_up(&mut self, session: &Session, start: Start) {
        self.read(CatchUp::new(session.services.events.clone(), session.outbox.clone(), start));
    }

    fn read(&mut self, catch_up: Box<CatchUp>) {
        self.reading = Some(AbortOnDropHandle::new(tokio::spawn(catch_up.next_page())));
    }

    /// The frames to write now. Called only when the socket has taken all earlier ones.
    pub fn poll(&mut self, session: &Session, cx: &mut Context<'_>) -> Vec<String> {
        if self.reading.is_none() && session.outbox.has_events() {
            let frames = self.live_frames(session);
            if self.reading.is_none() {
                return frames;
            }
        }
        let Some(Poll::Ready(page)) = self.reading.as_mut().map(|reading| reading.poll_unpin(cx))
        else {
            return Vec::new();
        };
        self.reading = None;
        match page {
            Ok(page) => self.page_frames(session, page),
            Err(_) => {
                session.outbox.close(Close::UNAVAILABLE);
                Vec::new()
            }
        }
    }

    fn page_frames(
        &mut self,
        session: &Session,
        Page { events, streams, cursor, contacts, next }: Page,
    ) -> Vec<String> {
        streams.into_iter().for_each(|(message, bytes)| self.sent_text.replayed(message, bytes));
        contacts.into_iter().for_each(|contacts| session.presence.set_contacts(contacts));
        let mut frames =
            Vec::from_iter(self.cursor.as_ref().and_then(|old| reset_if_imported(session, old)));
        let cursor = self.cursor.insert(cursor).to_string();
        if !events.is_empty() {
            frames.push(frame::events(events.iter().map(String::as_str), &cursor));
        }
        if let Next::Reset(reason) | Next::Restart(reason, _) = next {
            session.services.metrics.count_reset();
            frames.push(encode(&Frame::Reset(Reset {
                cursor: cursor.clone(),
                reason: reason.into(),
            })));
        }
        match next {
            Next::Continue(catch_up) | Next::Restart(_, catch_up) => {
                self.read(catch_up);
                // Even after a page with nothing to write, the next must be polled.
                session.outbox.wake();
            }
            _ => frames.push(encode(&Frame::Synced(Position { cursor }))),
        }
        frames
    }

    fn live_frames(&mut self, session: &Session) -> Vec<String> {
        // The position is read before the queue is taken. Every event up to it has then been written
        // already or is in the queue, so the cursor may safely advance to it.
        let position = session.services.hub.position();
        let Some(cursor) = &mut self.cursor else { return Vec::new() };
        let Some(mut events) = session.outbox.take_events() else {
            let start = Start::After(cursor.clone());
            self.catch_up(session, start);
            return Vec::new();
        };
        for event in &events {
            if let LiveKind::Contact(user, on) = &event.kind {
                session.presence.set_contact(user, *on);
            }
        }
        events.retain(|event| event.id == EventId::default() || !cursor.has_seen(event.id));
        let (mut frames, mut rest) =
            (Vec::from_iter(reset_if_imported(session, cursor)), &events[..]);
        let is_delta = |event: &LiveEvent| matches!(event.kind, LiveKind::Grown(_));
        loop {
            // A delta is a frame of its own, and keeps its place among the events.
            while let Some((event, later)) = rest.split_first().filter(|(event, _)| is_delta(event))
            {
                frames.extend(self.sent_text.delta(event));
                rest = later;
            }
            let mut budget = Budget::new(PAGE_ITEMS);
            let page;
            (page, rest) = rest.split_at(
                rest.iter()
                    .take_while(|event| !is_delta(event) && budget.admits(event.json.len()))
                    .count(),
            );
            for event in page {
                cursor.advance(event.id);
                self.sent_text.note(event);
            }
            if rest.is_empty() {
                cursor.merge(&position);
            }
            if page.is_empty() {
                self.sent_text.forget_closed(&session.services.hub);
                return frames;
            }
            frames.push(frame::events(
                page.iter().map(|event| event.json.as_str()),
                &cursor.to_string(),
            ));
        }
    }

    /// Returns a heartbeat, preceded by any queued events that its cursor covers.
    pub fn heartbeat(&mut self, session: &Session) -> Vec<String> {
        let mut frames =
            if self.reading.is_none() { self.live_frames(session) } else { Vec::new() };
        frames.extend(
            self.cursor
                .as_ref()
                .map(|cursor| encode(&Frame::Heartbeat(Position { cursor: cursor.to_string() }))),
        );
        frames
    }
}

/// It goes out before the cursor passes the import, so a client cannot miss it. No event is skipped.
fn reset_if_imported(session: &Session, cursor: &Cursor) -> Option<String> {
    let reset = || Reset { cursor: cursor.to_string(), reason: IMPORTED.into() };
    session.outbox.take_import().then(|| encode(&Frame::Reset(reset())))
}

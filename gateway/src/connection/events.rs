//! A connection's events: from the store while it is catching up, from its outbox once it is live.

use std::task::{Context, Poll};

use futures_util::FutureExt;
use tidings_protocol::{
    frame::{self, Frame, Position, Reset, encode},
    limits::PAGE_ITEMS,
};
use tidings_schema::Cursor;
use tokio_util::task::AbortOnDropHandle;

use super::session::Session;
use crate::{
    budget::Budget,
    catch_up::{CatchUp, Page, Then},
    hub::Effect,
    resume::Start,
};

pub struct Events {
    /// After all that has been written. `None` until the first page, unless the client had one.
    cursor: Option<Cursor>,
    /// A task of its own, so that a blocked socket does not hold a turn at reading.
    reading: Option<AbortOnDropHandle<Page>>,
}

impl Events {
    pub fn new(session: &Session, start: Start) -> Self {
        let cursor = if let Start::After(cursor) = &start { Some(cursor.clone()) } else { None };
        let mut events = Self { cursor, reading: None };
        events.catch_up(session, start);
        events
    }

    fn catch_up(&mut self, session: &Session, start: Start) {
        self.read(CatchUp::new(session.gateway.clone(), session.outbox.clone(), start));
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
                session.outbox.close(super::Close::UNAVAILABLE);
                Vec::new()
            }
        }
    }

    fn page_frames(
        &mut self,
        session: &Session,
        Page { events, cursor, contacts, then }: Page,
    ) -> Vec<String> {
        contacts.into_iter().for_each(|contacts| session.attendance.set_contacts(contacts));
        let (mut frames, cursor) = (Vec::new(), self.cursor.insert(cursor).to_string());
        if !events.is_empty() {
            frames.push(frame::events(events.iter().map(String::as_str), &cursor));
        }
        if let Then::Reset(reason) | Then::Restart(reason, _) = then {
            session.gateway.metrics.resets.inc();
            frames.push(encode(&Frame::Reset(Reset {
                cursor: cursor.clone(),
                reason: reason.into(),
            })));
        }
        match then {
            Then::Continue(catch_up) | Then::Restart(_, catch_up) => {
                self.read(catch_up);
                // Even after a page with nothing to write, the next must be polled.
                session.outbox.wake();
            }
            _ => frames.push(encode(&Frame::Synced(Position { cursor }))),
        }
        frames
    }

    fn live_frames(&mut self, session: &Session) -> Vec<String> {
        // Before the queue is taken, so that every event up to it is either written or in the queue.
        let position = session.gateway.hub.position();
        let Some(cursor) = &mut self.cursor else { return Vec::new() };
        let Some(mut events) = session.outbox.take_events() else {
            let start = Start::After(cursor.clone());
            self.catch_up(session, start);
            return Vec::new();
        };
        for event in &events {
            if let Effect::Contact(user, on) = &event.effect {
                session.attendance.set_contact(user, *on);
            }
        }
        events.retain(|event| !cursor.has_seen(event.id));
        let (mut frames, mut rest) = (Vec::new(), &events[..]);
        loop {
            let mut budget = Budget::new(PAGE_ITEMS);
            let page;
            (page, rest) = rest
                .split_at(rest.iter().take_while(|event| budget.admits(event.json.len())).count());
            page.iter().for_each(|event| cursor.advance(event.id));
            if rest.is_empty() {
                cursor.merge(&position);
            }
            if page.is_empty() {
                return frames;
            }
            frames.push(frame::events(
                page.iter().map(|event| event.json.as_str()),
                &cursor.to_string(),
            ));
        }
    }

    /// A heartbeat, after whatever must be written before its cursor is true.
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

//! What waits for one connection. Nothing here ever waits for the connection.

use std::{collections::HashMap, sync::Arc, task::Waker};

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;
use tidings_protocol::{Name, Presence, UserId};
use tidings_schema::access::{Access, AccessCheck, AccessDenial};

use super::{Effect, Live};
use crate::{access::close_for, connection::Close};

/// Beyond this a connection's events are dropped, and it reads them from the store instead.
const QUEUE_BYTES: usize = 1 << 20;
/// More than this are dropped.
const TYPING_FRAMES: usize = 64;

pub struct Outbox {
    pub id: u64,
    pub user: UserId,
    pub device: Option<Name>,
    /// When its connection said `hello`.
    pub since: u64,
    waiting: Mutex<Waiting>,
    waker: AtomicWaker,
}

#[derive(Default)]
struct Waiting {
    /// `None` from when an event was dropped until the connection begins to catch up.
    events: Option<Vec<Arc<Live>>>,
    bytes: usize,
    /// Only each user's latest, so it is bounded by the watches.
    presence: HashMap<UserId, Presence>,
    typing: Vec<Arc<str>>,
    pass: AccessCheck,
    close: Option<Close>,
}

impl Outbox {
    pub(super) fn new(id: u64, user: UserId, device: Option<Name>, since: u64) -> Self {
        Self { id, user, device, since, waiting: Mutex::default(), waker: AtomicWaker::new() }
    }

    fn change<T>(&self, change: impl FnOnce(&mut Waiting) -> T) -> T {
        let outcome = change(&mut self.waiting.lock());
        self.wake();
        outcome
    }

    pub fn wake(&self) {
        self.waker.wake();
    }

    /// Returns whether this event overflowed the queue.
    pub(super) fn push(&self, event: &Arc<Live>) -> bool {
        self.change(|waiting| {
            let Some(events) = &mut waiting.events else { return false };
            if let Effect::Deletes(..) = event.effect {
                for earlier in events.iter_mut() {
                    earlier
                        .after(event)
                        .into_iter()
                        .for_each(|emptied| *earlier = Arc::new(emptied));
                }
            }
            // The store no longer serves these bodies, so the connection reads the events there.
            if let Effect::Dissolves(conversation) = event.effect
                && events.iter().any(|earlier| earlier.has_body_in(conversation))
            {
                waiting.events = None;
                return false;
            }
            waiting.bytes += event.json.len();
            events.push(event.clone());
            waiting.events.take_if(|_| waiting.bytes > QUEUE_BYTES).is_some()
        })
    }

    /// Empties the queue, and either starts it afresh or leaves it off.
    pub(super) fn restart(&self, is_on: bool) {
        self.change(|waiting| (waiting.events, waiting.bytes) = (is_on.then(Vec::new), 0));
    }

    pub fn show(&self, presence: Presence) {
        self.change(|waiting| waiting.presence.insert(presence.user.clone(), presence));
    }

    pub(super) fn show_typing(&self, frame: &Arc<str>) {
        self.change(|waiting| {
            waiting.typing.extend((waiting.typing.len() < TYPING_FRAMES).then(|| frame.clone()))
        });
    }

    pub fn take_typing(&self) -> Vec<Arc<str>> {
        std::mem::take(&mut self.waiting.lock().typing)
    }

    pub fn unshow(&self, user: &UserId) {
        self.waiting.lock().presence.remove(user);
    }

    pub fn close(&self, close: Close) {
        self.change(|waiting| waiting.close = waiting.close.or(Some(close)));
    }

    /// Of the token that the connection holds from now on.
    pub fn set_issued_at(&self, issued_at: Option<u64>) {
        self.waiting.lock().pass.issued_at = issued_at;
    }

    /// Closes the connection if this bars it.
    pub fn check(&self, access: &Access, now_ms: u64) -> Option<AccessDenial> {
        let bar = self.waiting.lock().pass.check(access, now_ms);
        bar.inspect(|bar| self.close(close_for(*bar)))
    }

    /// Has the connection woken at the next change, and tells it whether to close.
    pub fn attend(&self, waker: &Waker) -> Option<Close> {
        self.waker.register(waker);
        self.waiting.lock().close
    }

    /// `None` if events were dropped.
    pub fn take_events(&self) -> Option<Vec<Arc<Live>>> {
        let mut waiting = self.waiting.lock();
        waiting.bytes = 0;
        waiting.events.as_mut().map(std::mem::take)
    }

    pub fn has_events(&self) -> bool {
        self.waiting.lock().events.as_ref().is_none_or(|events| !events.is_empty())
    }

    pub fn take_presence(&self) -> Option<Vec<Presence>> {
        let presence = &mut self.waiting.lock().presence;
        (!presence.is_empty()).then(|| std::mem::take(presence).into_values().collect())
    }
}

//! What waits for one connection. Nothing here ever waits for the connection.

use std::{collections::HashMap, sync::Arc, task::Waker};

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;
use tidings_protocol::{EventId, Presence, UserId};

use crate::connection::Close;

/// Beyond this a connection's events are dropped, and it reads them from the store instead.
const QUEUE_BYTES: usize = 1 << 20;

/// An event, encoded once for all its recipients here.
pub struct Live {
    pub id: EventId,
    pub json: String,
    /// Set if it adds a contact or removes one, which changes whom the connection watches.
    pub contact: Option<(UserId, bool)>,
}

pub struct Outbox {
    pub id: u64,
    pub user: UserId,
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
    close: Option<Close>,
}

impl Outbox {
    pub(super) fn new(id: u64, user: UserId) -> Self {
        Self { id, user, waiting: Mutex::default(), waker: AtomicWaker::new() }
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

    pub fn unshow(&self, user: &UserId) {
        self.waiting.lock().presence.remove(user);
    }

    pub fn close(&self, close: Close) {
        self.change(|waiting| waiting.close = waiting.close.or(Some(close)));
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

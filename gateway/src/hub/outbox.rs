//! One connection's queues of outgoing frames. Adding to them never waits for the connection.

use std::{collections::HashMap, sync::Arc, task::Waker};

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;
use tidings_api::access::reason;
use tidings_protocol::{ConversationId, Name, Presence, UserId, close};
use tidings_schema::access::{Access, AccessCheck, AccessDenial};

use super::live::{LiveEvent, LiveKind};
use crate::close::Close;

/// Beyond this a connection's events are dropped, and it reads them from the store instead.
const QUEUE_BYTES: usize = 1 << 20;
/// An event takes at least this much of that, so that empty ones cannot pile up.
const LEAST_BYTES: usize = 64;
/// Typing frames are dropped once this many frames wait.
const TYPING_FRAMES: usize = 64;
/// Signals are dropped once this many frames, or bytes of them, wait.
const SIGNAL_FRAMES: usize = 512;
const SIGNAL_BYTES: usize = 1 << 20;

pub struct Outbox {
    pub id: u64,
    pub user: UserId,
    pub device: Option<Name>,
    /// When its connection said `hello`.
    pub since: u64,
    queues: Mutex<Queues>,
    waker: AtomicWaker,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pushed {
    /// The queue was empty, so the connection must be woken.
    First,
    /// The connection already has events to take, or knows that it must catch up.
    Later,
    Overflowed,
}

/// What a frame is about, if a later frame replaces it.
#[derive(PartialEq)]
pub enum Subject {
    Profile(UserId),
    Occupancy(ConversationId),
}

#[derive(Default)]
struct Queues {
    /// `None` from when an event was dropped until the connection begins to catch up.
    events: Option<Vec<Arc<LiveEvent>>>,
    bytes: usize,
    /// Holds only each user's latest state, so the limit on watches bounds it.
    presence: HashMap<UserId, Presence>,
    /// Typing frames and signals.
    signals: Vec<Arc<str>>,
    /// Holds only the latest frame about each subject, so the limits on watches bound it.
    latest: Vec<(Subject, Arc<str>)>,
    /// An import has changed what the user sees, and the client is yet to be told.
    has_import: bool,
    access_check: AccessCheck,
    close: Option<Close>,
}

impl Outbox {
    pub(super) fn new(id: u64, user: UserId, device: Option<Name>, since: u64) -> Self {
        Self { id, user, device, since, queues: Mutex::default(), waker: AtomicWaker::new() }
    }

    fn update<T>(&self, update: impl FnOnce(&mut Queues) -> T) -> T {
        let outcome = update(&mut self.queues.lock());
        self.wake();
        outcome
    }

    pub fn wake(&self) {
        self.waker.wake();
    }

    /// It does not wake the connection, so the many commits of an import cause few reloads.
    pub fn note_import(&self) {
        self.queues.lock().has_import = true;
    }

    pub fn take_import(&self) -> bool {
        std::mem::take(&mut self.queues.lock().has_import)
    }

    /// Queues the event without waking the connection.
    pub(super) fn push(&self, event: &Arc<LiveEvent>) -> Pushed {
        let queues = &mut *self.queues.lock();
        let Some(events) = &mut queues.events else { return Pushed::Later };
        if let LiveKind::MessageDeleted(..) = event.kind {
            events.retain(|earlier| !earlier.is_voided_by(event));
            for earlier in events.iter_mut() {
                earlier
                    .redacted_by(event)
                    .into_iter()
                    .for_each(|redacted| *earlier = Arc::new(redacted));
            }
        }
        // The store no longer serves these bodies, so the connection reads the events there.
        if let LiveKind::ConversationDeleted(conversation) = event.kind
            && events.iter().any(|earlier| earlier.has_body_in(conversation))
        {
            queues.events = None;
            return Pushed::Later;
        }
        queues.bytes += event.json.len().max(LEAST_BYTES);
        events.push(event.clone());
        if queues.bytes > QUEUE_BYTES {
            queues.events = None;
            return Pushed::Overflowed;
        }
        if events.len() == 1 { Pushed::First } else { Pushed::Later }
    }

    /// Empties the event queue. Unless `is_on`, it stays off, which makes the connection catch up.
    pub(super) fn restart(&self, is_on: bool) {
        self.update(|queues| (queues.events, queues.bytes) = (is_on.then(Vec::new), 0));
    }

    pub fn show_presence(&self, presence: Presence) {
        self.update(|queues| queues.presence.insert(presence.user.clone(), presence));
    }

    pub(super) fn show_typing(&self, frame: &Arc<str>) {
        self.update(|queues| {
            queues.signals.extend((queues.signals.len() < TYPING_FRAMES).then(|| frame.clone()))
        });
    }

    pub(super) fn show_signal(&self, frame: &Arc<str>) {
        self.update(|Queues { signals, .. }| {
            let bytes: usize = signals.iter().map(|frame| frame.len()).sum();
            signals.extend(
                (signals.len() < SIGNAL_FRAMES && bytes < SIGNAL_BYTES).then(|| frame.clone()),
            );
        });
    }

    pub fn take_signals(&self) -> Vec<Arc<str>> {
        std::mem::take(&mut self.queues.lock().signals)
    }

    /// Replaces any waiting frame about the subject. `None` only discards that.
    pub fn show_latest(&self, subject: Subject, frame: Option<Arc<str>>) {
        self.update(|queues| {
            queues.latest.retain(|(other, _)| *other != subject);
            queues.latest.extend(frame.map(|frame| (subject, frame)));
        });
    }

    pub fn take_latest(&self) -> Vec<Arc<str>> {
        std::mem::take(&mut self.queues.lock().latest).into_iter().map(|(_, frame)| frame).collect()
    }

    pub fn discard_presence(&self, user: &UserId) {
        self.queues.lock().presence.remove(user);
    }

    pub fn close(&self, close: Close) {
        self.update(|queues| queues.close = queues.close.or(Some(close)));
    }

    /// Records the `iat` of the connection's current token, for later revocations.
    pub fn set_issued_at(&self, issued_at: Option<u64>) {
        self.queues.lock().access_check.issued_at = issued_at;
    }

    /// Closes the connection if `access` no longer allows it.
    pub fn check_access(&self, access: &Access, now_ms: u64) -> Option<AccessDenial> {
        let denial = self.queues.lock().access_check.check(access, now_ms);
        denial.inspect(|denial| self.close(close_for(*denial)))
    }

    /// Wakes the connection at the next change. Returns the reason if it must close.
    pub fn register_waker(&self, waker: &Waker) -> Option<Close> {
        self.waker.register(waker);
        self.queues.lock().close
    }

    /// `None` if events were dropped.
    pub fn take_events(&self) -> Option<Vec<Arc<LiveEvent>>> {
        let mut queues = self.queues.lock();
        queues.bytes = 0;
        queues.events.as_mut().map(std::mem::take)
    }

    pub fn has_events(&self) -> bool {
        self.queues.lock().events.as_ref().is_none_or(|events| !events.is_empty())
    }

    pub fn take_presence(&self) -> Option<Vec<Presence>> {
        let presence = &mut self.queues.lock().presence;
        (!presence.is_empty()).then(|| std::mem::take(presence).into_values().collect())
    }
}

pub fn close_for(denial: AccessDenial) -> Close {
    let code = match denial {
        AccessDenial::Banned | AccessDenial::Erasing => close::BANNED,
        AccessDenial::Revoked => close::BAD_TOKEN,
        AccessDenial::Kicked => close::EVICTED,
    };
    Close(code, reason(denial))
}

//! What this gateway knows of one presence shard: its own connections, and whom they watch.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use tidings_bus::messages::presence::{PresenceUpdate, ReportReply, UserPresence};
use tidings_protocol::{Presence, PresenceState, UserId};
use tidings_schema::Privacy;
use tokio::sync::oneshot;

use crate::{close::Close, hub::Outbox};

/// Keeps a report well within one message on the bus.
const CHANGES_PER_REPORT: usize = 2000;
/// With more unreported changes than this, it is cheaper to start a new session.
const MAX_UNREPORTED: usize = 1_000_000;
/// The most departures that are remembered while the shard's owner cannot be reached.
const MAX_DEPARTURES: usize = 10_000;

#[derive(Clone)]
pub struct KnownPresence {
    state: PresenceState,
    last_seen: Option<u64>,
    privacy: Arc<Privacy>,
}

impl KnownPresence {
    /// Who may see the user, if they are `online` or `away`.
    pub fn privacy_if_present(&self) -> Option<&Arc<Privacy>> {
        (self.state != PresenceState::Offline).then_some(&self.privacy)
    }

    /// A user who hides from `viewer` looks like one who has never connected.
    pub fn shown_to(&self, viewer: &UserId, user: &UserId) -> Presence {
        let (state, last_seen) = if self.privacy.shows(user, viewer) {
            (self.state, self.last_seen)
        } else {
            Default::default()
        };
        Presence { user: user.clone(), state, last_seen }
    }
}

struct Watcher {
    outbox: Arc<Outbox>,
    shown: Option<(PresenceState, Option<u64>)>,
    /// Its `presence.watch` is about to be answered with the state, so it needs no separate frame.
    is_waiting: bool,
}

impl Watcher {
    /// Returns the presence to show, if it differs from what the watcher was last shown.
    fn update(&mut self, user: &UserId, known: &KnownPresence) -> Option<Presence> {
        let presence = known.shown_to(&self.outbox.user, user);
        let shown = Some((presence.state, presence.last_seen));
        (std::mem::replace(&mut self.shown, shown) != shown).then_some(presence)
    }

    fn notify(&mut self, user: &UserId, known: &KnownPresence) {
        if !self.is_waiting
            && let Some(presence) = self.update(user, known)
        {
            self.outbox.show_presence(presence);
        }
    }
}

#[derive(Default)]
struct WatchedUser {
    known: Option<KnownPresence>,
    watchers: HashMap<u64, Watcher>,
    lookups: Vec<oneshot::Sender<KnownPresence>>,
    /// How many conversations count this user among those who may be online.
    pins: usize,
}

struct LocalConnection {
    outbox: Arc<Outbox>,
    state: PresenceState,
}

impl LocalConnection {
    fn to_update(&self) -> PresenceUpdate {
        PresenceUpdate::Connection {
            user: self.outbox.user.clone(),
            id: self.outbox.id,
            state: self.state,
            since: self.outbox.since,
        }
    }
}

#[derive(Default)]
pub struct Table {
    connections: HashMap<u64, LocalConnection>,
    watched_users: HashMap<UserId, WatchedUser>,
    /// `None` between sessions: the next one starts by reporting the full state.
    unreported: Option<VecDeque<PresenceUpdate>>,
    /// When users disconnected. It is kept until the owner has been told, because a failed session
    /// loses its unreported changes.
    departures: HashMap<UserId, u64>,
}

impl Table {
    fn report(&mut self, change: PresenceUpdate) {
        self.unreported.take_if(|changes| changes.len() > MAX_UNREPORTED);
        self.unreported.iter_mut().for_each(|changes| changes.push_back(change.clone()));
    }

    /// `Offline` removes the connection.
    pub fn set(&mut self, outbox: &Arc<Outbox>, state: PresenceState, now_ms: u64) {
        let connected = LocalConnection { outbox: outbox.clone(), state };
        self.report(connected.to_update());
        if state != PresenceState::Offline {
            self.connections.insert(outbox.id, connected);
        } else if self.connections.remove(&outbox.id).is_some()
            && self.departures.len() < MAX_DEPARTURES
        {
            self.departures.insert(outbox.user.clone(), now_ms);
        }
    }

    /// Drops an erased user's departure, so that no last-seen time is stored for them.
    pub fn forget(&mut self, user: &UserId) {
        self.departures.remove(user);
    }

    fn watched(&mut self, user: &UserId) -> &mut WatchedUser {
        if !self.watched_users.contains_key(user) {
            self.report(PresenceUpdate::Watch { user: user.clone(), on: true });
        }
        self.watched_users.entry(user.clone()).or_default()
    }

    fn drop_if_unwanted(&mut self, user: &UserId) {
        if self.watched_users.get(user).is_some_and(|watched| {
            watched.watchers.is_empty() && watched.lookups.is_empty() && watched.pins == 0
        }) {
            self.watched_users.remove(user);
            self.report(PresenceUpdate::Watch { user: user.clone(), on: false });
        }
    }

    /// With `is_waiting`, a new watcher is shown nothing until [`Table::answer`].
    pub fn watch(&mut self, outbox: &Arc<Outbox>, user: &UserId, is_waiting: bool) {
        let WatchedUser { known, watchers, .. } = self.watched(user);
        let watcher = watchers.entry(outbox.id).or_insert_with(|| Watcher {
            outbox: outbox.clone(),
            shown: None,
            is_waiting,
        });
        watcher.is_waiting &= is_waiting;
        known.iter().for_each(|known| watcher.notify(user, known));
    }

    pub fn answer(&mut self, outbox: &Outbox, user: &UserId) -> Option<Presence> {
        let WatchedUser { known, watchers, .. } = self.watched_users.get_mut(user)?;
        let (known, watcher) = (known.as_ref()?, watchers.get_mut(&outbox.id)?);
        watcher.is_waiting = false;
        watcher.update(user, known);
        Some(known.shown_to(&outbox.user, user))
    }

    pub fn unwatch(&mut self, outbox: &Outbox, user: &UserId) {
        if let Some(watched) = self.watched_users.get_mut(user) {
            watched.watchers.remove(&outbox.id);
        }
        outbox.discard_presence(user);
        self.drop_if_unwanted(user);
    }

    /// Keeps [`Table::known`] current for this user, until as many calls of [`Table::unpin`].
    pub fn pin(&mut self, user: &UserId) {
        self.watched(user).pins += 1;
    }

    pub fn unpin(&mut self, user: &UserId) {
        self.watched_users
            .get_mut(user)
            .into_iter()
            .for_each(|watched| watched.pins = watched.pins.saturating_sub(1));
        self.drop_if_unwanted(user);
    }

    pub fn known(&self, user: &UserId) -> Option<&KnownPresence> {
        self.watched_users.get(user)?.known.as_ref()
    }

    /// The connections that watch this user, or have them as a contact.
    pub fn watchers(&self, user: &UserId) -> Vec<Arc<Outbox>> {
        let watchers =
            self.watched_users.get(user).into_iter().flat_map(|watched| watched.watchers.values());
        watchers.map(|watcher| watcher.outbox.clone()).collect()
    }

    /// Looks up a user's presence without watching it.
    pub fn request_once(&mut self, user: &UserId) -> oneshot::Receiver<KnownPresence> {
        let (watched, (lookup, answer)) = (self.watched(user), oneshot::channel());
        match &watched.known {
            Some(known) => drop(lookup.send(known.clone())),
            None => {
                // Drop the lookups that timed out, which would pile up while the owner is silent.
                if watched.lookups.len() == watched.lookups.capacity() {
                    watched.lookups.retain(|lookup| !lookup.is_closed());
                }
                watched.lookups.push(lookup);
            }
        }
        answer
    }

    pub fn begin_session(&mut self) {
        let watches = self
            .watched_users
            .keys()
            .map(|user| PresenceUpdate::Watch { user: user.clone(), on: true });
        let left = self
            .departures
            .iter()
            .map(|(user, at)| PresenceUpdate::Left { user: user.clone(), at: *at });
        let connections = self.connections.values().map(LocalConnection::to_update);
        self.unreported = Some(left.chain(connections).chain(watches).collect());
    }

    pub fn end_session(&mut self) {
        self.unreported = None;
        self.watched_users.retain(|_, watched| {
            watched.lookups.retain(|lookup| !lookup.is_closed());
            !watched.watchers.is_empty() || !watched.lookups.is_empty() || watched.pins > 0
        });
    }

    /// The next report's changes, and whether they are the last. `None` between sessions.
    pub fn take_changes(&mut self) -> Option<(Vec<PresenceUpdate>, bool)> {
        let unreported = self.unreported.as_mut()?;
        let changes = unreported.drain(..unreported.len().min(CHANGES_PER_REPORT)).collect();
        unreported.shrink_to(unreported.len() * 2);
        Some((changes, unreported.is_empty()))
    }

    pub fn apply_reply(&mut self, reply: ReportReply) {
        if self.unreported.as_ref().is_some_and(VecDeque::is_empty) {
            self.departures = HashMap::new();
        }
        for connected in reply.evictions.iter().filter_map(|(_, id)| self.connections.get(id)) {
            connected.outbox.close(Close::EVICTED);
        }
        for UserPresence { user, state, last_seen, provisional, privacy } in reply.presences {
            let Some(watched) = self.watched_users.get_mut(&user) else { continue };
            let Some(privacy) = privacy.or_else(|| Some(watched.known.as_ref()?.privacy.clone()))
            else {
                continue;
            };
            let kept = watched
                .known
                .as_ref()
                .filter(|_| provisional)
                .map(|known| (known.state, known.last_seen));
            let (state, last_seen) = kept.unwrap_or((state, last_seen));
            let known = watched.known.insert(KnownPresence { state, last_seen, privacy });
            watched.watchers.values_mut().for_each(|watcher| watcher.notify(&user, known));
            watched.lookups.drain(..).for_each(|lookup| drop(lookup.send(known.clone())));
            self.drop_if_unwanted(&user);
        }
    }
}

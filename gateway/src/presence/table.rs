//! What this gateway knows of one presence shard: its own connections, and whom they watch.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use tidings_bus::messages::presence::{PresenceUpdate, ReportReply, UserPresence};
use tidings_protocol::{Presence, PresenceState, UserId};
use tidings_schema::Privacy;
use tokio::sync::oneshot;

use crate::{connection::Close, hub::Outbox};

/// Keeps a report well within one message on the bus.
const CHANGES_PER_REPORT: usize = 2000;
/// Beyond this it is cheaper to start a new session.
const UNREPORTED: usize = 1_000_000;
/// Bounds what is kept while the owner is out of reach.
const DEPARTURES: usize = 10_000;

#[derive(Clone)]
pub struct Known {
    state: PresenceState,
    last_seen: Option<u64>,
    privacy: Arc<Privacy>,
}

impl Known {
    /// A hidden user looks like one who was never here.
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
    /// It is about to be answered, so it needs no frame.
    is_waiting: bool,
}

impl Watcher {
    /// What to show it, if that differs from what it was last shown.
    fn update(&mut self, user: &UserId, known: &Known) -> Option<Presence> {
        let presence = known.shown_to(&self.outbox.user, user);
        let shown = Some((presence.state, presence.last_seen));
        (std::mem::replace(&mut self.shown, shown) != shown).then_some(presence)
    }

    fn notify(&mut self, user: &UserId, known: &Known) {
        if !self.is_waiting
            && let Some(presence) = self.update(user, known)
        {
            self.outbox.show(presence);
        }
    }
}

#[derive(Default)]
struct Target {
    known: Option<Known>,
    watchers: HashMap<u64, Watcher>,
    askers: Vec<oneshot::Sender<Known>>,
}

struct Connected {
    outbox: Arc<Outbox>,
    state: PresenceState,
}

impl Connected {
    fn change(&self) -> PresenceUpdate {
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
    connections: HashMap<u64, Connected>,
    targets: HashMap<UserId, Target>,
    /// `None` between sessions: the next one starts by telling everything.
    unreported: Option<VecDeque<PresenceUpdate>>,
    /// When users left, until the owner has heard: a session that fails takes its changes with it.
    departures: HashMap<UserId, u64>,
}

impl Table {
    fn report(&mut self, change: PresenceUpdate) {
        self.unreported.take_if(|changes| changes.len() > UNREPORTED);
        self.unreported.iter_mut().for_each(|changes| changes.push_back(change.clone()));
    }

    /// `Offline` removes the connection.
    pub fn set(&mut self, outbox: &Arc<Outbox>, state: PresenceState, now_ms: u64) {
        let connected = Connected { outbox: outbox.clone(), state };
        self.report(connected.change());
        if state != PresenceState::Offline {
            self.connections.insert(outbox.id, connected);
        } else if self.connections.remove(&outbox.id).is_some()
            && self.departures.len() < DEPARTURES
        {
            self.departures.insert(outbox.user.clone(), now_ms);
        }
    }

    /// The user has been erased.
    pub fn forget(&mut self, user: &UserId) {
        self.departures.remove(user);
    }

    fn target(&mut self, user: &UserId) -> &mut Target {
        if !self.targets.contains_key(user) {
            self.report(PresenceUpdate::Watch { user: user.clone(), on: true });
        }
        self.targets.entry(user.clone()).or_default()
    }

    fn drop_if_unwanted(&mut self, user: &UserId) {
        if self
            .targets
            .get(user)
            .is_some_and(|target| target.watchers.is_empty() && target.askers.is_empty())
        {
            self.targets.remove(user);
            self.report(PresenceUpdate::Watch { user: user.clone(), on: false });
        }
    }

    /// With `is_waiting`, a new watcher is shown nothing until [`Table::answer`].
    pub fn watch(&mut self, outbox: &Arc<Outbox>, user: &UserId, is_waiting: bool) {
        let Target { known, watchers, .. } = self.target(user);
        let watcher = watchers.entry(outbox.id).or_insert_with(|| Watcher {
            outbox: outbox.clone(),
            shown: None,
            is_waiting,
        });
        watcher.is_waiting &= is_waiting;
        known.iter().for_each(|known| watcher.notify(user, known));
    }

    pub fn answer(&mut self, outbox: &Outbox, user: &UserId) -> Option<Presence> {
        let Target { known, watchers, .. } = self.targets.get_mut(user)?;
        let (known, watcher) = (known.as_ref()?, watchers.get_mut(&outbox.id)?);
        watcher.is_waiting = false;
        watcher.update(user, known);
        Some(known.shown_to(&outbox.user, user))
    }

    pub fn unwatch(&mut self, outbox: &Outbox, user: &UserId) {
        if let Some(target) = self.targets.get_mut(user) {
            target.watchers.remove(&outbox.id);
        }
        outbox.unshow(user);
        self.drop_if_unwanted(user);
    }

    pub fn ask(&mut self, user: &UserId) -> oneshot::Receiver<Known> {
        let (target, (asker, answer)) = (self.target(user), oneshot::channel());
        match &target.known {
            Some(known) => drop(asker.send(known.clone())),
            None => {
                // While no answer comes, those who have given up would pile up.
                if target.askers.len() == target.askers.capacity() {
                    target.askers.retain(|asker| !asker.is_closed());
                }
                target.askers.push(asker);
            }
        }
        answer
    }

    pub fn begin_session(&mut self) {
        let watches =
            self.targets.keys().map(|user| PresenceUpdate::Watch { user: user.clone(), on: true });
        let left = self
            .departures
            .iter()
            .map(|(user, at)| PresenceUpdate::Left { user: user.clone(), at: *at });
        let connections = self.connections.values().map(Connected::change);
        self.unreported = Some(left.chain(connections).chain(watches).collect());
    }

    pub fn end_session(&mut self) {
        self.unreported = None;
        self.targets.retain(|_, target| {
            target.askers.retain(|asker| !asker.is_closed());
            !target.watchers.is_empty() || !target.askers.is_empty()
        });
    }

    /// The next report's changes, and whether they are the last. `None` between sessions.
    pub fn take_changes(&mut self) -> Option<(Vec<PresenceUpdate>, bool)> {
        let unreported = self.unreported.as_mut()?;
        let changes = unreported.drain(..unreported.len().min(CHANGES_PER_REPORT)).collect();
        unreported.shrink_to(unreported.len() * 2);
        Some((changes, unreported.is_empty()))
    }

    pub fn learn(&mut self, reply: ReportReply) {
        if self.unreported.as_ref().is_some_and(VecDeque::is_empty) {
            self.departures = HashMap::new();
        }
        for connected in reply.evictions.iter().filter_map(|(_, id)| self.connections.get(id)) {
            connected.outbox.close(Close::EVICTED);
        }
        for UserPresence { user, state, last_seen, provisional, privacy } in reply.presences {
            let Some(target) = self.targets.get_mut(&user) else { continue };
            let Some(privacy) = privacy.or_else(|| Some(target.known.as_ref()?.privacy.clone()))
            else {
                continue;
            };
            let kept = target
                .known
                .as_ref()
                .filter(|_| provisional)
                .map(|known| (known.state, known.last_seen));
            let (state, last_seen) = kept.unwrap_or((state, last_seen));
            let known = target.known.insert(Known { state, last_seen, privacy });
            target.watchers.values_mut().for_each(|watcher| watcher.notify(&user, known));
            target.askers.drain(..).for_each(|asker| drop(asker.send(known.clone())));
            self.drop_if_unwanted(&user);
        }
    }
}

//! The state of one shard of users. It does no I/O and is told the time.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use tidings_bus::messages::presence::{
    HEARTBEAT, PresenceUpdate, Report, ReportReply, UserPresence,
};
use tidings_protocol::{PresenceState, UserId};
use tokio::time::Instant;

use crate::{
    storage::{Done, Work},
    user::{Connection, User},
};

/// A gateway that is silent for this long has lost its connections.
const SILENCE: Duration = HEARTBEAT.saturating_mul(6);
/// Bounds how wrong last seen is when a user's gateway and shard die together.
const RESAVE: Duration = Duration::from_secs(60);
const BRIEFING_BYTES: usize = 256 * 1024;
const LOADS_AT_ONCE: usize = 512;
const SAVES_AT_ONCE: usize = 4096;

#[derive(Clone, Copy)]
pub struct Now {
    pub instant: Instant,
    pub unix_ms: u64,
}

struct Gateway {
    session: u64,
    next_report: u64,
    is_complete: bool,
    heard: Now,
    /// Users to tell it of, and whether with their privacy.
    owed: HashMap<UserId, bool>,
    evictions: Vec<(UserId, u64)>,
    is_poked: bool,
}

pub struct Shard {
    owner: u64,
    grace: Duration,
    users: HashMap<UserId, User>,
    gateways: HashMap<u64, Gateway>,
    /// Until then a user may be connected to a gateway that has not reported yet.
    settles_at: Option<Instant>,
    resaves_at: Instant,
    lingering: VecDeque<(Instant, UserId)>,
    to_load: HashSet<UserId>,
    to_save: HashMap<UserId, u64>,
    /// Whose state the webhooks may not know. `None` if they are not wanted.
    to_announce: Option<HashSet<UserId>>,
}

impl Shard {
    pub fn new(owner: u64, grace: Duration, now: Now) -> Self {
        Self {
            owner,
            grace,
            users: HashMap::new(),
            gateways: HashMap::new(),
            settles_at: Some(now.instant + grace.max(HEARTBEAT * 2)),
            resaves_at: now.instant + RESAVE,
            lingering: VecDeque::new(),
            to_load: HashSet::new(),
            to_save: HashMap::new(),
            to_announce: None,
        }
    }

    pub fn announcing(self, is_wanted: bool) -> Self {
        Self { to_announce: is_wanted.then(HashSet::new), ..self }
    }

    /// Whether every gateway has had the time to report.
    pub fn is_settled(&self) -> bool {
        self.settles_at.is_none()
    }

    pub fn announce(&mut self, users: impl IntoIterator<Item = UserId>) {
        if let Some(waiting) = &mut self.to_announce {
            waiting.extend(users);
        }
    }

    /// Each with the state that they are in now.
    pub fn take_announcements(&mut self, limit: usize) -> Vec<(UserId, PresenceState)> {
        let state = |user: &UserId| self.users.get(user).map(User::state).unwrap_or_default();
        let users = self.to_announce.iter_mut().flat_map(|waiting| waiting.extract_if(|_| true));
        users.take(limit).map(|user| (user.clone(), state(&user))).collect()
    }

    pub fn report(&mut self, report: Report, now: Now) -> Option<ReportReply> {
        let Report { gateway: id, session, number, changes, complete } = report;
        if number == 0 && self.gateways.get(&id).is_none_or(|known| known.session < session) {
            self.drop_watches(id);
            let (owed, evictions) = Default::default();
            self.gateways.insert(
                id,
                Gateway {
                    session,
                    next_report: 0,
                    is_complete: false,
                    heard: now,
                    owed,
                    evictions,
                    is_poked: false,
                },
            );
        }
        let gateway = self
            .gateways
            .get_mut(&id)
            .filter(|known| (known.session, known.next_report) == (session, number))?;
        let has_completed = complete && !gateway.is_complete;
        (gateway.next_report, gateway.heard, gateway.is_complete) =
            (number + 1, now, gateway.is_complete || complete);
        for change in changes {
            self.apply(id, session, change, now);
        }
        if has_completed {
            self.disconnect_all(
                |connection| connection.gateway == id && connection.session != session,
                now.unix_ms,
                now,
            );
        }
        self.brief(id)
    }

    fn apply(&mut self, gateway: u64, session: u64, change: PresenceUpdate, now: Now) {
        match change {
            PresenceUpdate::Connection { user, id, state: PresenceState::Offline, .. } => {
                self.disconnect(
                    &user,
                    |connection| (connection.gateway, connection.id) == (gateway, id),
                    now.unix_ms,
                    now,
                );
            }
            PresenceUpdate::Connection { user, id, state, since } => {
                let evicted = self.change(&user, |entry| {
                    entry.connect(Connection { gateway, session, id, state, since })
                });
                if let Some(evicted) = evicted
                    && let Some(gateway) = self.gateways.get_mut(&evicted.gateway)
                {
                    gateway.evictions.push((user.clone(), evicted.id));
                }
                self.to_save.insert(user, now.unix_ms);
            }
            // An older one could undo a later visit, of which only the store knows.
            PresenceUpdate::Left { at, .. }
                if Duration::from_millis(now.unix_ms.saturating_sub(at)) > RESAVE => {}
            PresenceUpdate::Left { user, mut at } => {
                if let Some(entry) = self.users.get_mut(&user) {
                    at = entry.seen_at(at);
                    owe(&mut self.gateways, &user, entry, false);
                }
                let saved = self.to_save.entry(user).or_default();
                *saved = at.max(*saved);
            }
            PresenceUpdate::Watch { user, on } => {
                let is_unread = self.change(&user, |entry| {
                    let was_unwatched = entry.watching_gateways.is_empty();
                    entry.watching_gateways.retain(|watching| *watching != gateway);
                    entry.watching_gateways.extend(on.then_some(gateway));
                    was_unwatched && entry.privacy.is_none()
                });
                if on && is_unread {
                    self.to_load.insert(user.clone());
                }
                if on && let Some(gateway) = self.gateways.get_mut(&gateway) {
                    gateway.owed.insert(user, true);
                }
            }
        }
    }

    /// Changes a user, and tells the watching gateways if their state changed.
    fn change<T>(&mut self, user: &UserId, change: impl FnOnce(&mut User) -> T) -> T {
        let entry = self.users.entry(user.clone()).or_default();
        let before = entry.state();
        let outcome = change(entry);
        if entry.state() != before {
            owe(&mut self.gateways, user, entry, false);
            self.to_announce.iter_mut().for_each(|waiting| _ = waiting.insert(user.clone()));
        }
        if !entry.is_of_interest() {
            self.users.remove(user);
            self.to_load.remove(user);
        }
        outcome
    }

    fn disconnect(
        &mut self,
        user: &UserId,
        is_closed: impl Fn(&Connection) -> bool,
        seen_ms: u64,
        now: Now,
    ) {
        let until = now.instant + self.grace;
        let last_seen = self.change(user, |entry| {
            entry.disconnect(is_closed, until).then(|| entry.seen_at(seen_ms))
        });
        if let Some(last_seen) = last_seen {
            self.lingering.push_back((until, user.clone()));
            self.to_save.insert(user.clone(), last_seen);
        }
    }

    fn disconnect_all(&mut self, is_closed: impl Fn(&Connection) -> bool, seen_ms: u64, now: Now) {
        for user in self.users_where(|entry| entry.connections.iter().any(&is_closed)) {
            self.disconnect(&user, &is_closed, seen_ms, now);
        }
    }

    fn drop_watches(&mut self, gateway: u64) {
        for user in self.users_where(|entry| entry.watching_gateways.contains(&gateway)) {
            self.change(&user, |entry| {
                entry.watching_gateways.retain(|watching| *watching != gateway)
            });
        }
    }

    fn users_where(&self, matches: impl Fn(&User) -> bool) -> Vec<UserId> {
        self.users
            .iter()
            .filter(|(_, entry)| matches(entry))
            .map(|(user, _)| user.clone())
            .collect()
    }

    fn brief(&mut self, id: u64) -> Option<ReportReply> {
        let gateway = self.gateways.get_mut(&id)?;
        let (mut presences, mut bytes) = (Vec::new(), 0);
        for (user, with_privacy) in gateway.owed.extract_if(|_, _| true) {
            // A user whose privacy is being read is owed again when it has been.
            let Some((entry, privacy)) =
                self.users.get(&user).and_then(|entry| Some((entry, entry.privacy.as_ref()?)))
            else {
                continue;
            };
            bytes += user.len() + 16 + if with_privacy { privacy.bytes() } else { 0 };
            presences.push(UserPresence {
                user,
                state: entry.state(),
                last_seen: entry.last_seen.filter(|_| entry.state() == PresenceState::Offline),
                provisional: self.settles_at.is_some() && !entry.reported,
                privacy: with_privacy.then(|| privacy.clone()),
            });
            if bytes >= BRIEFING_BYTES {
                break;
            }
        }
        let more = !gateway.owed.is_empty();
        gateway.is_poked = more;
        let evictions = std::mem::take(&mut gateway.evictions);
        Some(ReportReply { owner: self.owner, presences, evictions, more })
    }

    pub fn tick(&mut self, now: Now) {
        let silent: Vec<_> = self
            .gateways
            .extract_if(|_, gateway| now.instant > gateway.heard.instant + SILENCE)
            .collect();
        for (id, gateway) in silent {
            self.drop_watches(id);
            self.disconnect_all(|connection| connection.gateway == id, gateway.heard.unix_ms, now);
        }
        while let Some((_, user)) = self.lingering.pop_front_if(|(until, _)| *until <= now.instant)
        {
            self.change(&user, |entry| entry.stop_lingering(now.instant));
        }
        if self.settles_at.take_if(|at| *at <= now.instant).is_some() {
            self.users.iter().for_each(|(user, entry)| owe(&mut self.gateways, user, entry, false));
        }
        if self.resaves_at <= now.instant {
            self.resaves_at = now.instant + RESAVE;
            let connected = self.users_where(|entry| !entry.connections.is_empty());
            self.to_save.extend(connected.into_iter().map(|user| (user, now.unix_ms)));
        }
    }

    /// A user's privacy, or with `None` anybody's, may have changed.
    pub fn forget_privacy(&mut self, user: Option<&UserId>) {
        for user in user.map_or_else(|| self.users_where(|_| true), |user| vec![user.clone()]) {
            if let Some(entry) = self.users.get_mut(&user)
                && (entry.privacy.take().is_some() || !entry.watching_gateways.is_empty())
            {
                self.to_load.insert(user);
            }
        }
    }

    /// The user has been erased.
    pub fn forget(&mut self, user: &UserId) {
        self.to_save.remove(user);
        self.users.get_mut(user).into_iter().for_each(|entry| entry.last_seen = None);
    }

    /// The gateways that have something to fetch and have not been told so.
    pub fn take_pokes(&mut self) -> Vec<u64> {
        let waiting = self
            .gateways
            .iter_mut()
            .filter(|(_, gateway)| !gateway.owed.is_empty() || !gateway.evictions.is_empty());
        waiting
            .filter_map(|(id, gateway)| {
                (!std::mem::replace(&mut gateway.is_poked, true)).then_some(*id)
            })
            .collect()
    }

    /// The next is taken only after this one is finished.
    pub fn next_work(&mut self) -> Option<Work> {
        if self.to_save.is_empty() && self.to_load.is_empty() {
            return None;
        }
        let saves = self.to_save.extract_if(|_, _| true).take(SAVES_AT_ONCE).collect();
        Some(Work { saves, loads: self.to_load.extract_if(|_| true).take(LOADS_AT_ONCE).collect() })
    }

    pub fn last_work(&mut self) -> Work {
        Work { saves: self.to_save.drain().collect(), loads: Vec::new() }
    }

    pub fn finish(&mut self, Done { work, profiles }: Done) {
        let Some(profiles) = profiles else { return self.to_load.extend(work.loads) };
        for (user, profile) in work.loads.into_iter().zip(profiles) {
            // If it is wanted again, it changed while it was being read.
            if !self.to_load.contains(&user)
                && let Some(entry) =
                    self.users.get_mut(&user).filter(|entry| !entry.watching_gateways.is_empty())
            {
                entry.privacy = Some(Arc::new(profile.privacy));
                entry.last_seen =
                    entry.last_seen.max(profile.last_seen).max(self.to_save.get(&user).copied());
                owe(&mut self.gateways, &user, entry, true);
            }
        }
    }
}

fn owe(gateways: &mut HashMap<u64, Gateway>, user: &UserId, entry: &User, with_privacy: bool) {
    for id in &entry.watching_gateways {
        if let Some(gateway) = gateways.get_mut(id) {
            *gateway.owed.entry(user.clone()).or_default() |= with_privacy;
        }
    }
}

#[cfg(test)]
mod tests;

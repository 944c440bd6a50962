//! The state of one shard of users. It does no I/O and takes the time as an argument.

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
    storage::{BatchResult, StoreBatch},
    user::{Connection, User},
};

/// If a gateway sends no report for this long, its connections count as closed.
const GATEWAY_TIMEOUT: Duration = HEARTBEAT.saturating_mul(6);
/// How often the last-seen times of connected users are stored. It bounds their error when a user's
/// gateway and the shard's owner die together.
const LAST_SEEN_INTERVAL: Duration = Duration::from_secs(60);
/// A reply to a report ends once it reaches about this size. The rest goes in the next.
const REPLY_BYTES: usize = 256 * 1024;
const BATCH_LOADS: usize = 512;
const BATCH_SAVES: usize = 4096;

#[derive(Clone, Copy)]
pub struct Now {
    pub instant: Instant,
    pub unix_ms: u64,
}

struct GatewayState {
    session: u64,
    next_report: u64,
    /// Whether this session has reported all the connections that the gateway has.
    is_complete: bool,
    last_report: Now,
    /// The users whose presence the gateway has yet to get. `true` adds their privacy settings.
    pending: HashMap<UserId, bool>,
    evictions: Vec<(UserId, u64)>,
    /// Whether the gateway already knows that it should report, to fetch what is waiting.
    is_asked_to_report: bool,
}

pub struct Shard {
    owner: u64,
    grace: Duration,
    users: HashMap<UserId, User>,
    gateways: HashMap<u64, GatewayState>,
    /// The end of a new owner's warm-up, during which a user who looks offline may be connected to
    /// a gateway that has not reported yet. `None` once it is over.
    warm_up_ends: Option<Instant>,
    next_last_seen_save: Instant,
    /// When each grace period ends, earliest first.
    grace_periods: VecDeque<(Instant, UserId)>,
    to_load: HashSet<UserId>,
    to_save: HashMap<UserId, u64>,
    /// The users whose state has yet to be announced. `None` if presence webhooks are off.
    to_announce: Option<HashSet<UserId>>,
}

impl Shard {
    pub fn new(owner: u64, grace: Duration, now: Now) -> Self {
        Self {
            owner,
            grace,
            users: HashMap::new(),
            gateways: HashMap::new(),
            warm_up_ends: Some(now.instant + grace.max(HEARTBEAT * 2)),
            next_last_seen_save: now.instant + LAST_SEEN_INTERVAL,
            grace_periods: VecDeque::new(),
            to_load: HashSet::new(),
            to_save: HashMap::new(),
            to_announce: None,
        }
    }

    pub fn with_announcements(self, is_wanted: bool) -> Self {
        Self { to_announce: is_wanted.then(HashSet::new), ..self }
    }

    /// Whether every gateway has had time to report to this owner.
    pub fn is_warmed_up(&self) -> bool {
        self.warm_up_ends.is_none()
    }

    pub fn queue_announcements(&mut self, users: impl IntoIterator<Item = UserId>) {
        if let Some(waiting) = &mut self.to_announce {
            waiting.extend(users);
        }
    }

    /// Takes users from the queue, each with their current state.
    pub fn take_announcements(&mut self, limit: usize) -> Vec<(UserId, PresenceState)> {
        let state = |user: &UserId| self.users.get(user).map(User::state).unwrap_or_default();
        let users = self.to_announce.iter_mut().flat_map(|waiting| waiting.extract_if(|_| true));
        users.take(limit).map(|user| (user.clone(), state(&user))).collect()
    }

    /// Applies a report. Returns `None` if it is out of sequence, and the gateway then starts a new
    /// session.
    pub fn report(&mut self, report: Report, now: Now) -> Option<ReportReply> {
        let Report { gateway: id, session, number, changes, complete } = report;
        if number == 0 && self.gateways.get(&id).is_none_or(|known| known.session < session) {
            self.drop_watches(id);
            let (pending, evictions) = Default::default();
            self.gateways.insert(
                id,
                GatewayState {
                    session,
                    next_report: 0,
                    is_complete: false,
                    last_report: now,
                    pending,
                    evictions,
                    is_asked_to_report: false,
                },
            );
        }
        let gateway = self
            .gateways
            .get_mut(&id)
            .filter(|known| (known.session, known.next_report) == (session, number))?;
        let has_completed = complete && !gateway.is_complete;
        (gateway.next_report, gateway.last_report, gateway.is_complete) =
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
        self.build_reply(id)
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
                let evicted = self.update_user(&user, |entry| {
                    entry.connect(Connection { gateway, session, id, state, since })
                });
                if let Some(evicted) = evicted
                    && let Some(gateway) = self.gateways.get_mut(&evicted.gateway)
                {
                    gateway.evictions.push((user.clone(), evicted.id));
                }
                self.to_save.insert(user, now.unix_ms);
            }
            // An old departure is ignored, since it could overwrite a later time in the store.
            PresenceUpdate::Left { at, .. }
                if Duration::from_millis(now.unix_ms.saturating_sub(at)) > LAST_SEEN_INTERVAL => {}
            PresenceUpdate::Left { user, mut at } => {
                if let Some(entry) = self.users.get_mut(&user) {
                    at = entry.seen_at(at);
                    queue_update(&mut self.gateways, &user, entry, false);
                }
                let saved = self.to_save.entry(user).or_default();
                *saved = at.max(*saved);
            }
            PresenceUpdate::Watch { user, on } => {
                let needs_load = self.update_user(&user, |entry| {
                    let was_unwatched = entry.watching_gateways.is_empty();
                    entry.watching_gateways.retain(|watching| *watching != gateway);
                    entry.watching_gateways.extend(on.then_some(gateway));
                    was_unwatched && entry.privacy.is_none()
                });
                if on && needs_load {
                    self.to_load.insert(user.clone());
                }
                if on && let Some(gateway) = self.gateways.get_mut(&gateway) {
                    gateway.pending.insert(user, true);
                }
            }
        }
    }

    /// Changes a user, and queues an update for the watching gateways if the state changed.
    fn update_user<T>(&mut self, user: &UserId, change: impl FnOnce(&mut User) -> T) -> T {
        let entry = self.users.entry(user.clone()).or_default();
        let before = entry.state();
        let outcome = change(entry);
        if entry.state() != before {
            queue_update(&mut self.gateways, user, entry, false);
            self.to_announce.iter_mut().for_each(|waiting| _ = waiting.insert(user.clone()));
        }
        if !entry.is_present_or_watched() {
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
        let last_seen = self.update_user(user, |entry| {
            entry.disconnect(is_closed, until).then(|| entry.seen_at(seen_ms))
        });
        if let Some(last_seen) = last_seen {
            self.grace_periods.push_back((until, user.clone()));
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
            self.update_user(&user, |entry| {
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

    fn build_reply(&mut self, id: u64) -> Option<ReportReply> {
        let gateway = self.gateways.get_mut(&id)?;
        let (mut presences, mut bytes) = (Vec::new(), 0);
        for (user, with_privacy) in gateway.pending.extract_if(|_, _| true) {
            // Skip a user whose privacy settings are loading. The load queues the user again.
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
                provisional: self.warm_up_ends.is_some() && !entry.reported,
                privacy: with_privacy.then(|| privacy.clone()),
            });
            if bytes >= REPLY_BYTES {
                break;
            }
        }
        let more = !gateway.pending.is_empty();
        gateway.is_asked_to_report = more;
        let evictions = std::mem::take(&mut gateway.evictions);
        Some(ReportReply { owner: self.owner, presences, evictions, more })
    }

    pub fn tick(&mut self, now: Now) {
        let silent: Vec<_> = self
            .gateways
            .extract_if(|_, gateway| now.instant > gateway.last_report.instant + GATEWAY_TIMEOUT)
            .collect();
        for (id, gateway) in silent {
            self.drop_watches(id);
            self.disconnect_all(
                |connection| connection.gateway == id,
                gateway.last_report.unix_ms,
                now,
            );
        }
        while let Some((_, user)) =
            self.grace_periods.pop_front_if(|(until, _)| *until <= now.instant)
        {
            self.update_user(&user, |entry| entry.end_grace_period(now.instant));
        }
        if self.warm_up_ends.take_if(|at| *at <= now.instant).is_some() {
            self.users
                .iter()
                .for_each(|(user, entry)| queue_update(&mut self.gateways, user, entry, false));
        }
        if self.next_last_seen_save <= now.instant {
            self.next_last_seen_save = now.instant + LAST_SEEN_INTERVAL;
            let connected = self.users_where(|entry| !entry.connections.is_empty());
            self.to_save.extend(connected.into_iter().map(|user| (user, now.unix_ms)));
        }
    }

    /// Reloads the privacy settings of one user, or with `None` of all users.
    pub fn reload_privacy(&mut self, user: Option<&UserId>) {
        for user in user.map_or_else(|| self.users_where(|_| true), |user| vec![user.clone()]) {
            if let Some(entry) = self.users.get_mut(&user)
                && (entry.privacy.take().is_some() || !entry.watching_gateways.is_empty())
            {
                self.to_load.insert(user);
            }
        }
    }

    /// Drops the last-seen time of a user who has been erased.
    pub fn forget_last_seen(&mut self, user: &UserId) {
        self.to_save.remove(user);
        self.users.get_mut(user).into_iter().for_each(|entry| entry.last_seen = None);
    }

    /// Returns the gateways that have updates waiting and have not been asked to report yet.
    pub fn take_report_requests(&mut self) -> Vec<u64> {
        let waiting = self
            .gateways
            .iter_mut()
            .filter(|(_, gateway)| !gateway.pending.is_empty() || !gateway.evictions.is_empty());
        waiting
            .filter_map(|(id, gateway)| {
                (!std::mem::replace(&mut gateway.is_asked_to_report, true)).then_some(*id)
            })
            .collect()
    }

    /// Takes the next reads and writes. Finish one batch before taking another.
    pub fn next_batch(&mut self) -> Option<StoreBatch> {
        if self.to_save.is_empty() && self.to_load.is_empty() {
            return None;
        }
        let saves = self.to_save.extract_if(|_, _| true).take(BATCH_SAVES).collect();
        Some(StoreBatch {
            saves,
            loads: self.to_load.extract_if(|_| true).take(BATCH_LOADS).collect(),
        })
    }

    /// Takes all the writes that are left, for when the shard is given up.
    pub fn final_batch(&mut self) -> StoreBatch {
        StoreBatch { saves: self.to_save.drain().collect(), loads: Vec::new() }
    }

    pub fn finish_batch(&mut self, BatchResult { batch, loaded }: BatchResult) {
        let Some(loaded) = loaded else { return self.to_load.extend(batch.loads) };
        for (user, stored) in batch.loads.into_iter().zip(loaded) {
            // A user who is queued again changed their settings during the read, so it is stale.
            if !self.to_load.contains(&user)
                && let Some(entry) =
                    self.users.get_mut(&user).filter(|entry| !entry.watching_gateways.is_empty())
            {
                entry.privacy = Some(Arc::new(stored.privacy));
                entry.last_seen =
                    entry.last_seen.max(stored.last_seen).max(self.to_save.get(&user).copied());
                queue_update(&mut self.gateways, &user, entry, true);
            }
        }
    }
}

/// Queues the user's presence for every gateway that watches the user.
fn queue_update(
    gateways: &mut HashMap<u64, GatewayState>,
    user: &UserId,
    entry: &User,
    with_privacy: bool,
) {
    for id in &entry.watching_gateways {
        if let Some(gateway) = gateways.get_mut(id) {
            *gateway.pending.entry(user.clone()).or_default() |= with_privacy;
        }
    }
}

#[cfg(test)]
mod tests;

//! One connection's presence and watches. Dropping it ends the watches and takes it offline.

use std::{collections::HashSet, sync::Arc};

use parking_lot::Mutex;
use tidings_protocol::{
    Error, ErrorCode, Presence, PresenceState, UserId, limits::WATCHES_PER_CONNECTION,
};
use tidings_queries::PresenceLookup;

use super::shards::{Presences, not_known};
use crate::hub::Outbox;

pub struct PresenceSession {
    presences: Arc<Presences>,
    outbox: Arc<Outbox>,
    watching: Mutex<Watching>,
}

/// A user is watched while they are in either set.
#[derive(Default)]
struct Watching {
    explicit: HashSet<UserId>,
    contacts: HashSet<UserId>,
}

impl PresenceSession {
    /// The user does not show as connected until [`PresenceSession::set`].
    pub fn new(presences: Arc<Presences>, outbox: Arc<Outbox>) -> Self {
        Self { presences, outbox, watching: Mutex::default() }
    }

    pub fn set(&self, state: PresenceState) {
        self.presences.set_state(&self.outbox, state);
    }

    pub async fn watch(&self, mut users: Vec<UserId>) -> Result<Vec<Presence>, Error> {
        let mut distinct = HashSet::new();
        users.retain(|user| distinct.insert(user.clone()));
        let added: Vec<_> = {
            let explicit = &mut self.watching.lock().explicit;
            distinct.retain(|user| !explicit.contains(user));
            if explicit.len() + distinct.len() > WATCHES_PER_CONNECTION {
                let message =
                    format!("a connection may watch at most {WATCHES_PER_CONNECTION} users");
                return Err(ErrorCode::LimitReached.because(message).at("users"));
            }
            explicit.extend(distinct.iter().cloned());
            distinct.into_iter().collect()
        };
        added.iter().for_each(|user| {
            self.presences.change(user, |table| table.watch(&self.outbox, user, true))
        });
        self.presences
            .lookup(Some(&self.outbox.user), &users)
            .await
            .inspect_err(|_| self.unwatch(&added))?;
        let answers = users
            .iter()
            .map(|user| self.presences.change(user, |table| table.answer(&self.outbox, user)));
        answers.collect::<Option<_>>().ok_or_else(not_known)
    }

    pub fn unwatch(&self, users: &[UserId]) {
        let mut watching = self.watching.lock();
        for user in users {
            if watching.explicit.remove(user) && !watching.contacts.contains(user) {
                self.stop_watching(user);
            }
        }
    }

    pub fn set_contact(&self, user: &UserId, on: bool) {
        let mut watching = self.watching.lock();
        if on && watching.contacts.insert(user.clone()) {
            self.presences.change(user, |table| table.watch(&self.outbox, user, false));
        } else if !on && watching.contacts.remove(user) && !watching.explicit.contains(user) {
            self.stop_watching(user);
        }
    }

    pub fn set_contacts(&self, contacts: Vec<UserId>) {
        let contacts: HashSet<_> = contacts.into_iter().collect();
        let gone: Vec<_> = self.watching.lock().contacts.difference(&contacts).cloned().collect();
        gone.iter().for_each(|user| self.set_contact(user, false));
        contacts.iter().for_each(|user| self.set_contact(user, true));
    }

    fn stop_watching(&self, user: &UserId) {
        self.presences.change(user, |table| table.unwatch(&self.outbox, user));
    }
}

impl Drop for PresenceSession {
    fn drop(&mut self) {
        let Watching { explicit, contacts } = std::mem::take(self.watching.get_mut());
        explicit.union(&contacts).for_each(|user| self.stop_watching(user));
        self.set(PresenceState::Offline);
    }
}

//! The members of a conversation that a lane has in memory.

use std::{ops::Deref, sync::Arc};

use tidings_protocol::{Role, UserId};
use tidings_schema::record::Membership;

/// A user whose membership is loaded, if they have one.
///
/// The members of a channel or a large group are loaded only on demand. [`Members`] is asked with this type and not with
/// a name, so that a member whom a rule forgot to load cannot pass for a non-member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadedUser(pub(super) UserId);

impl Deref for LoadedUser {
    type Target = UserId;

    fn deref(&self) -> &UserId {
        &self.0
    }
}

impl LoadedUser {
    pub fn name(&self) -> UserId {
        self.0.clone()
    }
}

pub(super) struct Entry {
    pub user: UserId,
    pub membership: Membership,
    pub is_changed: bool,
}

/// Members sorted by user. A vector beats a map, because most conversations have two.
#[derive(Default)]
pub struct Members {
    pub(super) entries: Vec<Entry>,
    /// The users who were removed since the last save, and not added again.
    pub(super) removed: Vec<UserId>,
    users: Option<Arc<[UserId]>>,
}

impl Members {
    fn find(&self, user: &UserId) -> Result<usize, usize> {
        self.entries.binary_search_by(|entry| entry.user.cmp(user))
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&UserId, &Membership)> {
        self.entries.iter().map(|entry| (&entry.user, &entry.membership))
    }

    pub fn users(&mut self) -> Arc<[UserId]> {
        self.users
            .get_or_insert_with(|| self.entries.iter().map(|entry| entry.user.clone()).collect())
            .clone()
    }

    /// Like [`Self::iter`], for a rule that goes on to change some of them.
    pub fn loaded(&self) -> impl Iterator<Item = (LoadedUser, &Membership)> {
        self.iter().map(|(user, membership)| (LoadedUser(user.clone()), membership))
    }

    pub fn get(&self, user: &LoadedUser) -> Option<&Membership> {
        self.get_by_name(user)
    }

    pub fn contains(&self, user: &LoadedUser) -> bool {
        self.find(user).is_ok()
    }

    pub fn change(&mut self, user: &LoadedUser, change: impl FnOnce(&mut Membership)) {
        self.change_by_name(user, change);
    }

    pub(super) fn get_by_name(&self, user: &UserId) -> Option<&Membership> {
        Some(&self.entries[self.find(user).ok()?].membership)
    }

    pub(super) fn change_by_name(&mut self, user: &UserId, change: impl FnOnce(&mut Membership)) {
        if let Ok(at) = self.find(user) {
            change(&mut self.entries[at].membership);
            self.entries[at].is_changed = true;
        }
    }

    /// Adds a member who was read from the store, unless they are loaded already.
    pub fn load(&mut self, user: UserId, membership: Membership) {
        if let Err(at) = self.find(&user) {
            self.entries.reserve_exact(usize::from(self.entries.len() < 2));
            self.entries.insert(at, Entry { user, membership, is_changed: false });
            self.users = None;
        }
    }

    pub fn add(&mut self, user: &UserId, membership: Membership) {
        self.removed.retain(|removed| removed != user);
        self.load(user.clone(), membership);
        self.change_by_name(user, |_| {});
    }

    pub(super) fn forget_all_but_admins(&mut self) {
        self.entries.retain(|entry| entry.membership.role > Role::Member);
        self.entries.shrink_to_fit();
        self.users = None;
    }

    pub fn remove(&mut self, user: &LoadedUser) -> Option<Membership> {
        let entry = self.entries.remove(self.find(user).ok()?);
        self.removed.push(entry.user);
        self.users = None;
        Some(entry.membership)
    }
}

//! What a lane knows of a conversation, and the rows that record a change to it.

use std::sync::Arc;

use tidings_protocol::{ConversationId, Error, EventId, Kind, Role, UserId};
use tidings_schema::{
    Recipients, StateUpdate,
    ids::kind_of,
    permission::{self, Facts, Operation},
    record::{ChannelHead, Head, Info, Membership},
    row::Row,
    tables,
};

use crate::actor::Actor;

pub struct Conversation {
    pub id: ConversationId,
    pub kind: Kind,
    /// `None` before the conversation is created and after it is deleted. A direct conversation is
    /// created by its first message.
    pub info: Option<Info>,
    /// The users of a direct conversation, even before its first message.
    pub pair: Option<[UserId; 2]>,
    /// The users of the pair who block the other.
    pub blockers: Vec<UserId>,
    /// Groups and direct conversations use only `head`. They store it in each member's row, so that
    /// listing a user's conversations takes one read.
    pub state: ChannelHead,
    /// For a channel this has only the owners, the admins and the followers that this batch names.
    pub members: Members,
    stored: ChannelHead,
}

impl Conversation {
    pub fn new(
        id: ConversationId,
        info: Option<Info>,
        state: ChannelHead,
        members: Members,
    ) -> Self {
        let pair = info.as_ref().and_then(|info| info.pair.clone());
        Self {
            id,
            kind: kind_of(id),
            info,
            pair,
            blockers: Vec::new(),
            state,
            members,
            stored: state,
        }
    }

    pub fn head(&self) -> Head {
        self.state.head
    }

    /// The head as of the last commit. Readers know of no higher floor, so only the rows below this
    /// one may be deleted.
    pub fn stored_head(&self) -> Head {
        self.stored.head
    }

    pub fn peer_of(&self, user: &UserId) -> Option<&UserId> {
        let [a, b] = self.pair.as_ref()?;
        [(a, b), (b, a)].into_iter().find_map(|(one, other)| (one == user).then_some(other))
    }

    pub fn is_blocked(&self, user: &UserId) -> bool {
        self.peer_of(user).is_some_and(|peer| self.blockers.contains(peer))
    }

    pub fn membership_of(&self, actor: &Actor) -> Option<&Membership> {
        self.members.get(actor.user.as_ref()?)
    }

    /// Checks the actor's permission, and returns their membership if they have one.
    pub fn check(&self, actor: &Actor, operation: Operation) -> Result<Option<&Membership>, Error> {
        let facts = Facts {
            caller: actor.caller(),
            kind: self.kind,
            membership: self.membership_of(actor),
            names_peer: false,
            is_blocked: actor.user.as_ref().is_some_and(|user| self.is_blocked(user)),
            is_frozen: self.state.head.frozen,
            is_managed: self.info.as_ref().is_some_and(|info| info.managed),
        };
        permission::check(operation, &facts).map(|()| facts.membership)
    }

    /// Who gets the event `id`: everybody, or with a `seq` those who may read that message.
    pub fn audience(&mut self, id: EventId, seq: Option<u64>) -> Recipients {
        if self.kind == Kind::Channel {
            self.state.last_event = id;
            return Recipients::Followers(self.id);
        }
        Recipients::Users(match seq {
            None => self.members.users(),
            Some(seq) => self
                .members
                .iter()
                .filter(|(_, member)| member.hidden_seq < seq)
                .map(|(user, _)| user.clone())
                .collect(),
        })
    }

    /// Whether a member of this role is in the `members` table, and so always loaded.
    pub fn has_member_row(&self, role: Role) -> bool {
        self.kind == Kind::Group || role > Role::Member
    }

    /// Adds one row for each record that has changed, however many events changed it.
    pub fn save(&mut self, rows: &mut Vec<Row>) -> Option<StateUpdate> {
        let before = std::mem::replace(&mut self.stored, self.state);
        let (has_moved, is_channel) = (before != self.state, self.kind == Kind::Channel);
        for entry in &mut self.members.entries {
            if std::mem::take(&mut entry.is_changed) || (has_moved && !is_channel) {
                entry.membership.head = if is_channel { Head::default() } else { self.state.head };
                rows.push(tables::membership(&entry.user, self.id).put(&entry.membership));
            }
        }
        for user in std::mem::take(&mut self.members.removed) {
            rows.push(tables::membership(&user, self.id).delete());
        }
        let needs_own_row =
            is_channel || self.members.len() == 0 || before.head.floor != self.head().floor;
        if has_moved && needs_own_row {
            rows.push(tables::channel_head(self.id).put(&self.state));
        }
        (has_moved && is_channel).then_some(StateUpdate::Channel(self.id, self.state))
    }

    pub fn forget_followers(&mut self) {
        if self.kind == Kind::Channel {
            self.members.entries.retain(|entry| entry.membership.role > Role::Member);
            self.members.entries.shrink_to_fit();
        }
    }
}

struct Entry {
    user: UserId,
    membership: Membership,
    is_changed: bool,
}

/// Members sorted by user. A vector beats a map, because most conversations have two.
#[derive(Default)]
pub struct Members {
    entries: Vec<Entry>,
    /// The users who were removed since the last save, and not added again.
    removed: Vec<UserId>,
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

    pub fn get(&self, user: &UserId) -> Option<&Membership> {
        Some(&self.entries[self.find(user).ok()?].membership)
    }

    pub fn contains(&self, user: &UserId) -> bool {
        self.find(user).is_ok()
    }

    pub fn change(&mut self, user: &UserId, change: impl FnOnce(&mut Membership)) {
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
        self.change(user, |_| {});
    }

    pub fn remove(&mut self, user: &UserId) -> Option<Membership> {
        let entry = self.entries.remove(self.find(user).ok()?);
        self.removed.push(entry.user);
        self.users = None;
        Some(entry.membership)
    }
}

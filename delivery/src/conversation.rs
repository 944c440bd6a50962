//! What a lane knows of a conversation, and the rows that record a change to it.

mod members;

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
pub use members::{LoadedUser, Members};
use tidings_protocol::{
    ConversationId, Error, EventId, Kind, PostRule, Role, UserId, limits::CROWD_MEMBERS,
};
use tidings_schema::{
    Recipients, StateUpdate,
    ids::kind_of,
    listing::Listing,
    permission::{self, Facts, Operation},
    record::{ChannelHead, Head, Info, Membership, Roster},
    room::Exposure,
    row::Row,
    tables,
};

use crate::actor::Actor;

/// The users of each channel or large group whose memberships must be read from the store.
pub type WantedFollowers = BTreeMap<ConversationId, BTreeSet<UserId>>;

/// In the order of first use, because the order of a commit's events must not depend on a hash.
pub type Conversations = IndexMap<ConversationId, Conversation, foldhash::fast::RandomState>;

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
    /// Small groups and direct conversations use only `head`. They store it in each member's row, so
    /// that listing a user's conversations takes one read.
    pub state: ChannelHead,
    /// For a channel or a large group this has only the owners, the admins and those whom this batch names.
    pub members: Members,
    /// Its `users` are filled in only while it is saved.
    pub roster: Roster,
    pub is_roster_changed: bool,
    /// Present if it was ever in the directory.
    pub listing: Option<Box<Listing>>,
    pub is_listing_changed: bool,
    /// The time of the commit that is being decided.
    pub now_ms: u64,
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
            roster: Roster::default(),
            is_roster_changed: false,
            listing: None,
            is_listing_changed: false,
            now_ms: 0,
            stored: state,
        }
    }

    pub fn head(&self) -> Head {
        self.state.head
    }

    /// Whether its events are stored once, in its log, and its members are loaded on demand.
    pub fn has_log(&self) -> bool {
        self.kind == Kind::Channel || self.state.is_large
    }

    /// Whether it had a log as of the last commit.
    pub fn stored_has_log(&self) -> bool {
        self.kind == Kind::Channel || self.stored.is_large
    }

    /// The number of members, loaded or not.
    pub fn size(&self) -> usize {
        if self.has_log() { self.state.followers as usize } else { self.members.len() }
    }

    /// Whether members learn of one another's joins and reactions, if it has `size` of them.
    pub fn names_members(&self, size: usize) -> bool {
        self.kind != Kind::Channel && size <= CROWD_MEMBERS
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
        self.members.get_by_name(actor.user.as_ref()?)
    }

    pub fn change_membership_of(&mut self, actor: &Actor, change: impl FnOnce(&mut Membership)) {
        if let Some(user) = &actor.user {
            self.members.change_by_name(user, change);
        }
    }

    /// The users of the pair who are not members: both before the first message, one after an erasure.
    pub fn absent_from_pair(&self) -> impl Iterator<Item = &UserId> {
        self.users_of_pair().filter(|user| self.members.get_by_name(user).is_none())
    }

    /// A conversation with oneself has one user.
    pub fn users_of_pair(&self) -> impl Iterator<Item = &UserId> {
        self.pair.iter().flat_map(|[a, b]| [Some(a), (a != b).then_some(b)]).flatten()
    }

    /// Adds the user to `wanted`, unless it is known without a read whether they are a member.
    pub fn want_member(&self, user: &UserId, wanted: &mut WantedFollowers) -> LoadedUser {
        if self.has_log() && self.members.get_by_name(user).is_none() {
            wanted.entry(self.id).or_default().insert(user.clone());
        }
        LoadedUser(user.clone())
    }

    /// What outsiders of the same tenant may know of it.
    pub fn exposure(&self) -> Exposure {
        self.info.as_ref().map(|info| info.exposure(self.kind)).unwrap_or_default()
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
            exposure: self.exposure(),
            now_ms: self.now_ms,
            only_admins_post: self
                .info
                .as_ref()
                .is_some_and(|info| info.room.post == PostRule::Admins),
        };
        permission::check(operation, &facts).map(|()| facts.membership)
    }

    /// Checks the actor's permission, and returns the `seq` up to which messages are hidden from them.
    pub fn check_reader(&self, actor: &Actor, operation: Operation) -> Result<u64, Error> {
        Ok(self.check(actor, operation)?.map_or(0, |member| member.hidden_seq))
    }

    /// Who gets the event `id`: everybody, or with a `seq` those who may read that message. The
    /// readers of a log skip the events of hidden messages by themselves.
    pub fn audience(&mut self, id: EventId, seq: Option<u64>) -> Recipients {
        if self.has_log() {
            self.state.last_event = id;
        }
        match seq {
            Some(seq) => self.readers(seq),
            None if self.has_log() => Recipients::Followers(self.id),
            None => Recipients::Users(self.members.users()),
        }
    }

    /// Who may read the message `seq`, for what is not stored in the log.
    pub fn readers(&mut self, seq: u64) -> Recipients {
        let may_read = |(_, member): &(_, &Membership)| member.hidden_seq < seq;
        if self.has_log() {
            Recipients::Followers(self.id)
        } else if self.members.iter().all(|one| may_read(&one)) {
            Recipients::Users(self.members.users())
        } else {
            Recipients::Users(
                self.members.iter().filter(may_read).map(|(user, _)| user.clone()).collect(),
            )
        }
    }

    /// The owners and admins, who are always loaded.
    pub fn admins(&self) -> impl Iterator<Item = &UserId> {
        self.members.iter().filter(|(_, member)| member.role > Role::Member).map(|(user, _)| user)
    }

    /// Whether a member of this role is named in the roster, and so always loaded.
    pub fn is_in_roster(&self, role: Role) -> bool {
        !self.has_log() || role > Role::Member
    }

    /// Adds one row for each record that has changed, however many events changed it.
    pub fn save(&mut self, rows: &mut Vec<Row>) -> Option<StateUpdate> {
        let before = std::mem::replace(&mut self.stored, self.state);
        let (has_moved, is_channel) = (before != self.state, self.kind == Kind::Channel);
        let has_log = self.has_log();
        for entry in &mut self.members.entries {
            if std::mem::take(&mut entry.is_changed) || (has_moved && !has_log) {
                entry.membership.head = if is_channel { Head::default() } else { self.state.head };
                rows.push(tables::membership(&entry.user, self.id).put(&entry.membership));
            }
        }
        for user in std::mem::take(&mut self.members.removed) {
            rows.push(tables::membership(&user, self.id).delete());
        }
        if std::mem::take(&mut self.is_roster_changed) {
            rows.push(self.roster_row());
        }
        let needs_own_row =
            has_log || self.members.len() == 0 || before.head.floor != self.head().floor;
        if has_moved && needs_own_row {
            rows.push(tables::channel_head(self.id).put(&self.state));
        }
        (has_moved && has_log).then_some(StateUpdate::Channel(self.id, self.state))
    }

    /// Like [`Self::save`], for the conversation's row in the directory.
    pub fn save_listing(&mut self, rows: &mut Vec<Row>) -> Option<StateUpdate> {
        let members = self.size() as u64;
        let has_resized = self
            .listing
            .as_mut()
            .is_some_and(|listing| std::mem::replace(&mut listing.members, members) != members);
        (std::mem::take(&mut self.is_listing_changed) || has_resized).then(|| {
            rows.push(tables::listing(self.id).put_or_delete(self.listing.as_deref()));
            StateUpdate::Listing(self.id, self.listing.clone())
        })
    }

    /// About the size of the roster's row.
    pub fn roster_bytes(&self) -> usize {
        let listed = self.members.iter().filter(|(_, member)| self.is_in_roster(member.role));
        let names: usize = listed.map(|(user, _)| user.len()).sum();
        let Roster { numbers, notified, walked_in, .. } = &self.roster;
        names + numbers.serialized_size() + notified.serialized_size() + walked_in.serialized_size()
    }

    fn roster_row(&mut self) -> Row {
        let listed = self.members.iter().filter(|(_, member)| self.is_in_roster(member.role));
        self.roster.users = listed.map(|(user, _)| user.clone()).collect();
        self.roster.numbers.optimize();
        self.roster.walked_in.optimize();
        let stored = Some(&self.roster).filter(|roster| !roster.is_empty());
        let row = tables::roster(self.id).put_or_delete(stored);
        self.roster.users = Vec::new();
        row
    }

    pub fn forget_followers(&mut self) {
        if self.has_log() {
            self.members.forget_all_but_admins();
        }
    }
}

//! Collects what the commands of a batch ask to read, and gives them a handle for each read.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use tidings_protocol::{ConversationId, Kind, UserId, limits::INBOX_MEMBERS};
use tidings_schema::row::Slot;

use crate::{
    actor::Actor,
    capacity::{CountedList, List, WantedCounts},
    conversation::{Conversation, Conversations, LoadedUser, WantedFollowers},
    records::{Read, WantedRecords},
};

/// Everything that a batch has asked for.
pub struct Wanted {
    pub records: WantedRecords,
    pub counts: WantedCounts,
    pub followers: WantedFollowers,
    /// How many of each large group's earliest members are wanted.
    pub earliest: BTreeMap<ConversationId, usize>,
}

pub struct Loader<'a> {
    pub lane: u16,
    conversations: &'a Conversations,
    wanted: Wanted,
    losing_members: Vec<ConversationId>,
    gaining_logs: Vec<ConversationId>,
    /// The users whom the batch may add to each small group.
    joining: BTreeMap<ConversationId, Vec<UserId>>,
}

impl<'a> Loader<'a> {
    pub fn new(lane: u16, conversations: &'a Conversations, records: WantedRecords) -> Self {
        let (counts, followers, earliest) = Default::default();
        let wanted = Wanted { records, counts, followers, earliest };
        Self {
            lane,
            conversations,
            wanted,
            losing_members: Vec::new(),
            gaining_logs: Vec::new(),
            joining: BTreeMap::new(),
        }
    }

    pub fn read<T>(&mut self, slot: Slot<T>) -> Read<T> {
        self.wanted.records.add(slot, true)
    }

    /// The value of the rule's `first_read`, as the last commit left it. If an earlier command of the
    /// batch changes it so that other reads are needed, the rule calls `Draft::postpone`.
    pub fn peek<T: DeserializeOwned>(&self, read: Read<T>) -> Option<T> {
        self.wanted.records.peek(read)
    }

    /// Saves the lookup of a row that cannot be in the store. The batch may still write it.
    pub fn known_absent<T>(&mut self, slot: Slot<T>) -> Read<T> {
        self.wanted.records.add(slot, false)
    }

    /// Has the user's list counted, so that the rule can take one place in it.
    pub fn count(&mut self, user: &UserId, list: List) -> CountedList {
        self.wanted.counts.add(user, list)
    }

    /// Loads the user's membership into the conversation, if they have one.
    pub fn member(&mut self, conversation: &Conversation, user: &UserId) -> LoadedUser {
        conversation.want_member(user, &mut self.wanted.followers)
    }

    pub fn members(&mut self, conversation: &Conversation, users: &[UserId]) -> Vec<LoadedUser> {
        users.iter().map(|user| self.member(conversation, user)).collect()
    }

    /// Loads `count` more of a large group's members, from the first in the order of succession.
    pub fn earliest_members(&mut self, group: &Conversation, count: usize) {
        if group.state.is_large {
            *self.wanted.earliest.entry(group.id).or_default() += count;
        }
    }

    /// Warns later commands of the batch that this group may have these members too.
    pub fn expect_members<'u>(
        &mut self,
        group: &Conversation,
        users: impl Iterator<Item = &'u UserId>,
    ) {
        if !group.has_log() {
            self.joining.entry(group.id).or_default().extend(users.cloned());
        }
    }

    pub fn expected_members(&self, group: &Conversation) -> &[UserId] {
        self.joining.get(&group.id).map_or(&[], Vec::as_slice)
    }

    /// Whether the conversation has a log, or may have one after the commands prepared so far.
    pub fn may_have_log(&self, conversation: &Conversation) -> bool {
        let most = conversation.size() + self.expected_members(conversation).len();
        conversation.has_log()
            || self.gaining_logs.contains(&conversation.id)
            || (conversation.kind == Kind::Group && most > INBOX_MEMBERS)
    }

    /// Warns that this group may get a log whatever its size, because outsiders are to read it.
    pub fn expect_log(&mut self, group: &Conversation) {
        if group.kind == Kind::Group {
            self.gaining_logs.push(group.id);
        }
    }

    /// The conversation that a command names. The actor's membership is always loaded with it.
    pub fn conversation(&mut self, id: ConversationId, actor: &Actor) -> Option<&'a Conversation> {
        let conversation = self.conversations.get(&id)?;
        if let Some(user) = &actor.user {
            self.member(conversation, user);
        }
        Some(conversation)
    }

    /// Warns later commands of the batch that this direct conversation may have to start again.
    pub fn expect_departures(&mut self, conversation: &Conversation) {
        self.losing_members.push(conversation.id);
    }

    pub fn expects_departures(&self, conversation: &Conversation) -> bool {
        self.losing_members.contains(&conversation.id)
    }

    pub fn finish(self) -> Wanted {
        self.wanted
    }
}

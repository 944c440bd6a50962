//! Collects what the commands of a batch ask to read, and gives them a handle for each read.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, Kind, UserId};
use tidings_schema::row::Slot;

use crate::{
    actor::Actor,
    capacity::{CountedList, List, WantedCounts},
    conversation::Conversation,
    records::{Read, WantedRecords},
};

/// Users whose memberships a rule looks at. A channel's followers are loaded only on demand, so the
/// names can be had only from [`Loader::members`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MemberNames(Arc<[UserId]>);

impl MemberNames {
    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }
}

impl From<Vec<UserId>> for MemberNames {
    fn from(users: Vec<UserId>) -> Self {
        Self(users.into())
    }
}

/// Everything that a batch has asked for.
pub struct Wanted {
    pub records: WantedRecords,
    pub counts: WantedCounts,
    pub followers: BTreeMap<ConversationId, BTreeSet<UserId>>,
}

pub struct Loader<'a> {
    pub lane: u16,
    conversations: &'a HashMap<ConversationId, Conversation>,
    wanted: Wanted,
    losing_members: Vec<ConversationId>,
}

impl<'a> Loader<'a> {
    /// `rows` is an estimate of the rows that the batch will read and write.
    pub fn new(
        lane: u16,
        conversations: &'a HashMap<ConversationId, Conversation>,
        rows: usize,
    ) -> Self {
        let (counts, followers) = Default::default();
        let wanted = Wanted { records: WantedRecords::with_capacity(rows), counts, followers };
        Self { lane, conversations, wanted, losing_members: Vec::new() }
    }

    pub fn read<T>(&mut self, slot: Slot<T>) -> Read<T> {
        self.wanted.records.add(slot, true)
    }

    /// Saves the lookup of a row that cannot be in the store. The batch may still write it.
    pub fn known_absent<T>(&mut self, slot: Slot<T>) -> Read<T> {
        self.wanted.records.add(slot, false)
    }

    /// Has the user's list counted, so that the rule can take one place in it.
    pub fn count(&mut self, user: &UserId, list: List) -> CountedList {
        self.wanted.counts.add(user, list)
    }

    /// Loads these users' memberships into the conversation, and returns their names.
    pub fn members(&mut self, conversation: &Conversation, names: &MemberNames) -> Arc<[UserId]> {
        self.followers(conversation, &names.0);
        names.0.clone()
    }

    /// The conversation that a command names. The actor's membership is always loaded with it.
    pub fn conversation(&mut self, id: ConversationId, actor: &Actor) -> Option<&'a Conversation> {
        let conversation = self.conversations.get(&id)?;
        self.followers(conversation, actor.user.as_slice());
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

    fn followers(&mut self, conversation: &Conversation, users: &[UserId]) {
        if conversation.kind == Kind::Channel {
            for user in users.iter().filter(|user| !conversation.members.contains(user)) {
                self.wanted.followers.entry(conversation.id).or_default().insert(user.clone());
            }
        }
    }
}

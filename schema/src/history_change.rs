//! Who joined, left or renamed, kept among a conversation's messages for as long as they are.

use serde::{Deserialize, Serialize};
use tidings_protocol::{self as wire, ConversationId, EventId, HistoryChangeKind, Role, UserId};

use crate::{ids::IdParts, row::Row, tables};

/// Where a change stands in its conversation's history.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangeLocation {
    pub conversation: ConversationId,
    pub last_seq: u64,
    pub id: EventId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HistoryChange {
    pub id: EventId,
    pub last_seq: u64,
    pub kind: HistoryChangeKind,
    pub users: Vec<UserId>,
    pub role: Option<Role>,
    pub title: Option<String>,
    pub by: Option<UserId>,
}

impl HistoryChange {
    pub fn location(&self, conversation: ConversationId) -> ChangeLocation {
        ChangeLocation { conversation, last_seq: self.last_seq, id: self.id }
    }

    /// The rows by which an erasure finds this change: one for each user whom it names.
    pub fn index_rows(&self, conversation: ConversationId) -> impl Iterator<Item = Row> {
        let (bucket, location) = (tables::time_bucket(self.id), self.location(conversation));
        let users = self.users.iter().chain(&self.by);
        users.map(move |user| tables::named_in(user, bucket).at(self.id).put(&location))
    }

    /// The change without this user's name, or `None` if it was about nobody else.
    pub fn without(mut self, user: &UserId) -> Option<Self> {
        self.users.retain(|other| other != user);
        self.by.take_if(|by| by == user);
        (self.kind == HistoryChangeKind::Renamed || !self.users.is_empty()).then_some(self)
    }

    pub fn into_wire(self) -> wire::HistoryChange {
        let Self { id, last_seq, kind: change, users, role, title, by } = self;
        wire::HistoryChange { id, change, users, role, title, by, last_seq, at: id.unix_ms() }
    }
}

//! The values in the tables. They are stored by position, so any change here is a new format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    self as wire, Action, ConversationId, EventId, Json, Name, Quota, UserId, Visibility,
};

use crate::{Cursor, IdParts};

/// What seldom changes about a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Info {
    /// The two users of a direct conversation, who may be the same.
    pub pair: Option<[UserId; 2]>,
}

/// Where a conversation's history ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Head {
    pub seq: u64,
    pub id: EventId,
}

/// A user's row for one conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    pub peer: Option<UserId>,
    pub head: Head,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub id: EventId,
    pub from: UserId,
    pub to: Option<UserId>,
    pub key: Option<Name>,
    pub body: Option<Json>,
    pub reply_to_seq: Option<u64>,
}

impl Message {
    pub fn to_wire(&self, conversation: ConversationId, seq: u64) -> wire::event::Message {
        let Self { id, from, to, key, body, reply_to_seq } = self.clone();
        wire::event::Message {
            id,
            conversation,
            seq,
            from,
            to,
            key,
            body,
            reply_to_seq,
            at: id.unix_ms(),
        }
    }
}

/// What a key was first used for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SentKey {
    pub id: EventId,
    pub seq: u64,
    pub fingerprint: [u8; 8],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub presence: Visibility,
    pub hides_reading: bool,
}

impl Settings {
    pub fn to_wire(self) -> wire::Settings {
        wire::Settings { presence: self.presence, read_receipts: !self.hides_reading }
    }
}

/// A user's own quotas.
pub type Overrides = BTreeMap<Action, Quota>;

/// A device's last acknowledgement.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedCursor {
    pub device: Option<Name>,
    pub cursor: Cursor,
}

//! The values in the tables. Fields are stored by position: `format.rs` says how to add one.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    self as wire, ConversationId, EventId, History, Json, Name, Role, UserId, Visibility,
    answer::Marked,
};

use crate::{
    Cursor, Timestamp,
    format::Since,
    reactions::{Reactions, Reactors},
};

/// What seldom changes about a conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Info {
    /// The two users of a direct conversation, who may be the same. Once one is erased, it has the
    /// other twice.
    pub pair: Option<[UserId; 2]>,
    pub title: Option<String>,
    pub data: Option<Json>,
    pub history: History,
    /// A hash of the request that created it, to tell a retry from another use of the same key.
    pub fingerprint: u64,
    pub external_id: Option<Name>,
    /// Only the backend changes its members, title and data.
    pub managed: bool,
    /// A channel's key in the directory.
    pub listed: EventId,
}

/// The head of a conversation: where its history begins and ends, and whether it may grow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// The `seq` and the id of the last message.
    pub seq: u64,
    pub id: EventId,
    /// The highest `seq` that is deleted. Counting unread messages above it needs no reading.
    pub last_deleted: u64,
    /// When someone last left the group.
    pub last_departure: EventId,
    /// Messages up to here are gone: too old, or deleted with the conversation.
    pub floor: u64,
    /// The rows of the messages up to here are deleted. It trails the floor.
    pub purged: u64,
    pub frozen: bool,
    /// The head outlives its conversation, so that no `seq` is used twice if it begins again.
    pub deleted: bool,
    /// The `seq` at which it was last deleted. Keys that were used up to there are free again.
    pub deleted_seq: u64,
    /// The `own_time` of the message that `id` names.
    #[serde(with = "Since::<2>")]
    pub own_time: Option<u64>,
}

impl Head {
    /// The time of the last message, or else of the conversation's creation.
    pub fn timestamp(&self) -> Timestamp {
        Timestamp::new(self.id, self.own_time)
    }

    /// Counts the messages after `read_seq`, deleted ones included. Sending and joining both raise
    /// `read_seq`, so a user's own messages and those from before they joined are never counted.
    pub fn count_after(&self, read_seq: u64) -> u64 {
        self.seq.saturating_sub(read_seq.max(self.floor))
    }
}

/// A channel's head has a row of its own, since a post must not touch its followers' rows. Another
/// conversation writes that row only when its floor moves or it has no members to keep its head.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChannelHead {
    pub head: Head,
    /// The last event in the channel's log.
    pub last_event: EventId,
    pub followers: u64,
    /// Follows are numbered from zero, so that followers can be read oldest first.
    pub follows_ever: u64,
}

/// A user's row for a conversation that they are in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    /// The other user of a direct conversation, unless they have been erased.
    pub peer: Option<UserId>,
    pub role: Role,
    pub joined: EventId,
    pub follow_number: u64,
    /// Messages up to here were sent before joining, and may not be read.
    pub hidden_seq: u64,
    pub delivered_seq: u64,
    pub read_seq: u64,
    pub muted: bool,
    /// Whether the history may hold a message or reaction of theirs from this membership.
    pub has_written: bool,
    pub used_keys: UsedKeys,
    /// A copy of the conversation's head. It is empty for a channel.
    pub head: Head,
    /// The marks that the peer still sees, if this user's marks have moved while the peer blocked them.
    #[serde(with = "Since::<2>")]
    pub shown_marks: Option<Marked>,
}

impl Membership {
    pub fn marks(&self) -> Marked {
        Marked { delivered_seq: self.delivered_seq, read_seq: self.read_seq }
    }

    pub fn marks_for_others(&self) -> Marked {
        self.shown_marks.unwrap_or(self.marks())
    }
}

/// What is known of the keys that a member has sent with. A key above them all needs no lookup.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum UsedKeys {
    /// The user may have sent with any key during an earlier membership.
    #[default]
    Unknown,
    None,
    UpTo(Name),
}

impl UsedKeys {
    pub fn on_joining(head: Head) -> Self {
        if head.seq == head.deleted_seq { Self::None } else { Self::Unknown }
    }

    /// Whether the key is certainly unused. Longer keys sort higher, so that "10" follows "9".
    pub fn exclude(&self, key: &Name) -> bool {
        match self {
            Self::Unknown => false,
            Self::None => true,
            Self::UpTo(highest) => (key.len(), key) > (highest.len(), highest),
        }
    }

    pub fn add(&mut self, key: &Name) {
        if self.exclude(key) {
            *self = Self::UpTo(key.clone());
        }
    }
}

/// A membership that has ended. It is kept as long as the inbox, so that catch-up knows which
/// events the user may still see.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Departure {
    pub conversation: ConversationId,
    pub joined: EventId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Author {
    User(UserId),
    System,
    Erased,
}

impl Author {
    pub fn user(&self) -> Option<&UserId> {
        if let Self::User(user) = self { Some(user) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub id: EventId,
    pub from: Author,
    pub to: Option<UserId>,
    pub key: Option<Name>,
    /// `None` once it is deleted.
    pub body: Option<Json>,
    pub reply_to_seq: Option<u64>,
    pub rev: u64,
    /// The event that made this revision. Zero for the first.
    pub revised: EventId,
    pub edited_at: Option<u64>,
    #[serde(deserialize_with = "crate::reactions::merged")]
    pub reactions: Reactions,
    /// When it was sent, in Unix milliseconds, if that was before its id was made.
    #[serde(with = "Since::<2>")]
    pub own_time: Option<u64>,
}

impl Message {
    /// A tombstone with no sender. It also stands in for a message that is below the floor.
    pub fn blank(id: EventId) -> Self {
        let (to, key, body, reply_to_seq, rev, revised, edited_at, reactions) = Default::default();
        Self {
            id,
            from: Author::Erased,
            to,
            key,
            body,
            reply_to_seq,
            rev,
            revised,
            edited_at,
            reactions,
            own_time: None,
        }
    }

    pub fn timestamp(&self) -> Timestamp {
        Timestamp::new(self.id, self.own_time)
    }

    pub fn is_deleted(&self) -> bool {
        self.body.is_none()
    }

    /// The set is empty in a channel, where each user's reactions have a row of their own.
    pub fn reactions_by(&self, user: &UserId) -> BTreeSet<Name> {
        let own = self.reactions.iter().filter(|(_, reactors)| reactors.users.contains(user));
        own.map(|(name, _)| name.clone()).collect()
    }

    pub fn to_wire(&self, conversation: ConversationId, seq: u64) -> wire::event::Message {
        let Self { id, from, to, key, body, reply_to_seq, rev, edited_at, reactions, .. } =
            self.clone();
        let reactions = (reactions.into_iter())
            .map(|(reaction, Reactors { count, users })| wire::event::Reaction {
                reaction,
                count,
                users: users.into_iter().collect(),
            })
            .collect();
        let (at, deleted) = (self.timestamp().unix_ms, self.is_deleted());
        wire::event::Message {
            id,
            conversation,
            seq,
            system: from == Author::System,
            from: from.user().cloned(),
            to,
            key,
            body,
            reply_to_seq,
            at,
            rev,
            edited_at,
            deleted,
            reactions,
        }
    }
}

/// The deleted messages of one bucket of the history, by their place in it.
pub type Deletions = BTreeSet<u16>;

/// The message that an idempotency key was first used for.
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

/// Work that takes more than one commit. It is stored in the commit that causes it, and retried
/// until it is finished.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum BackgroundJob {
    Purge(ConversationId),
    Erase(UserId),
    /// Deletes a deleted post's reactions that are listed on the full pages of its index.
    PurgeReactions {
        channel: ConversationId,
        seq: u64,
        full_pages: u64,
    },
}

/// A device's last acknowledgement.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedCursor {
    pub device: Option<Name>,
    pub cursor: Cursor,
}

//! Where a conversation's history begins and ends.

use serde::{Deserialize, Serialize};
use tidings_protocol::EventId;

use crate::{format::Since, timeline::Timestamp};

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
    /// The highest `seq` that is a reply. Counting unread messages above it needs no reading.
    #[serde(with = "Since::<2>")]
    pub last_reply: u64,
    /// How many messages at the end of the history are replies.
    #[serde(with = "Since::<2>")]
    pub trailing_replies: u64,
    /// The highest `seq` that has ever mentioned everybody.
    #[serde(with = "Since::<2>")]
    pub last_mention_of_all: u64,
    /// Whether any message has had rows of a thread, mention, pin, stream or attachment. A purge then looks for them.
    #[serde(with = "Since::<2>")]
    pub has_side_rows: bool,
}

impl Head {
    /// The time of the last message, or else of the conversation's creation.
    pub fn timestamp(&self) -> Timestamp {
        Timestamp::new(self.id, self.own_time)
    }

    /// `None` if there has been no message since the conversation was created.
    pub fn last_message_time(&self) -> Option<u64> {
        (self.seq > self.deleted_seq).then(|| self.timestamp().unix_ms)
    }

    /// The last message that is no reply.
    pub fn last_top_level(&self) -> u64 {
        self.seq.saturating_sub(self.trailing_replies)
    }

    /// Counts the messages after `read_seq`, deleted ones included.
    pub fn count_after(&self, read_seq: u64) -> u64 {
        self.seq.saturating_sub(read_seq.max(self.floor))
    }
}

/// The head of a channel or a large group has a row of its own, since a message must not touch the
/// members' rows. Another conversation writes that row only when its floor moves or it has no
/// members to keep its head.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChannelHead {
    pub head: Head,
    /// The last event in the conversation's log.
    pub last_event: EventId,
    /// A channel's followers, or a large group's members.
    pub followers: u64,
    /// Follows are numbered from zero, so that followers can be read oldest first.
    pub follows_ever: u64,
    /// Whether this is a large group. It stays one even if it shrinks, or is deleted and created again.
    #[serde(with = "Since::<2>")]
    pub is_large: bool,
}

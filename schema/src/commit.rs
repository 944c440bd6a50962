//! A commit, which is what a lane decides in one step, and the checkpoint that it leaves.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, EventId, UserId};

use crate::{
    Event, Retention,
    access::Access,
    before_change_log::{self, QueueEnds},
    changes::LogEnd,
    format::Since,
    listing::Listing,
    quotas::{QuotaPlan, QuotaScope},
    record::{ChannelHead, Message},
    row::Row,
};

/// Applying a commit never reads, so a replay or a deposed owner's late write changes nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    /// The rows' write timestamp: microseconds, strictly rising in a lane.
    pub stamp: u64,
    /// At most one row for each key.
    pub rows: Vec<Row>,
    pub events: Arc<CommitEvents>,
}

/// The part of a commit that is broadcast to the other services.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CommitEvents {
    pub last_id: EventId,
    pub retention: Retention,
    /// Only the first release set these.
    pub queue_ends: QueueEnds,
    /// Read it with [`log_end`](Self::log_end).
    #[serde(with = "Since::<2>")]
    pub log: LogEnd,
    /// In id order.
    pub deliveries: Vec<Delivery>,
    pub updates: Vec<StateUpdate>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub id: EventId,
    pub recipients: Recipients,
    pub event: Event,
    /// The message that the event points at, deletes, or revises in a channel. With it, live
    /// delivery needs no read.
    pub message: Option<Message>,
    /// What the event changes about the logs that the users among its recipients read.
    #[serde(with = "Since::<2>")]
    pub span: Option<SpanChange>,
}

/// A change to the span in which a user reads the log of a channel or a large group. A span holds
/// neither the event that begins it nor the one that ends it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum SpanChange {
    Begin {
        hidden_seq: u64,
    },
    /// The user has cleared the history, so one span ends and the next begins.
    Restart {
        hidden_seq: u64,
    },
    End,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Recipients {
    Users(Arc<[UserId]>),
    /// Whoever reads the log of the channel or large group at the event's id.
    Followers(ConversationId),
    /// The users who join or leave a large group with this event, and whoever reads its log.
    Both(Arc<[UserId]>, ConversationId),
}

impl Recipients {
    /// Those who get the event in their inboxes.
    pub fn users(&self) -> Option<&Arc<[UserId]>> {
        match self {
            Self::Users(users) | Self::Both(users, _) => Some(users),
            Self::Followers(_) => None,
        }
    }

    /// The conversation whose log has the event for its readers.
    pub fn log(&self) -> Option<ConversationId> {
        match *self {
            Self::Followers(conversation) | Self::Both(_, conversation) => Some(conversation),
            Self::Users(_) => None,
        }
    }
}

/// Stored state that another service keeps a copy of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum StateUpdate {
    /// Who may see this user's presence.
    Privacy(UserId),
    QuotaPlan(QuotaScope, QuotaPlan),
    Channel(ConversationId, ChannelHead),
    Access(UserId, Access),
    /// The last step of an erasure.
    Forgotten(UserId),
    /// A background job was stored.
    BackgroundJob,
    /// A user's profile changed, and has this name now.
    Profile(UserId, Option<String>),
    /// `None` once the conversation is deleted.
    Listing(ConversationId, Option<Box<Listing>>),
    /// After this event, only its members may read the group.
    Closed(ConversationId, EventId),
    /// The message with this `seq` is no longer open.
    StreamEnded(ConversationId, u64),
    /// These users may no longer read the conversation from outside.
    Banned(ConversationId, Vec<UserId>),
    /// The channel has new posts that no event tells of.
    Imported(ConversationId),
}

/// How far a lane's commits have reached the tables.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The last commit's place in the lane's journal.
    pub sequence: u64,
    pub stamp: u64,
    pub last_id: EventId,
    pub retention: Retention,
    /// Only the first release set these.
    pub queue_ends: QueueEnds,
    /// Read it with [`log_end`](Self::log_end).
    #[serde(with = "Since::<2>")]
    pub log: LogEnd,
}

/// Part of a staged commit: the copy that the database gets before any of the commit's rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StagedPart {
    /// The stamp of the checkpoint that the commit follows.
    pub base: u64,
    /// How many parts the commit has.
    pub count: u8,
    pub bytes: Bytes,
}

impl Commit {
    pub fn checkpoint(&self, sequence: u64) -> Checkpoint {
        Checkpoint {
            sequence,
            stamp: self.stamp,
            last_id: self.events.last_id,
            retention: self.events.retention.clone(),
            queue_ends: self.events.queue_ends,
            log: self.events.log.clone(),
        }
    }
}

impl CommitEvents {
    /// Where the lane's change log ends with this commit.
    pub fn log_end(&self) -> LogEnd {
        before_change_log::log_end(&self.log, self.queue_ends)
    }
}

impl Checkpoint {
    /// Where the lane's change log ends.
    pub fn log_end(&self) -> LogEnd {
        before_change_log::log_end(&self.log, self.queue_ends)
    }

    /// The lane's place with no events, which an idle lane repeats to its followers.
    pub fn to_events(&self) -> CommitEvents {
        let Self { last_id, retention, queue_ends, log, .. } = self.clone();
        CommitEvents { last_id, retention, queue_ends, log, ..CommitEvents::default() }
    }
}

//! What a lane decides in one step.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, EventId, UserId};

use crate::{
    Event, Retention,
    access::Access,
    notice::Tails,
    quotas::{QuotaPlan, QuotaScope},
    record::{ChannelHead, Message},
    row::Row,
};

/// Applying a commit never reads, so a replay or a deposed owner's late write changes nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    /// The rows' write timestamp: microseconds, strictly rising in a lane.
    pub stamp: u64,
    /// At most one for each key.
    pub rows: Vec<Row>,
    pub events: Arc<CommitEvents>,
}

/// What the rest of the system hears of a commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CommitEvents {
    pub last_id: EventId,
    pub retention: Retention,
    pub notices: Tails,
    /// In id order.
    pub deliveries: Vec<Delivery>,
    pub updates: Vec<StateUpdate>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub id: EventId,
    pub recipients: Recipients,
    pub event: Event,
    /// What the event points at, deletes or in a channel revises, so that live delivery reads nothing.
    pub message: Option<Message>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Recipients {
    Users(Arc<[UserId]>),
    /// Whoever follows the channel at the event's id.
    Followers(ConversationId),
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
    /// A chore was stored.
    BackgroundJob,
}

/// How far a lane's commits have reached the tables.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The last commit's place in the lane's journal.
    pub sequence: u64,
    pub stamp: u64,
    pub last_id: EventId,
    pub retention: Retention,
    pub notices: Tails,
}

/// A piece of the copy that the database gets of a commit before any of the commit's rows.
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
            notices: self.events.notices,
        }
    }
}

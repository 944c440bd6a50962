//! The webhooks' queues. A lane adds to them in the commit that is their cause, so none is lost.

use std::{collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, EventId, PresenceState, UserId};

use crate::{Event, format::Since};

/// Failed notices in one stored row of [`Parked`].
pub const PARKED_PER_ROW: usize = 256;

/// Each lane has both. Their notices are numbered from one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// Sent at once.
    Events,
    /// Looked at when their recipients' time is up.
    Checks,
}

impl Queue {
    pub const ALL: [Self; 2] = [Self::Events, Self::Checks];
}

/// The last number in each of a lane's queues.
pub type Tails = [u64; 2];

/// No notice holds a body, so a deleted one is not sent later.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub id: EventId,
    pub subject: Subject,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Subject {
    Event(Event),
    Presence {
        user: UserId,
        state: PresenceState,
        at: u64,
    },
    /// A message that this user may not have acknowledged.
    Owed {
        conversation: ConversationId,
        seq: u64,
        user: UserId,
    },
    /// The same for every member but its sender.
    OwedToAll {
        conversation: ConversationId,
        seq: u64,
        sender: Option<UserId>,
    },
}

/// How far a queue has been sent. Any earlier value is still right, and only repeats some calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Notices up to this number are sent, dropped, or in one of the next three fields.
    pub taken: u64,
    pub unsent: Vec<Notice>,
    /// Like `unsent`, but they have been tried.
    #[serde(with = "Since::<2>")]
    pub failed: Vec<Notice>,
    #[serde(with = "Since::<2>")]
    pub parked: Parked,
    pub dropped: u64,
    pub failure: Option<String>,
}

/// The rows of failed notices that a sender has no room for. They are numbered from one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Parked {
    /// Rows up to this number were taken back or dropped.
    pub taken: u64,
    pub tail: u64,
}

impl Parked {
    pub fn notices(self) -> u64 {
        self.tail.saturating_sub(self.taken) * PARKED_PER_ROW as u64
    }
}

/// What the backend wants to hear of.
#[derive(Clone, Debug, Default)]
pub struct Interests {
    pub types: BTreeSet<&'static str>,
    /// How long a notice is kept.
    pub keep: Duration,
}

impl Interests {
    pub fn has(&self, r#type: &str) -> bool {
        self.types.contains(r#type)
    }
}

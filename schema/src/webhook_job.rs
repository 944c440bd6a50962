//! Webhooks that have been read from the change log, and that the endpoint has not taken yet.

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, EventId, Name, PresenceState, UserId};

use crate::Event;

/// Failed jobs in one stored row of the [`Overflow`].
pub const JOBS_PER_OVERFLOW_ROW: usize = 256;

/// The two consumers of the change log that send webhooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WebhookConsumer {
    /// Sends each change at once.
    Events,
    /// Checks each message once its recipients have had time to acknowledge it.
    Undelivered,
}

impl WebhookConsumer {
    pub const ALL: [Self; 2] = [Self::Events, Self::Undelivered];

    pub fn name(self) -> Name {
        let name = match self {
            Self::Events => "webhooks",
            Self::Undelivered => "undelivered",
        };
        name.parse().expect("it is a name")
    }
}

/// One webhook to send. It holds no body, so a message that is deleted meanwhile is not sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WebhookJob {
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
    /// A message that this user had not acknowledged when it was checked.
    Undelivered {
        conversation: ConversationId,
        seq: u64,
        user: UserId,
    },
    /// The report that has the job's id.
    Report,
    Stopped {
        conversation: ConversationId,
        seq: u64,
    },
}

/// The state that a [`WebhookConsumer`] stores with its position.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SenderState {
    pub untried: Vec<WebhookJob>,
    pub failed: Vec<WebhookJob>,
    pub overflow: Overflow,
    /// How many jobs were ever given up.
    pub dropped: u64,
    /// Why calls are failing, if they are.
    pub failure: Option<String>,
}

/// The rows of failed jobs that do not fit in a sender's memory. They are numbered from one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overflow {
    /// The rows up to this number were read back or dropped.
    pub taken: u64,
    pub last: u64,
}

impl Overflow {
    pub fn jobs(self) -> u64 {
        self.last.saturating_sub(self.taken) * JOBS_PER_OVERFLOW_ROW as u64
    }
}

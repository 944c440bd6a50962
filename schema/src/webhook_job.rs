//! Webhooks that have been read from the change log, and that the endpoint has not taken yet.

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, EventId, Name, PresenceState, UserId, webhook};

use crate::Event;

/// Failed jobs in one stored row of the [`Overflow`].
pub const JOBS_PER_OVERFLOW_ROW: usize = 256;

/// The consumer of the change log that sends each change at once.
pub fn events_consumer() -> Name {
    "webhooks".parse().expect("it is a name")
}

/// The consumers that check each message once its recipients have had time for it. They store a
/// [`NotifierState`](crate::notification_queue::NotifierState).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reminder {
    Undelivered,
    Unread,
}

impl Reminder {
    pub const ALL: [Self; 2] = [Self::Undelivered, Self::Unread];

    pub fn consumer(self) -> Name {
        let name = match self {
            Self::Undelivered => "undelivered",
            Self::Unread => "unread",
        };
        name.parse().expect("it is a name")
    }

    pub fn r#type(self) -> &'static str {
        match self {
            Self::Undelivered => webhook::UNDELIVERED,
            Self::Unread => webhook::UNREAD,
        }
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
    /// Only the first release stored these. Each becomes a job of [`Reminder::Undelivered`].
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
    /// The deletion of a group that had an external id.
    GroupDeleted {
        conversation: ConversationId,
        external_id: Name,
    },
}

/// The state that the [`events_consumer`] stores with its position.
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

//! What the consumers that notify users have read from the change log, and have yet to send.
//!
//! Nothing here holds a body, so a message that is deleted meanwhile is never sent.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, EventId, Name, UserId};

use crate::push::DeviceId;

/// The name of the only service that webhooks have.
pub const WEBHOOK_SERVICE: &str = "webhook";
/// The jobs in one stored page of a [`Queue`].
pub const JOBS_PER_PAGE: usize = 256;

pub fn push_consumer() -> Name {
    "push".parse().expect("it is a name")
}

/// Some messages of one conversation. With `first_seq` above `last_seq` there are none.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Burst {
    pub conversation: ConversationId,
    pub first_seq: u64,
    pub last_seq: u64,
    /// The first and the last of their changes. A streamed message's change comes at its end.
    pub first_id: EventId,
    pub last_id: EventId,
}

impl Burst {
    pub fn of_one(conversation: ConversationId, seq: u64, id: EventId) -> Self {
        Self { conversation, first_seq: seq, last_seq: seq, first_id: id, last_id: id }
    }

    /// For a change that brings no message, but may end a notification.
    pub fn empty(conversation: ConversationId, id: EventId) -> Self {
        Self { conversation, first_seq: 1, last_seq: 0, first_id: id, last_id: id }
    }

    pub fn is_empty(&self) -> bool {
        self.first_seq > self.last_seq
    }

    pub fn extend(&mut self, later: Self) {
        self.first_seq = self.first_seq.min(later.first_seq);
        self.last_seq = self.last_seq.max(later.last_seq);
        self.last_id = later.last_id;
    }
}

/// From the first to be sent to the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Priority {
    /// A direct message, or a mention by name.
    Personal,
    SmallGroup,
    Bulk,
    Retry,
}

/// One notification that may be owed. Whether it is, is decided anew at each attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub burst: Burst,
    pub user: UserId,
    /// A webhook has none.
    pub device: Option<DeviceId>,
    pub due_ms: u64,
    pub failures: u8,
}

/// Jobs that have the same priority and wait equally long, and so fall due in their order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queue {
    /// It is random, so that no two queues ever share a page.
    pub id: u64,
    pub priority: Priority,
    pub delay_ms: u64,
    /// How many jobs have been taken from its front.
    pub taken: u64,
    /// How many full pages it has ever had.
    pub pages: u64,
    /// The jobs after those pages.
    pub tail: VecDeque<Job>,
}

impl Queue {
    pub fn in_pages(&self) -> u64 {
        (self.pages * JOBS_PER_PAGE as u64).saturating_sub(self.taken)
    }

    pub fn jobs(&self) -> u64 {
        self.in_pages() + self.tail.len() as u64
    }
}

/// The jobs for one push service, or for the webhook endpoint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ServiceState {
    pub name: String,
    pub queues: Vec<Queue>,
    /// The jobs that were being attempted.
    pub begun: Vec<(Priority, Job)>,
    /// Why calls are failing, if they are.
    pub failure: Option<String>,
}

impl ServiceState {
    pub fn backlog(&self) -> u64 {
        self.queues.iter().map(Queue::jobs).sum::<u64>() + self.begun.len() as u64
    }
}

/// A burst in a group or a channel whose members are gone through a page at a time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FanOut {
    pub burst: Burst,
    /// If not, it is only for those who have asked for every message.
    pub is_for_everybody: bool,
    /// The members with lower numbers are done.
    pub next_number: u64,
    /// At most this many members are left.
    pub members_left: u64,
}

/// The state that such a consumer stores with its position.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NotifierState {
    pub services: Vec<ServiceState>,
    pub fan_outs: Vec<FanOut>,
    /// How many jobs were ever given up.
    pub dropped: u64,
}

impl NotifierState {
    /// All that may be owed. It counts a member whose turn has not come, whatever their settings.
    pub fn backlog(&self) -> u64 {
        let members = self.fan_outs.iter().map(|one| one.members_left);
        self.services.iter().map(ServiceState::backlog).chain(members).sum()
    }
}

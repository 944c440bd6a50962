//! What the first release stored in place of a change log: two webhook queues for each lane, and
//! an index from a message's id to its place. Nothing writes these any more, except a replayed
//! journal entry of that release.
//!
//! The queues are read where they are until they expire. Each webhook consumer continues the
//! numbers of its queue, so a waiting webhook is simply one of the consumer's first changes.

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, EventId, Name, PresenceState, UserId};

use crate::{
    Event, IdParts, Recipients,
    changes::{Change, Detail, Entry, LogEnd, MessageLocation, Position, Progress, Subscription},
    format::encode,
    notification_queue::{Burst, Job, NotifierState, Priority, ServiceState, WEBHOOK_SERVICE},
    row::{Partition, Slot},
    tables::Table,
    webhook_job::{Reminder, SenderState, Subject, WebhookJob, events_consumer},
};

/// Numbers in one partition of a queue.
pub const QUEUE_BUCKET: u64 = 16_384;

/// The last number in each of a lane's queues. Zeros in every commit of a later release.
pub type QueueEnds = [u64; 2];

/// The consumer that continues each queue.
fn consumers() -> [Name; 2] {
    [events_consumer(), Reminder::Undelivered.consumer()]
}

/// Where the log ends after a commit of any release.
pub(crate) fn log_end(log: &LogEnd, queues: QueueEnds) -> LogEnd {
    let used = consumers().into_iter().zip(queues).filter(|(_, last)| *last > 0);
    let mut end = log.clone();
    end.subscriptions.extend(used.map(|(consumer, last)| Subscription::new(consumer, last)));
    end
}

/// One of a lane's queues.
#[derive(Clone, Copy)]
pub struct Queue(u64);

impl Queue {
    /// `None` if the consumer is newer than the queues.
    pub fn of(lane: u16, consumer: &str) -> Option<Self> {
        let consumer = consumers().iter().position(|one| **one == *consumer)?;
        Some(Self(u64::from(lane) << 8 | consumer as u64))
    }

    /// The partition that holds `number`. A row has one commit's items, under the number of the last.
    pub fn items(self, number: u64) -> Partition<u64, Vec<QueueItem>> {
        Partition::new(Table::WebhookJobs, self.0, (number / QUEUE_BUCKET) as u32)
    }

    pub fn progress(self) -> Slot<QueueProgress> {
        Partition::new(Table::Progress, self.0, 0).at(())
    }
}

#[derive(Serialize, Deserialize)]
pub struct QueueItem {
    id: EventId,
    subject: QueueSubject,
}

#[derive(Serialize, Deserialize)]
enum QueueSubject {
    Event(Event),
    Presence { user: UserId, state: PresenceState, at: u64 },
    CheckOne { conversation: ConversationId, seq: u64, user: UserId },
    CheckAll { conversation: ConversationId, seq: u64, sender: Option<UserId> },
}

impl QueueItem {
    /// The queues did not count a message's inboxes, which no webhook needs.
    pub fn into_entry(self, number: u64) -> Option<Entry> {
        let (change, detail) = match self.subject {
            // Of the events that have a webhook, only a membership could be large.
            QueueSubject::Event(event @ Event::Logged { conversation }) => {
                (Change::Membership { conversation }, Some(Detail::Event(event)))
            }
            QueueSubject::Event(event) => {
                let change = Change::of_event(&event, &Recipients::Users([].into()), None)?;
                (change, change.has_detail().then_some(Detail::Event(event)))
            }
            QueueSubject::Presence { user, state, at } => {
                (Change::Presence, Some(Detail::Presence { user, state, at }))
            }
            QueueSubject::CheckOne { conversation, seq, .. }
            | QueueSubject::CheckAll { conversation, seq, .. } => {
                (Change::Message { conversation, seq, inboxes: 0, has_recipients: true }, None)
            }
        };
        Some(Entry { number, row: 0, id: self.id, change, detail: detail.map(Box::new) })
    }
}

#[derive(Serialize, Deserialize)]
pub struct QueueProgress {
    taken: u64,
    /// Never a `CheckAll`, and the other subjects have the same bytes as a job's.
    unsent: Vec<WebhookJob>,
    dropped: u64,
    failure: Option<String>,
}

impl QueueProgress {
    /// What the consumer that continues `queue` starts from.
    pub fn into_progress(self, queue: Queue) -> Progress {
        let Self { taken, unsent, dropped, failure } = self;
        let state = if queue.0 as u8 == 0 {
            encode(&SenderState { untried: unsent, dropped, failure, ..SenderState::default() })
        } else {
            let begun = unsent.into_iter().filter_map(reminder).collect();
            let service =
                ServiceState { name: WEBHOOK_SERVICE.into(), queues: Vec::new(), begun, failure };
            encode(&NotifierState { services: vec![service], fan_outs: Vec::new(), dropped })
        };
        Progress { position: Position { count: taken, ..Position::default() }, state }
    }
}

fn reminder(WebhookJob { id, subject }: WebhookJob) -> Option<(Priority, Job)> {
    let Subject::Undelivered { conversation, seq, user } = subject else { return None };
    let burst = Burst::of_one(conversation, seq, id);
    Some((Priority::Bulk, Job { burst, user, device: None, due_ms: 0, failures: 0 }))
}

/// One commit's messages, stored under the id of the first.
#[derive(Serialize, Deserialize)]
pub struct MessageIndex(Vec<IndexedMessage>);

#[derive(Serialize, Deserialize)]
struct IndexedMessage {
    /// From the row's first id.
    offset: u64,
    conversation: ConversationId,
    seq: u64,
    inboxes: Option<u32>,
}

impl MessageIndex {
    /// The partition that holds `id`. Each spans about sixteen seconds.
    pub fn partition(id: EventId) -> Partition<EventId, Self> {
        Partition::new(Table::MessageIndex, u64::from(id.lane()), (id.0 >> (22 + 14)) as u32)
    }

    pub fn find(&self, first: EventId, id: EventId) -> Option<MessageLocation> {
        let offset = id.0.checked_sub(first.0)?;
        let &IndexedMessage { conversation, seq, inboxes, .. } =
            self.0.iter().find(|one| one.offset == offset)?;
        Some(MessageLocation { conversation, seq, inboxes })
    }
}

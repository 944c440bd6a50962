//! A commit in the making. Rules read and write only this, so they do no I/O.

use std::{cell::RefCell, sync::Arc};

use foldhash::{HashMap, HashSet};
use serde::{Serialize, de::DeserializeOwned};
use tidings_idgen::Snowflake;
use tidings_protocol::{ConversationId, Error, EventId, UserId};
use tidings_schema::{
    Checkpoint, Commit, CommitEvents, Delivery, Event, IdParts, Recipients, StateUpdate,
    format::{Unreadable, decode, encode},
    inbox::Run,
    notice::{Interests, Subject},
    record::{BackgroundJob, Message},
    row::{PartitionKey, Row, Slot},
    tables, trail,
};

use crate::{
    capacity::ListCapacity,
    conversation::Conversation,
    notices::Notices,
    records::{Read, Records},
};

/// The state that a batch needs.
#[derive(Default)]
pub struct Loaded {
    pub conversations: HashMap<ConversationId, Conversation>,
    /// Conversations whose rows are damaged.
    pub unreadable: HashSet<ConversationId>,
    pub records: Records,
}

pub struct Draft<'a> {
    pub lane: u16,
    pub now_ms: u64,
    from: Checkpoint,
    events: CommitEvents,
    records: Records,
    /// Rows that are written once and that no rule reads.
    appended: Vec<Row>,
    /// Each with its last id, and whose inboxes it goes in.
    runs: Vec<(EventId, Run, Arc<[UserId]>)>,
    /// Events, once for each inbox.
    deliveries: usize,
    written_bytes: usize,
    conversations: HashMap<ConversationId, Conversation>,
    unreadable: HashSet<ConversationId>,
    undecodable: RefCell<Vec<(PartitionKey, Unreadable)>>,
    notices: Notices<'a>,
    pub capacity: &'a mut ListCapacity,
}

impl<'a> Draft<'a> {
    pub fn new(
        lane: u16,
        from: Checkpoint,
        loaded: Loaded,
        capacity: &'a mut ListCapacity,
        interests: &'a Interests,
        now_ms: u64,
    ) -> Self {
        let (last_id, retention) = (from.last_id, from.retention.clone());
        let deliveries = Vec::with_capacity(loaded.records.len());
        let events = CommitEvents { last_id, retention, deliveries, ..CommitEvents::default() };
        Self {
            lane,
            now_ms,
            from,
            events,
            records: loaded.records,
            appended: Vec::new(),
            runs: Vec::new(),
            deliveries: 0,
            written_bytes: 0,
            conversations: loaded.conversations,
            unreadable: loaded.unreadable,
            undecodable: RefCell::default(),
            notices: Notices::new(interests),
            capacity,
        }
    }

    /// Roughly, so far. A delivery may bring an inbox row and a membership row, and a record counts by its size.
    pub fn rows(&self) -> usize {
        (self.appended.len() + self.deliveries) * 2 + self.written_bytes / 256
    }

    pub fn next_id(&mut self) -> EventId {
        self.events.last_id =
            EventId(Snowflake(self.events.last_id.0).next(self.lane, self.now_ms).0);
        self.events.last_id
    }

    /// When what is kept as long as the inbox may be dropped.
    pub fn expiry(&self, id: EventId) -> Option<u64> {
        self.events.retention.expiry_ms(id.unix_ms())
    }

    /// The row's value, including what earlier commands of this batch have written to it.
    pub fn get<T: DeserializeOwned>(&self, read: Read<T>) -> Result<Option<T>, Error> {
        // The store has already reported the rows that it could not read.
        let value = self.records.get(read).map_err(|_| Error::unreadable())?;
        value.map(|value| decode(value)).transpose().map_err(|cause| {
            self.undecodable.borrow_mut().push((self.records.key(read).partition, cause));
            Error::unreadable()
        })
    }

    /// The rows that rules have failed to decode so far.
    pub fn take_undecodable(&mut self) -> Vec<(PartitionKey, Unreadable)> {
        self.undecodable.take()
    }

    pub fn is_unreadable(&self, conversation: ConversationId) -> bool {
        self.unreadable.contains(&conversation)
    }

    pub fn write(&mut self, row: Row) {
        self.written_bytes += row.value.as_ref().map_or(0, |value| value.len());
        self.records.write(row);
    }

    pub fn put<T: Serialize>(&mut self, slot: Slot<T>, record: &T) {
        self.write(slot.put(record));
    }

    /// Lends out a conversation, so that a rule can change it and the draft together.
    pub fn with_conversation<T>(
        &mut self,
        id: ConversationId,
        rule: impl FnOnce(&mut Self, &mut Conversation) -> T,
    ) -> Option<T> {
        let mut conversation = self.conversations.remove(&id)?;
        let outcome = rule(self, &mut conversation);
        self.conversations.insert(id, conversation);
        Some(outcome)
    }

    /// A row that is written once, and kept as long as the inbox.
    pub fn append<T: Serialize>(&mut self, id: EventId, slot: Slot<T>, record: &T) {
        let row = slot.put(record).expiring(self.expiry(id));
        self.written_bytes += row.value.as_ref().map_or(0, |value| value.len());
        self.appended.push(row);
    }

    pub fn deliver(
        &mut self,
        id: EventId,
        recipients: Recipients,
        event: Event,
        message: Option<Message>,
    ) {
        let bucket = tables::time_bucket(id);
        match &recipients {
            Recipients::Followers(channel) => {
                self.append(id, tables::log(*channel, bucket).at(id), &event);
                self.notices.of_event(id, &event, &event);
            }
            Recipients::Users(users) => {
                let pointer = large_in(&event).map(|conversation| {
                    // A webhook points at it too, and may wait for longer than the inbox does.
                    let expiry = self.expiry(id).max(self.notices.expiry(self.now_ms));
                    self.write(
                        tables::log(conversation, bucket).at(id).put(&event).expiring(expiry),
                    );
                    Event::Logged { conversation }
                });
                self.add_to_inboxes(id, users, pointer.as_ref().unwrap_or(&event));
                self.notices.of_event(id, &event, pointer.as_ref().unwrap_or(&event));
                if let (Event::Message { conversation, seq }, Some(message)) = (&event, &message) {
                    self.notices.of_message(id, (*conversation, *seq), message.from.user(), users);
                }
            }
        }
        self.events.deliveries.push(Delivery { id, recipients, event, message });
    }

    fn add_to_inboxes(&mut self, id: EventId, users: &Arc<[UserId]>, event: &Event) {
        self.deliveries += users.len();
        if let Some((end, run, readers)) = self.runs.last_mut()
            && Arc::ptr_eq(readers, users)
            && run.extend(*end, id, event)
        {
            *end = id;
        } else {
            self.runs.push((id, event.clone().into(), users.clone()));
        }
    }

    /// An event for one user's own devices.
    pub fn tell(&mut self, user: &UserId, event: Event) {
        let id = self.next_id();
        self.deliver(id, Recipients::Users([user.clone()].into()), event, None);
    }

    pub fn announce(&mut self, change: StateUpdate) {
        self.events.updates.push(change);
    }

    /// A webhook that stands for no event.
    pub fn notify(&mut self, subject: Subject) {
        let id = self.next_id();
        self.notices.add(id, subject);
    }

    pub fn leave_to_janitor(&mut self, chore: &BackgroundJob) {
        let id = self.next_id();
        self.put(tables::background_jobs(self.lane).at(id), chore);
        self.announce(StateUpdate::BackgroundJob);
    }

    pub fn finish(mut self) -> (Commit, Vec<Conversation>) {
        if self.events.last_id == self.from.last_id {
            self.next_id();
        }
        for (first, trail) in trail::lay(&self.events.deliveries) {
            self.append(first, tables::trails(first).at(first), &trail);
        }
        let mut rows = std::mem::take(&mut self.appended);
        rows.reserve(
            self.records.len() + 2 * self.runs.iter().map(|(.., users)| users.len()).sum::<usize>(),
        );
        for (id, run, users) in &self.runs {
            let (value, expires_at) = (Some(encode(run)), self.expiry(*id));
            let key = |user| tables::inbox(user, tables::time_bucket(*id)).at(*id).key;
            rows.extend(users.iter().map(|user| Row {
                key: key(user),
                value: value.clone(),
                expires_at,
            }));
        }
        self.events.notices =
            self.notices.save(self.lane, self.from.notices, self.now_ms, &mut rows);
        rows.extend(self.records.into_written());
        let mut conversations: Vec<_> = self.conversations.into_values().collect();
        for conversation in &mut conversations {
            self.events.updates.extend(conversation.save(&mut rows));
        }
        // ScyllaDB refuses a timestamp that is days ahead, so an id cannot serve as one.
        let stamp = (self.from.stamp + 1).max(self.now_ms * 1000);
        (Commit { stamp, rows, events: Arc::new(self.events) }, conversations)
    }
}

/// The conversation of an event that is too large to copy into every inbox.
fn large_in(event: &Event) -> Option<ConversationId> {
    match event {
        Event::Membership { conversation, users, .. } if users.len() > 2 => Some(*conversation),
        Event::Updated { conversation, .. } => Some(*conversation),
        _ => None,
    }
}

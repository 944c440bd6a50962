//! A commit in the making. Rules read and write only this, so they do no I/O.

use std::{cell::RefCell, collections::BTreeSet, mem::take, sync::Arc};

use foldhash::HashSet;
use serde::{Serialize, de::DeserializeOwned};
use tidings_idgen::Snowflake;
use tidings_protocol::{
    ConversationId, Delta, Error, ErrorCode, EventId, Name, PresenceState, UserId,
};
use tidings_schema::{
    Checkpoint, Commit, CommitEvents, Delivery, Event, IdParts, Recipients, SpanChange,
    StateUpdate,
    changes::{Change, Detail, Interest},
    format::{Unreadable, decode, encode},
    inbox::InboxRow,
    push::user_digest,
    record::{BackgroundJob, Message},
    row::{PartitionKey, Row, Slot},
    tables,
};

use crate::{
    capacity::ListCapacity,
    changes::Changes,
    conversation::{Conversation, Conversations},
    cost::Meter,
    records::{Read, Records},
};

/// The state that a batch needs.
#[derive(Default)]
pub struct Loaded {
    pub conversations: Conversations,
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
    /// Inbox rows, each with its last id and the users who get it.
    runs: Vec<(EventId, InboxRow, Arc<[UserId]>)>,
    /// The number of events, counting each once for every inbox that gets it.
    deliveries: usize,
    written_bytes: usize,
    conversations: Conversations,
    unreadable: HashSet<ConversationId>,
    undecodable: RefCell<Vec<(PartitionKey, Unreadable)>>,
    changes: Changes,
    is_postponed: bool,
    /// Within [`Self::quietly`]: the users whose lists have changed.
    quiet: Option<BTreeSet<UserId>>,
    pub meter: Meter,
    pub capacity: &'a mut ListCapacity,
}

impl<'a> Draft<'a> {
    pub fn new(
        lane: u16,
        from: Checkpoint,
        loaded: Loaded,
        capacity: &'a mut ListCapacity,
        interests: &[Interest],
        now_ms: u64,
    ) -> Self {
        let (last_id, retention) = (from.last_id, from.retention.clone());
        let deliveries = Vec::with_capacity(loaded.records.len());
        let changes = Changes::new(from.log_end(), interests, loaded.records.len(), now_ms);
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
            changes,
            is_postponed: false,
            quiet: None,
            meter: Meter::default(),
            capacity,
        }
    }

    /// An estimate of the commit's rows so far. A delivery counts as an inbox row and a membership
    /// row, and a record counts by its size.
    pub fn rows(&self) -> usize {
        (self.appended.len() + self.deliveries) * 2 + self.written_bytes / 256
    }

    /// Charges the actor for people whom they reach for the first time, or refuses. Call it as the
    /// last check, before any change. The rule's `most_reach` must cover `people`.
    pub fn reach(&mut self, people: usize) -> Result<(), Error> {
        self.meter.reach(people)
    }

    /// For a rule that lacks a read, because an earlier command of the batch has changed what it
    /// needs. It must return this error before any change, and is decided again in the next commit.
    pub fn postpone(&mut self) -> Error {
        self.is_postponed = true;
        ErrorCode::Unavailable
            .because("this could not be decided; nothing was stored, so try again")
    }

    pub fn take_postponed(&mut self) -> bool {
        take(&mut self.is_postponed)
    }

    pub fn next_id(&mut self) -> EventId {
        self.events.last_id =
            EventId(Snowflake(self.events.last_id.0).next(self.lane, self.now_ms).0);
        self.events.last_id
    }

    /// When a row expires that is kept as long as the inbox keeps the event `id`.
    pub fn expiry(&self, id: EventId) -> Option<u64> {
        self.events.retention.expiry_ms(id.unix_ms())
    }

    pub fn expiry_from_now(&self) -> Option<u64> {
        self.events.retention.expiry_ms(self.now_ms)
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
        self.meter.count_row(&row);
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
        let mut conversations = take(&mut self.conversations);
        let outcome = conversations.get_mut(&id).map(|conversation| {
            conversation.now_ms = self.now_ms;
            let members = conversation.members.len();
            let was_roster_changed = take(&mut conversation.is_roster_changed);
            let outcome = rule(self, conversation);
            if conversation.is_roster_changed {
                self.meter.count(conversation.roster_bytes());
            }
            conversation.is_roster_changed |= was_roster_changed;
            self.meter.count_members(members.abs_diff(conversation.members.len()));
            outcome
        });
        self.conversations = conversations;
        outcome
    }

    /// Adds a row that is written once, and kept as long as the inbox.
    pub fn append<T: Serialize>(&mut self, id: EventId, slot: Slot<T>, record: &T) {
        let row = slot.put(record).expiring(self.expiry(id));
        self.written_bytes += row.value.as_ref().map_or(0, |value| value.len());
        self.meter.count_row(&row);
        self.appended.push(row);
    }

    pub fn deliver(
        &mut self,
        id: EventId,
        recipients: Recipients,
        event: Event,
        message: Option<Message>,
    ) {
        self.store_event(Delivery { id, recipients, event, message, span: None });
    }

    /// Delivers an event that changes which logs the users among its recipients read.
    pub fn deliver_span(
        &mut self,
        id: EventId,
        recipients: Recipients,
        event: Event,
        span: Option<SpanChange>,
    ) {
        self.store_event(Delivery { id, recipients, event, message: None, span });
    }

    /// Sends new text to those who are online. No inbox or log gets it.
    pub fn broadcast(&mut self, recipients: Recipients, delta: Delta) {
        let (id, event) = (self.next_id(), Event::Appended(delta));
        self.events.deliveries.push(Delivery { id, recipients, event, message: None, span: None });
    }

    /// Marks a change to these users' lists that no event tells them of.
    pub fn touch(
        &mut self,
        id: EventId,
        users: Arc<[UserId]>,
        conversation: ConversationId,
        span: Option<SpanChange>,
    ) {
        if !users.is_empty() {
            self.deliver_span(id, Recipients::Users(users), Event::Touched { conversation }, span);
        }
    }

    /// Runs a rule whose events nobody gets, neither now nor in a catch-up. Each user who would
    /// have got any has their lists marked as changed, once.
    pub fn quietly<T>(
        &mut self,
        conversation: &mut Conversation,
        rule: impl FnOnce(&mut Self, &mut Conversation) -> T,
    ) -> T {
        self.quiet = Some(BTreeSet::new());
        let before = conversation.state;
        let outcome = rule(self, conversation);
        let (users, id) = (self.quiet.take().unwrap_or_default(), self.next_id());
        // A gateway replaces its cached head only if `last_event` has risen.
        if conversation.has_log() && conversation.state != before {
            conversation.state.last_event = id;
        }
        if !users.is_empty() {
            let event = Event::Imported { conversation: conversation.id };
            self.deliver(id, Recipients::Users(users.into_iter().collect()), event, None);
        }
        outcome
    }

    pub fn is_quiet(&self) -> bool {
        self.quiet.is_some()
    }

    /// For a rule that runs [`Self::quietly`], and changes lists with no event at all.
    pub fn note_changed_lists(&mut self, users: impl IntoIterator<Item = UserId>) {
        if let Some(changed) = &mut self.quiet {
            changed.extend(users);
        }
    }

    /// Returns what must be stored even of a quiet event: that its users begin to read a log.
    fn silence(&mut self, delivery: Delivery) -> Option<Delivery> {
        let (users, conversation) = (delivery.recipients.users()?, delivery.event.conversation()?);
        if delivery.span.is_none() {
            self.note_changed_lists(users.iter().cloned());
            return None;
        }
        let (recipients, event) =
            (Recipients::Users(users.clone()), Event::Imported { conversation });
        Some(Delivery { recipients, event, message: None, ..delivery })
    }

    fn store_event(&mut self, delivery: Delivery) {
        let delivery = if self.is_quiet() { self.silence(delivery) } else { Some(delivery) };
        let Some(delivery) = delivery else { return };
        let Delivery { id, recipients, event, message, .. } = &delivery;
        let slot = |conversation| tables::log(conversation, tables::time_bucket(*id)).at(*id);
        let pointer = large_in(event).map(|conversation| {
            // The change log points at this row too, and a consumer may outwait the inbox.
            let expiry = self.expiry(*id).max(self.changes.needed_until());
            self.write(slot(conversation).put(event).expiring(expiry));
            Event::Logged { conversation }
        });
        if let Some(conversation) = recipients.log().filter(|_| pointer.is_none()) {
            self.append(*id, slot(conversation), event);
        }
        let stored = pointer.as_ref().unwrap_or(event);
        if let Some(users) = recipients.users() {
            self.add_to_inboxes(*id, users, stored);
        }
        self.changes.add_event(*id, (event, stored), recipients, message.as_ref());
        self.events.deliveries.push(delivery);
    }

    fn add_to_inboxes(&mut self, id: EventId, users: &Arc<[UserId]>, event: &Event) {
        self.deliveries += users.len();
        self.meter.count_delivery(users, event);
        if let Some((end, run, readers)) = self.runs.last_mut()
            && Arc::ptr_eq(readers, users)
            && run.extend(*end, id, event)
        {
            *end = id;
        } else {
            self.runs.push((id, event.clone().into(), users.clone()));
        }
    }

    /// Delivers an event to one user's own devices.
    pub fn tell(&mut self, user: &UserId, event: Event) {
        let id = self.next_id();
        self.deliver(id, Recipients::Users([user.clone()].into()), event, None);
    }

    /// Tells the other services of a change to state that they keep a copy of.
    pub fn announce(&mut self, update: StateUpdate) {
        if let StateUpdate::Forgotten(user) = &update {
            self.log(Change::erasure_of(user));
        }
        self.events.updates.push(update);
    }

    /// Adds a change of presence to the change log. No inbox gets it.
    pub fn log_presence(&mut self, user: UserId, state: PresenceState, at: u64) {
        let (id, detail) = (self.next_id(), || Detail::Presence { user, state, at });
        self.changes.add_detailed(id, Change::Presence, detail);
    }

    /// Adds a change that no event tells of to the change log.
    pub fn log(&mut self, change: Change) {
        let id = self.next_id();
        self.changes.add(id, change);
    }

    /// Keeps the name by which the backend knew the group whose deletion has just been delivered.
    pub fn log_external_id(&mut self, deletion: EventId, external_id: Name) {
        self.changes.replace_detail(deletion, Detail::ExternalId(external_id));
    }

    /// Lets the user's devices remove their notification of the conversation, and lower their badge.
    pub fn log_reading(&mut self, conversation: ConversationId, user: &UserId) {
        self.log(Change::Read { conversation, reader: user_digest(user) });
    }

    /// Removals are read off the conversation's head, so no rule can forget to log one.
    fn log_removals(&mut self, of: &Conversation) {
        let (conversation, before, after) = (of.id, of.stored_head(), of.head());
        if after.floor > before.floor {
            self.log(Change::MessagesRemoved { conversation, through_seq: after.floor });
        }
        if after.purged > before.purged {
            self.log(Change::MessagesPurged { conversation, through_seq: after.purged });
        }
    }

    pub fn leave_to_janitor(&mut self, job: &BackgroundJob) {
        let id = self.next_id();
        self.put(tables::background_jobs(self.lane).at(id), job);
        self.announce(StateUpdate::BackgroundJob);
    }

    pub fn finish(mut self) -> (Commit, Vec<Conversation>) {
        let mut conversations: Vec<_> = take(&mut self.conversations).into_values().collect();
        conversations.iter().for_each(|conversation| self.log_removals(conversation));
        if self.events.last_id == self.from.last_id {
            self.next_id();
        }
        let mut rows = take(&mut self.appended);
        rows.reserve(
            self.records.len()
                + 1
                + 2 * self.runs.iter().map(|(.., users)| users.len()).sum::<usize>(),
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
        let inbox_expiry = self.expiry(self.events.last_id);
        self.events.log = self.changes.save(self.lane, inbox_expiry, &mut rows);
        rows.extend(self.records.into_written());
        for conversation in &mut conversations {
            self.events.updates.extend(conversation.save(&mut rows));
            self.events.updates.extend(conversation.save_listing(&mut rows));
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

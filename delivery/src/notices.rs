//! What one commit adds to the webhooks' queues.

use tidings_protocol::{ConversationId, EventId, UserId, webhook::UNDELIVERED};
use tidings_schema::{
    Event,
    notice::{Interests, Notice, Queue, Subject, Tails},
    row::Row,
    tables,
};

/// So that a row is not gone before its reader gives up on it.
const SPARE_MS: u64 = 60_000;

pub struct Notices<'a> {
    interests: &'a Interests,
    /// By queue.
    added: [Vec<Notice>; 2],
}

impl<'a> Notices<'a> {
    pub fn new(interests: &'a Interests) -> Self {
        Self { interests, added: Default::default() }
    }

    pub fn add(&mut self, id: EventId, subject: Subject) {
        let queue = match subject {
            Subject::Event(_) | Subject::Presence { .. } => Queue::Events,
            Subject::Owed { .. } | Subject::OwedToAll { .. } => Queue::Checks,
        };
        self.added[queue as usize].push(Notice { id, subject });
    }

    /// `stored` is the event, or what points at it.
    pub fn of_event(&mut self, id: EventId, event: &Event, stored: &Event) {
        if event.webhook().is_some_and(|(r#type, _)| self.interests.has(r#type)) {
            self.add(id, Subject::Event(stored.clone()));
        }
    }

    /// One notice, however many recipients there are.
    pub fn of_message(
        &mut self,
        id: EventId,
        (conversation, seq): (ConversationId, u64),
        sender: Option<&UserId>,
        members: &[UserId],
    ) {
        if !self.interests.has(UNDELIVERED) {
            return;
        }
        let mut recipients = members.iter().filter(|user| Some(*user) != sender);
        match (recipients.next(), recipients.next()) {
            (None, _) => {}
            (Some(user), None) => {
                self.add(id, Subject::Owed { conversation, seq, user: user.clone() })
            }
            _ => self.add(id, Subject::OwedToAll { conversation, seq, sender: sender.cloned() }),
        }
    }

    /// When what a notice needs may be dropped, if there are webhooks at all.
    pub fn expiry(&self, now_ms: u64) -> Option<u64> {
        let keep_ms = self.interests.keep.as_millis() as u64 + SPARE_MS;
        (!self.interests.types.is_empty()).then_some(now_ms + keep_ms)
    }

    /// Adds at most a row for each queue, and returns where the queues end then.
    pub fn save(self, lane: u16, mut tails: Tails, now_ms: u64, rows: &mut Vec<Row>) -> Tails {
        let expiry = self.expiry(now_ms).or(Some(now_ms + SPARE_MS));
        for ((queue, added), tail) in Queue::ALL.into_iter().zip(self.added).zip(&mut tails) {
            if !added.is_empty() {
                *tail += added.len() as u64;
                rows.push(
                    tables::notices(lane, queue, *tail).at(*tail).put(&added).expiring(expiry),
                );
            }
        }
        tails
    }
}

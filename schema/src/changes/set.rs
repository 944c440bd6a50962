//! One row of the change log.

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, EventId};

use super::{Change, Detail, LogEnd};

/// The changes of one commit, in the order of their ids.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChangeSet {
    /// The end of the log with this row. It tells which consumers the changes are for.
    pub end: LogEnd,
    last_id: EventId,
    /// Each with the step from the id before it, which usually takes one byte. The first id is whole.
    changes: Vec<(u64, Change)>,
}

/// The details of one row's changes, by id.
pub type Details = Vec<(EventId, Detail)>;

/// A change as a consumer gets it.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// Its place among this consumer's changes.
    pub number: u64,
    /// The row of the log that holds it. Zero if it comes from before the log.
    pub row: u64,
    /// An event's own id. Every id tells when its change was made.
    pub id: EventId,
    pub change: Change,
    /// `None` if the change has none, or if it has expired or is damaged.
    pub detail: Option<Box<Detail>>,
}

/// Where a message is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MessageLocation {
    pub conversation: ConversationId,
    pub seq: u64,
    /// How many inboxes got it. `None` in a channel or a large group.
    pub inboxes: Option<u32>,
}

impl ChangeSet {
    /// An empty row that follows `end`.
    pub fn after(mut end: LogEnd, capacity: usize) -> Self {
        end.row += 1;
        Self { end, last_id: EventId::default(), changes: Vec::with_capacity(capacity) }
    }

    pub fn push(&mut self, id: EventId, change: Change) {
        self.changes.push((id.0.wrapping_sub(self.last_id.0), change));
        self.last_id = id;

        for subscription in &mut self.end.subscriptions {
            if subscription.kinds.is_some_and(|kinds| kinds.contains(change.kind())) {
                subscription.count += 1;
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    pub fn last_id(&self) -> EventId {
        self.last_id
    }

    pub fn changes(&self) -> impl Iterator<Item = (EventId, Change)> {
        self.changes.iter().scan(0_u64, |id, (step, change)| {
            *id = id.wrapping_add(*step);
            Some((EventId(*id), *change))
        })
    }

    /// The changes that this consumer subscribed to when they were made, without their details.
    pub fn entries_for(&self, consumer: &str) -> impl Iterator<Item = Entry> {
        let kinds = self.end.subscription(consumer).and_then(|one| one.kinds).unwrap_or_default();
        let wanted = || self.changes().filter(move |(_, change)| kinds.contains(change.kind()));
        let before = self.end.count(consumer).saturating_sub(wanted().count() as u64);
        wanted().zip(1..).map(move |((id, change), place)| Entry {
            number: before.saturating_add(place),
            row: self.end.row,
            id,
            change,
            detail: None,
        })
    }

    pub fn find_message(&self, id: EventId) -> Option<MessageLocation> {
        let (conversation, seq, inboxes) = match self.changes().find(|(own, _)| *own == id)?.1 {
            Change::Message { conversation, seq, inboxes, .. }
            | Change::Opened { conversation, seq, inboxes } => {
                (conversation, seq, (inboxes > 0).then_some(inboxes))
            }
            Change::Post { conversation, seq } => (conversation, seq, None),
            _ => return None,
        };
        Some(MessageLocation { conversation, seq, inboxes })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tidings_protocol::Kind;

    use super::*;
    use crate::{
        changes::{ChangeKind, Interest},
        format::{decode, encode},
        ids,
    };

    fn post(seq: u64) -> Change {
        Change::Post { conversation: ids::named(Kind::Channel, &[]), seq }
    }

    fn interest(consumer: &str, kind: ChangeKind) -> Interest {
        let (consumer, kinds) = (consumer.parse().unwrap(), [kind].into_iter().collect());
        Interest {
            consumer,
            kinds,
            delay: Duration::ZERO,
            keep: Duration::ZERO,
            needs_details: true,
        }
    }

    #[test]
    fn each_consumer_has_its_own_numbers_which_stand_still_while_it_is_off() {
        let both = [interest("a", ChangeKind::OtherMessage), interest("b", ChangeKind::Presence)];
        let (mut end, mut numbers) = (LogEnd::default(), Vec::new());
        for interests in [&both[1..], &both, &both[1..], &both] {
            end.subscribe(interests);
            let mut set = ChangeSet::after(end, 0);
            for (id, change) in (1..).zip([post(1), Change::Presence, post(2)]) {
                set.push(EventId(id), change);
            }
            let set: ChangeSet = decode(&encode(&set)).unwrap();
            numbers.extend(set.entries_for("a").map(|one| (one.number, one.row, one.id.0)));
            end = set.end;
        }
        assert_eq!(numbers, [(1, 2, 1), (2, 2, 3), (3, 4, 1), (4, 4, 3)]);
        let since = |consumer| end.subscription(consumer).unwrap().since_row;
        assert_eq!((end.count("b"), since("a"), since("b")), (4, 3, 0));
    }

    #[test]
    fn a_message_is_found_by_its_id_and_takes_about_twenty_bytes() {
        let (mut set, first) = (ChangeSet::after(LogEnd::default(), 0), 1 << 57);
        for seq in 0..100 {
            set.push(EventId(first + 2 * seq), post(seq));
        }
        set.push(EventId(first + 200), Change::Presence);
        let seq = |step| set.find_message(EventId(first + step)).map(|found| found.seq);
        assert_eq!([0, 1, 198, 200].map(seq), [Some(0), None, Some(99), None]);
        assert!(encode(&set).len() < 100 * 21);
    }
}

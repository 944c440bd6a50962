//! Reads a batch of the change log, and sorts it by how its recipients are found.

use std::collections::HashMap;

use tidings_changelog::{Batch, Reader};
use tidings_protocol::{ConversationId, EventId, Kind};
use tidings_schema::{
    IdParts,
    changes::{Change, Entry},
    ids::kind_of,
    notification_queue::Burst,
};
use tidings_store::Result;

/// A larger group takes turns with the others, so that its flood delays none of them.
const SMALL_GROUP: u32 = 16;
/// A batch ends at this many changes, or at this many rows to read for them.
const MOST_CHANGES: usize = 65_536;
const MOST_READS: usize = 8192;

#[derive(Default)]
pub struct Intake {
    pub direct: Vec<Burst>,
    pub small_groups: Vec<Burst>,
    pub large: Vec<Burst>,
    pub other: Vec<(EventId, Change)>,
    /// The changes that had expired, or are too old.
    pub dropped: u64,
    /// Where each conversation's latest burst is in its list.
    latest: HashMap<ConversationId, usize>,
    changes: usize,
    reads: usize,
}

impl Intake {
    pub fn is_full(&self) -> bool {
        self.changes >= MOST_CHANGES || self.reads >= MOST_READS
    }

    /// Takes the changes that are due, and moves the reader past them. After an error it has some.
    pub async fn fill(
        &mut self,
        reader: &mut Reader,
        collapses: bool,
        cutoff_ms: u64,
    ) -> Result<()> {
        // Without this bound, a steady stream of commits would keep the batch open.
        let mut left = reader.unread();
        while left > 0 && !self.is_full() {
            let (Batch { missed, entries }, mut taken) = (reader.read().await?, 0);
            while let Some(entry) = entries.get(taken).filter(|_| !self.is_full()) {
                match entry.id.unix_ms() < cutoff_ms {
                    true => self.dropped += u64::from(message_of(entry).is_some()),
                    false => self.add(entry, collapses),
                }
                (taken, self.changes) = (taken + 1, self.changes + 1);
            }
            reader.advance(taken as u64);
            self.dropped += missed;
            left = if taken == 0 { 0 } else { left.saturating_sub(taken as u64) };
        }
        Ok(())
    }

    fn add(&mut self, entry: &Entry, collapses: bool) {
        let Some((burst, inboxes)) = message_of(entry) else {
            self.other.push((entry.id, entry.change));
            self.reads += 1;
            return;
        };
        let (list, reads, reads_per_message) = match kind_of(burst.conversation) {
            Kind::Direct => (&mut self.direct, 2, 0),
            _ if (1..=SMALL_GROUP).contains(&inboxes) => {
                (&mut self.small_groups, inboxes as usize, 0)
            }
            _ => (&mut self.large, 8, 1),
        };
        let latest = self.latest.get(&burst.conversation).and_then(|at| list.get_mut(*at));
        // A streamed message ends out of order, and must not stretch a burst over old messages.
        let is_next = |latest: &&mut Burst| {
            (latest.conversation, latest.last_seq + 1) == (burst.conversation, burst.first_seq)
        };
        if let Some(latest) = latest.filter(is_next) {
            latest.extend(burst);
            self.reads += reads_per_message;
            return;
        }
        if collapses {
            self.latest.insert(burst.conversation, list.len());
        }
        list.push(burst);
        self.reads += reads;
    }
}

/// The message, and how many inboxes got it. That is zero in a channel or a large group.
fn message_of(entry: &Entry) -> Option<(Burst, u32)> {
    match entry.change {
        Change::Message { conversation, seq, inboxes, .. } => {
            Some((Burst::of_one(conversation, seq, entry.id), inboxes))
        }
        Change::Post { conversation, seq } => Some((Burst::of_one(conversation, seq, entry.id), 0)),
        _ => None,
    }
}

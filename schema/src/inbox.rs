//! A row of an inbox: one event, or a run of messages.
//!
//! A run is one conversation's messages whose ids and `seq`s follow one another with no gap, as
//! those of a sender who does not wait for each answer do. No other lane's id falls among them, so
//! rows stay in the order of their events. A row is stored under its last id.

use serde::{Deserialize, Serialize};
use tidings_protocol::EventId;

use crate::{Event, IdParts};

/// Runs are short, so that one page of rows never expands to many pages of events.
const LONGEST_RUN: u8 = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InboxRow {
    pub last: Event,
    /// How many messages of the run come before the last.
    earlier: u8,
}

impl From<Event> for InboxRow {
    fn from(last: Event) -> Self {
        Self { last, earlier: 0 }
    }
}

impl InboxRow {
    /// Adds the event if it continues this run, which ends at `end`. Returns whether it did.
    pub fn extend(&mut self, end: EventId, id: EventId, event: &Event) -> bool {
        let continues = matches!(
            (&self.last, event),
            (Event::Message { conversation: a, seq: last }, Event::Message { conversation: b, seq }) if a == b && last + 1 == *seq
        );
        let fits = continues
            && end.0 + 1 == id.0
            && end.lane() == id.lane()
            && self.earlier + 1 < LONGEST_RUN;
        if fits {
            (self.last, self.earlier) = (event.clone(), self.earlier + 1);
        }
        fits
    }

    /// The events of the row that is stored under `end`, oldest first.
    pub fn events(self, end: EventId) -> impl Iterator<Item = (EventId, Event)> {
        let message = if let Event::Message { conversation, seq } = self.last {
            Some((conversation, seq))
        } else {
            None
        };
        let earlier = (1..=u64::from(self.earlier)).rev().filter_map(move |back| {
            let (conversation, seq) = message?;
            Some((
                EventId(end.0.checked_sub(back)?),
                Event::Message { conversation, seq: seq.checked_sub(back)? },
            ))
        });
        earlier.chain([(end, self.last)])
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};
    use tidings_protocol::Kind;

    use super::*;
    use crate::ids;

    #[test]
    fn runs_give_back_exactly_the_events_that_went_in() {
        let mut random = StdRng::seed_from_u64(1);
        let (mut id, mut seq, mut conversation, mut events) =
            (0, 0, ids::named(Kind::Group, &[]), Vec::new());
        for _ in 0..10_000 {
            (id, seq) = (id + 1, seq + 1);
            match random.random_range(0..100) {
                0 => id += 1,
                1 => seq += 1,
                2 => conversation = ids::named(Kind::Group, &[&u64::to_be_bytes(id)]),
                3 => {
                    events.push((EventId(id), Event::Edited { conversation, seq, rev: 1 }));
                    continue;
                }
                _ => {}
            }
            events.push((EventId(id), Event::Message { conversation, seq }));
        }
        let mut rows: Vec<(EventId, InboxRow)> = Vec::new();
        for (id, event) in events.clone() {
            match rows.last_mut() {
                Some((end, run)) if run.clone().extend(*end, id, &event) => {
                    run.extend(std::mem::replace(end, id), id, &event);
                }
                _ => rows.push((id, event.into())),
            }
        }
        assert!(rows.len() < 1000 && rows.iter().all(|(_, run)| run.earlier < LONGEST_RUN));
        assert!(rows.into_iter().flat_map(|(end, run)| run.events(end)).eq(events));
    }
}

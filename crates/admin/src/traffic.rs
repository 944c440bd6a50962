//! Recent counts by user and by conversation, for `tidings top`, in slots of ten seconds.

use std::{collections::VecDeque, sync::Arc};

use foldhash::{HashMap, HashMapExt};
use parking_lot::Mutex;
use tidings_bus::{
    CommitNotification,
    messages::node::{Board, Counts, GetCounts, Subject},
};
use tidings_protocol::UserId;
use tidings_schema::Event;
use xxhash_rust::xxh3::xxh3_64;

pub const SLOT_MS: u64 = 10_000;
pub const LONGEST_WINDOW_MS: u64 = 300_000;
/// The most subjects per board and slot: what a hash table of 2^14 buckets holds without growing.
pub const SUBJECTS: usize = 14_336;
/// This many subjects fit one message between nodes, even with the longest names.
const SUBJECTS_PER_REPLY: usize = 5000;

/// Every node receives every commit, so each counts all messages. It counts only its own
/// refusals and costs.
#[derive(Default)]
pub struct Traffic([Mutex<Slots>; 5]);

/// Ordered oldest first. Each is in an `Arc`, so that a report can read it without the lock.
type Slots = VecDeque<Arc<Slot>>;

#[derive(Clone, Default)]
struct Slot {
    began_ms: u64,
    counts: HashMap<Subject, u32>,
    /// The most by which a count may be too low, because quiet subjects were dropped.
    shortfall: u64,
    has_gap: bool,
}

impl Slot {
    fn add(&mut self, subject: Subject, count: u32) {
        if self.counts.len() >= SUBJECTS && !self.counts.contains_key(&subject) {
            self.forget_the_quieter_half();
        }
        let known = self.counts.entry(subject).or_default();
        *known = known.saturating_add(count);
    }

    fn forget_the_quieter_half(&mut self) {
        let mut counts: Vec<_> = self.counts.values().copied().collect();
        let median = *counts.select_nth_unstable(SUBJECTS / 2).1;
        // The table is rebuilt, because one with many deleted buckets would grow.
        self.counts = self.counts.drain().filter(|(_, count)| *count > median).collect();
        self.shortfall += u64::from(median);
    }
}

impl Traffic {
    fn current<T>(
        &self,
        board: Board,
        now_ms: u64,
        change: impl FnOnce(&mut Slot) -> T,
    ) -> Option<T> {
        let (mut slots, began_ms) = (self.0[board as usize].lock(), now_ms - now_ms % SLOT_MS);
        slots.retain(|slot| slot.began_ms.abs_diff(began_ms) <= LONGEST_WINDOW_MS);
        if slots.back().is_none_or(|last| last.began_ms < began_ms) {
            slots.push_back(Arc::new(Slot { began_ms, ..Slot::default() }));
        }
        slots.back_mut().map(|slot| change(Arc::make_mut(slot)))
    }

    pub(crate) fn on_commit(&self, commit: &CommitNotification, now_ms: u64) {
        let messages =
            commit.events.deliveries.iter().filter_map(|delivery| match delivery.event {
                Event::Message { conversation, .. } => {
                    Some((conversation, delivery.message.as_ref()?))
                }
                _ => None,
            });
        self.current(Board::Conversations, now_ms, |slot| {
            slot.has_gap |= commit.after_gap;
            messages.clone().for_each(|(id, _)| slot.add(Subject::Conversation(id), 1));
        });
        self.current(Board::Senders, now_ms, |slot| {
            slot.has_gap |= commit.after_gap;
            let senders = messages.filter_map(|(_, message)| message.from.user());
            senders.for_each(|user| slot.add(Subject::User(user.clone()), 1));
        });
        // This drops the other boards' expired slots even if nothing is counted on them.
        for board in [Board::Throttled, Board::Storage, Board::Reach] {
            self.current(board, now_ms, |_| {});
        }
    }

    pub fn count(&self, board: Board, user: &UserId, count: u32, now_ms: u64) {
        self.current(board, now_ms, |slot| slot.add(Subject::User(user.clone()), count));
    }

    /// Sums one share of a board, or returns `None` if it is too large. It may block for milliseconds.
    pub(crate) fn counts(
        &self,
        GetCounts { board, since_ms, part, parts }: GetCounts,
    ) -> Option<Counts> {
        let slots = self.0[board as usize].lock().clone();
        let (mut sums, mut all) = (HashMap::<&Subject, u64>::new(), Counts::default());
        for slot in slots.iter().filter(|slot| slot.began_ms >= since_ms) {
            (all.shortfall, all.has_gap) =
                (all.shortfall + slot.shortfall, all.has_gap || slot.has_gap);
            for (subject, count) in &slot.counts {
                if hash(subject).checked_rem(parts) == Some(part) {
                    *sums.entry(subject).or_default() += u64::from(*count);
                }
            }
            if sums.len() > SUBJECTS_PER_REPLY {
                return None;
            }
        }
        Some(Counts {
            counts: sums.into_iter().map(|(subject, sum)| (subject.clone(), sum)).collect(),
            ..all
        })
    }
}

fn hash(subject: &Subject) -> u64 {
    xxh3_64(match subject {
        Subject::User(user) => user.as_bytes(),
        Subject::Conversation(conversation) => conversation.0.as_bytes(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn user(number: usize) -> UserId {
        format!("u{number}").parse().unwrap()
    }

    /// Returns the counts by user, and the shortfall.
    fn counted(traffic: &Traffic, since_ms: u64) -> (HashMap<Subject, u64>, u64) {
        let get =
            |part| traffic.counts(GetCounts { board: Board::Throttled, since_ms, part, parts: 8 });
        ((0..8).flat_map(|part| get(part).unwrap().counts).collect(), get(0).unwrap().shortfall)
    }

    #[test]
    fn a_window_has_its_slots_and_older_ones_are_forgotten() {
        let traffic = Traffic::default();
        for (count, at) in [(1, 9999), (2, 10_000), (4, 300_000)] {
            traffic.count(Board::Throttled, &user(0), count, at);
        }
        let since = |ms| counted(&traffic, ms).0[&Subject::User(user(0))];
        assert_eq!([0, 10_000, 20_000].map(since), [7, 6, 4]);
        traffic.count(Board::Throttled, &user(0), 8, 310_000);
        assert_eq!(since(0), 14);
    }

    #[test]
    fn past_the_bound_a_flooder_stays_and_no_count_is_short_by_more_than_is_said() {
        let (traffic, mut truth) = (Traffic::default(), HashMap::<Subject, u64>::new());
        let mut add = |number, count| {
            traffic.count(Board::Throttled, &user(number), count, 0);
            *truth.entry(Subject::User(user(number))).or_default() += u64::from(count);
        };
        (0..SUBJECTS).for_each(|number| add(number, 1));
        assert_eq!(counted(&traffic, 0).1, 0);
        assert_eq!(
            traffic.counts(GetCounts { board: Board::Throttled, since_ms: 0, part: 0, parts: 1 }),
            None
        );
        for number in 0..4 * SUBJECTS {
            add(number * 7 % (3 * SUBJECTS), number as u32 % 3 + 1);
            add(5, 1);
        }
        let (counts, shortfall) = counted(&traffic, 0);
        assert!(counts.len() <= SUBJECTS && (1..50).contains(&shortfall), "{shortfall}");
        for (subject, count) in truth {
            let shown = counts.get(&subject).copied().unwrap_or(0);
            assert!((shown..=shown + shortfall).contains(&count));
        }
    }
}

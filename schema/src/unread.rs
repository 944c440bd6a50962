//! A user's own messages among those that they have not read. They never count as unread.

use serde::{Deserialize, Serialize};

/// Keeps a membership row small. With one more run, the oldest two become one, so the messages
/// between them no longer count as unread. Nobody else sees them as read.
const MOST_RUNS: usize = 512;

/// Runs of consecutive `seq`s, each as its first and last, in order and with gaps between them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OwnMessages(Vec<(u64, u64)>);

impl OwnMessages {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, seq: u64) -> bool {
        let at = self.0.partition_point(|(_, last)| *last < seq);
        self.0.get(at).is_some_and(|(first, _)| *first <= seq)
    }

    /// Counts those above `after`, up to and including `through`.
    pub fn count_in(&self, after: u64, through: u64) -> u64 {
        let within = |&(first, last): &(u64, u64)| {
            last.min(through).saturating_sub(after.max(first.saturating_sub(1)))
        };
        self.0.iter().map(within).sum()
    }

    pub fn insert(&mut self, seq: u64) {
        self.0.insert(self.0.partition_point(|(first, _)| *first < seq), (seq, seq));
        self.0.dedup_by(|(first, last), (_, end)| {
            let is_joined = *first <= *end + 1;
            if is_joined {
                *end = (*last).max(*end);
            }
            is_joined
        });
        if self.0.len() > MOST_RUNS {
            self.0[0].1 = self.0.remove(1).1;
        }
    }

    /// Forgets those that a read mark has reached, and returns the mark, moved past them.
    pub fn pass(&mut self, mark: u64) -> u64 {
        let reached = self.0.partition_point(|(first, _)| *first <= mark + 1);
        self.0.drain(..reached).fold(mark, |mark, (_, last)| mark.max(last))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn beyond_the_limit_the_oldest_gap_closes() {
        let mut own = OwnMessages::default();
        (1..=MOST_RUNS as u64 + 1).for_each(|run| own.insert(2 * run));
        assert_eq!((own.0.len(), own.0[0], own.0[1]), (MOST_RUNS, (2, 4), (6, 6)));
    }
}

//! When to empty a journal, so that it keeps no message body for long.
//!
//! Trimming is not enough: NATS leaves purged entries in a file of up to 8 MiB for as long as one
//! later entry lives there. Only a purge of all removes the file. It comes just before an append,
//! when followers have had the longest to refill; one that is too late reads the store.

/// In microseconds. The commits' write timestamps serve as the clock.
const PERIOD: u64 = 5 * 60_000_000;
/// The delay after a failure, and for a new owner, which does not know when it was last emptied.
const SOON: u64 = 30_000_000;

#[derive(Default)]
pub(super) struct Emptying {
    checkpoint: Option<u64>,
    due: Option<u64>,
}

impl Emptying {
    /// The store has every commit up to here.
    pub fn allow(&mut self, checkpoint: u64) {
        self.checkpoint = Some(checkpoint);
    }

    /// Whether to try now, with a journal that ends at `last`.
    pub fn begin(&mut self, last: u64, stamp: u64) -> bool {
        let soon = stamp.saturating_add(SOON);
        let is_due = *self.due.get_or_insert(soon) <= stamp && self.checkpoint == Some(last);
        if is_due {
            self.due = Some(soon);
        }
        is_due
    }

    pub fn succeed(&mut self, stamp: u64) {
        self.due = Some(stamp.saturating_add(PERIOD));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_attempt_is_repeated_soon_and_a_good_one_after_the_period() {
        let mut emptying = Emptying::default();
        emptying.allow(7);
        let stamps = [0, SOON - 1, SOON, SOON + 1, 2 * SOON];
        assert_eq!(stamps.map(|at| emptying.begin(7, at)), [false, false, true, false, true]);
        emptying.succeed(2 * SOON);
        let next = 2 * SOON + PERIOD;
        assert_eq!([next - 1, next].map(|at| emptying.begin(7, at)), [false, true]);
    }
}

//! The size-tiered compaction policy.
//!
//! Keys are random, so a levelled tree would rewrite a large level for every few runs, and each
//! message would cost more as the data grew. Here runs are merged only with runs of a similar size.

/// The number of runs that make a merge worth its cost. Every read looks in each run.
const RUNS_PER_MERGE: usize = 6;
/// Up to this size a table is cheap to rewrite, so it is kept in few runs.
const SMALL_BYTES: u64 = 8 << 20;

/// A tier is an even level of fjall's seven. A merge writes to the odd level below it, so that its
/// output stays older than the runs that arrive meanwhile. The output then moves to the next tier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    Flushed,
    Middle,
    /// Its runs are merged with all older rows. Only this merge drops tombstones.
    Last,
}

impl Tier {
    pub const ALL: [Self; 3] = [Self::Flushed, Self::Middle, Self::Last];

    pub fn level(self) -> u8 {
        2 * self as u8
    }

    pub fn next_level(self) -> u8 {
        self.level() + 2
    }

    pub fn output_level(self) -> u8 {
        if self == Self::Last { self.next_level() } else { self.level() + 1 }
    }

    pub fn is_due(self, runs: usize, table_bytes: u64) -> bool {
        let is_cheap = self != Self::Flushed && table_bytes <= SMALL_BYTES;
        runs >= if is_cheap { 1 } else { RUNS_PER_MERGE }
    }
}

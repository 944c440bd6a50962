//! When a table's runs are merged.
//!
//! Keys are random, so a levelled tree would rewrite a large level for every few runs, and a message
//! would cost more the more there are. Here runs of a like size are merged with each other only.

/// The runs that make a merge worth its cost. Every read looks in each run.
const RUNS_PER_MERGE: usize = 6;
/// Up to this size a table is cheap to rewrite, so it is kept in few runs.
const SMALL_BYTES: u64 = 8 << 20;

/// A tier is an even level of fjall's seven. A merge writes to the odd level below it, which keeps its
/// output behind the runs that arrive meanwhile, and that then moves on to the next tier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    Settled,
    Middle,
    /// Its runs are merged with all older rows, which alone gets rid of tombstones.
    Last,
}

impl Tier {
    pub const ALL: [Self; 3] = [Self::Settled, Self::Middle, Self::Last];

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
        let is_cheap = self != Self::Settled && table_bytes <= SMALL_BYTES;
        runs >= if is_cheap { 1 } else { RUNS_PER_MERGE }
    }
}

//! The situations round a group's crossing that a run of many seeds must come across.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use clap::ValueEnum;

/// Fewer seeds may miss a situation by chance.
const ENOUGH_SEEDS: u64 = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Situation {
    /// A connected device got the crossing as it happened.
    LiveOverCrossing,
    /// A device left before the crossing, and resumed after it.
    ResumeOverCrossing,
    JoinThatCrosses,
    JoinAfterCrossing,
    /// A member joined before the crossing, and left after it.
    SpanOverCrossing,
    Leave,
    /// An edit, deletion or reaction concerned a message from before a member joined.
    HiddenRevision,
    ShownRevision,
    JoinInACrowd,
    ReactionInACrowd,
    JoinAfterACrowd,
}

impl Situation {
    /// The line by which a seed's process reports it.
    pub fn line(self) -> String {
        format!("covered {self:?}")
    }

    pub fn all_in(output: &[u8]) -> BTreeSet<Self> {
        let output = String::from_utf8_lossy(output);
        let last: Vec<_> = output.lines().rev().take(Self::value_variants().len()).collect();
        Self::value_variants().iter().copied().filter(|one| last.contains(&&*one.line())).collect()
    }
}

/// `covered` has the situations of each seed.
pub fn check(covered: &[BTreeSet<Situation>]) -> Result<()> {
    for situation in Situation::value_variants() {
        let seeds = covered.iter().filter(|own| own.contains(situation)).count();
        println!("{situation:?} in {seeds} seeds");
        ensure!(seeds > 0 || (covered.len() as u64) < ENOUGH_SEEDS, "no seed had {situation:?}");
    }
    Ok(())
}

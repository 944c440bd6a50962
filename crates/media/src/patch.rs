//! A change to a file that keeps its size.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Fills a range with one byte, so that blanking a large block takes no more memory than blanking a small one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patch {
    pub(crate) range: Range<u64>,
    pub(crate) fill: u8,
}

impl Patch {
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// Overwrites whatever the patch covers of `piece`, which starts at `piece_offset` in the file.
    pub fn apply(&self, piece: &mut [u8], piece_offset: u64) {
        let index =
            |offset: u64| offset.saturating_sub(piece_offset).min(piece.len() as u64) as usize;
        let covered = index(self.range.start)..index(self.range.end);
        piece.get_mut(covered).unwrap_or_default().fill(self.fill);
    }
}

/// Whether the patches are sorted, do not overlap, and lie inside a file of this size.
pub(crate) fn fit(patches: &[Patch], size: u64) -> bool {
    patches.iter().all(|patch| !patch.range.is_empty() && patch.range.end <= size)
        && patches.array_windows().all(|[first, second]| first.range.end <= second.range.start)
}

//! How much of a journal to keep below its checkpoint, for followers that missed a commit.

const KEEP_ENTRIES: u64 = 1024;
const KEEP_BYTES: u64 = 32 << 20;
/// At least this many entries are kept, however large they are.
const LEAST_ENTRIES: u64 = 16;

/// What a writer has added since the journal's size was last looked at.
#[derive(Default)]
pub(super) struct Growth {
    entries: u64,
    bytes: u64,
}

impl Growth {
    /// A new owner does not know what earlier ones left.
    pub const UNKNOWN: Self = Self { entries: KEEP_ENTRIES, bytes: 0 };

    pub fn add(&mut self, bytes: usize) {
        self.entries += 1;
        self.bytes += bytes as u64;
    }

    pub fn is_worth_checking(&self) -> bool {
        self.entries >= KEEP_ENTRIES / 4 || self.bytes >= KEEP_BYTES / 4
    }
}

/// The first sequence to keep, once the journal holds twice what it should. Sizes are taken to be
/// even, so ask again after purging.
pub(super) fn cut(first: u64, entries: u64, bytes: u64, checkpoint: u64) -> Option<u64> {
    if entries <= 2 * KEEP_ENTRIES && bytes <= 2 * KEEP_BYTES {
        return None;
    }
    let fitting = entries.saturating_mul(KEEP_BYTES) / bytes.max(1);
    checkpoint.checked_sub(fitting.clamp(LEAST_ENTRIES, KEEP_ENTRIES)).filter(|cut| *cut > first)
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    #[test]
    fn the_tail_stays_bounded_and_is_purged_seldom() {
        let (tick, large) = (40, 700_000);
        let sizes = [(5000, tick), (1000, large), (3000, tick), (200, large)]
            .into_iter()
            .flat_map(|(count, size)| std::iter::repeat_n(size, count));
        let (mut kept, mut growth, mut purges) = (VecDeque::new(), Growth::default(), 0);
        let (mut first, mut bytes) = (1, 0);
        for (size, checkpoint) in sizes.zip(1..) {
            kept.push_back(size);
            bytes += size;
            growth.add(size as usize);
            if growth.is_worth_checking() {
                growth = Growth::default();
                while let Some(cut) = cut(first, kept.len() as u64, bytes, checkpoint) {
                    bytes -= kept.drain(..(cut - first) as usize).sum::<u64>();
                    (first, purges) = (cut, purges + 1);
                    assert!(cut + LEAST_ENTRIES <= checkpoint);
                }
            }
            assert!(kept.len() <= 2304 && bytes <= 73 << 20, "{} {bytes}", kept.len());
        }
        assert!((10..60).contains(&purges), "{purges}");
    }

    #[test]
    fn what_is_not_yet_applied_is_never_cut() {
        assert_eq!(cut(1, 9000, 9 << 30, 10), None);
        assert_eq!(cut(1, 9000, 9000, 2000), Some(976));
    }
}

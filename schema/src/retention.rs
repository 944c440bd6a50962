//! How far back a lane's inbox rows are sure to exist.

use serde::{Deserialize, Serialize};

/// A row's expiry is fixed when it is written, so a longer setting does not save older rows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retention {
    floor_ms: u64,
    keep_ms: Option<u64>,
    /// Earlier, shorter settings that still apply, as (time of the last row, how long it is kept).
    earlier: Vec<(u64, u64)>,
}

impl Retention {
    /// The time from which all events still exist. It never falls, even if the clock does.
    pub fn floor_ms(&self, now_ms: u64) -> u64 {
        let periods = self.earlier.iter().copied().chain(self.keep_ms.map(|keep| (u64::MAX, keep)));
        periods
            .map(|(until, keep)| until.min(now_ms.saturating_sub(keep)))
            .fold(self.floor_ms, u64::max)
    }

    /// The setting at the lane's last commit.
    pub fn keep_ms(&self) -> Option<u64> {
        self.keep_ms
    }

    /// Called before each commit, with the setting and the time of the lane's last id.
    pub fn update(&mut self, keep_ms: u64, last_id_ms: u64, now_ms: u64) {
        if let Some(shorter) = self.keep_ms.replace(keep_ms).filter(|old| *old < keep_ms) {
            self.earlier.push((last_id_ms + 1, shorter));
        }
        self.floor_ms = self.floor_ms(now_ms);
        self.earlier.retain(|(until, _)| *until > self.floor_ms);
    }

    /// When a row written at `at_ms` may be dropped. That is a little after readers stop relying on
    /// it, since the database's clock may differ from theirs.
    pub fn expiry_ms(&self, at_ms: u64) -> Option<u64> {
        self.keep_ms.map(|keep| {
            at_ms.saturating_add(keep).saturating_add((keep / 10).clamp(10_000, 600_000))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_floor_never_falls() {
        let mut retention = Retention::default();
        retention.update(100, 0, 1000);
        assert_eq!((retention.floor_ms(1050), retention.floor_ms(500)), (950, 900));
    }

    #[test]
    fn a_longer_setting_holds_only_for_later_rows() {
        let mut retention = Retention::default();
        retention.update(100, 0, 1000);
        retention.update(5000, 1000, 1010);
        assert_eq!([1050, 3000, 7000].map(|now| retention.floor_ms(now)), [950, 1001, 2000]);
    }

    #[test]
    fn an_earlier_setting_is_kept_only_while_it_binds() {
        let mut retention = Retention::default();
        for (keep_ms, now_ms, kept) in
            [(100, 1000, 0), (100, 1001, 0), (900, 1002, 1), (900, 1101, 0)]
        {
            retention.update(keep_ms, 1000, now_ms);
            assert_eq!(retention.earlier.len(), kept, "{now_ms}");
        }
    }

    #[test]
    fn a_row_outlives_the_setting_by_a_tenth_within_bounds() {
        let mut retention = Retention::default();
        assert_eq!(retention.expiry_ms(5), None);
        for (keep_ms, spare_ms) in [(1000, 10_000), (200_000, 20_000), (9_000_000, 600_000)] {
            retention.update(keep_ms, 0, 0);
            assert_eq!(retention.expiry_ms(5), Some(5 + keep_ms + spare_ms));
        }
    }
}

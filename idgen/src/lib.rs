//! Snowflake ids: 41 bits of milliseconds since 2026-01-01 UTC, 10 of lane, 12 of sequence.

mod clock;

pub use clock::Clock;

/// 2026-01-01T00:00:00Z in Unix milliseconds.
pub const EPOCH_MS: u64 = 1_767_225_600_000;
pub const MAX_LANES: u16 = 1 << LANE_BITS;
pub const MAX_SEQUENCE: u16 = (1 << SEQUENCE_BITS) - 1;

const LANE_BITS: u32 = 10;
const SEQUENCE_BITS: u32 = 12;
const TIME_SHIFT: u32 = LANE_BITS + SEQUENCE_BITS;
const MAX_TIME: u64 = (1 << 41) - 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Snowflake(pub u64);

impl Snowflake {
    /// Times outside the 69 years that an id can hold are clamped.
    pub fn from_parts(unix_ms: u64, lane: u16, sequence: u16) -> Self {
        let time = unix_ms.saturating_sub(EPOCH_MS).min(MAX_TIME);
        let lane = u64::from(lane % MAX_LANES);
        Self(time << TIME_SHIFT | lane << SEQUENCE_BITS | u64::from(sequence & MAX_SEQUENCE))
    }

    pub fn unix_ms(self) -> u64 {
        (self.0 >> TIME_SHIFT) + EPOCH_MS
    }

    pub fn lane(self) -> u16 {
        (self.0 >> SEQUENCE_BITS) as u16 % MAX_LANES
    }

    pub fn sequence(self) -> u16 {
        self.0 as u16 & MAX_SEQUENCE
    }

    /// The id that follows this one in `lane`.
    ///
    /// It never waits. If the clock stepped back or a millisecond is full, ids continue from the
    /// last one until the clock catches up.
    pub fn next(self, lane: u16, now_ms: u64) -> Self {
        if now_ms > self.unix_ms() {
            Self::from_parts(now_ms, lane, 0)
        } else if self.sequence() < MAX_SEQUENCE {
            Self::from_parts(self.unix_ms(), lane, self.sequence() + 1)
        } else {
            Self::from_parts(self.unix_ms() + 1, lane, 0)
        }
    }

    /// The greatest id of `lane` that is not above this one, or the lane's first.
    pub fn floor_in(self, lane: u16) -> Self {
        match lane.cmp(&self.lane()) {
            std::cmp::Ordering::Equal => self,
            std::cmp::Ordering::Less => Self::from_parts(self.unix_ms(), lane, MAX_SEQUENCE),
            std::cmp::Ordering::Greater if self.unix_ms() == EPOCH_MS => {
                Self::from_parts(0, lane, 0)
            }
            std::cmp::Ordering::Greater => Self::from_parts(self.unix_ms() - 1, lane, MAX_SEQUENCE),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    const NOW: u64 = 1_798_200_000_000;

    #[test]
    fn layout_is_fixed() {
        let id = Snowflake::from_parts(EPOCH_MS + 1, 2, 3);
        assert_eq!(id.0, (1 << 22) + (2 << 12) + 3);
        assert_eq!((id.unix_ms(), id.lane(), id.sequence()), (EPOCH_MS + 1, 2, 3));
        assert_eq!(Snowflake::from_parts(u64::MAX, 1023, 4095).0, u64::MAX >> 1);
    }

    #[test]
    fn a_full_millisecond_borrows_the_next() {
        let mut id = Snowflake::default();
        for _ in 0..4097 {
            id = id.next(7, NOW);
        }
        assert_eq!((id.unix_ms(), id.lane(), id.sequence()), (NOW + 1, 7, 0));
    }

    #[test]
    fn a_clock_five_seconds_behind_continues_from_the_last_id() {
        let stored = Snowflake::from_parts(NOW, 0, 9);
        assert_eq!(stored.next(0, NOW - 5000), Snowflake::from_parts(NOW, 0, 10));
        assert_eq!(stored.next(0, NOW + 1), Snowflake::from_parts(NOW + 1, 0, 0));
    }

    #[test]
    fn ids_rise_whatever_the_clock_does() {
        let mut rng = StdRng::seed_from_u64(1);
        let (mut last, mut now) = (Snowflake::default(), NOW);
        for _ in 0..100_000 {
            if rng.random_ratio(1, 5000) {
                now = now + rng.random_range(0..10_000) - 5000;
            }
            let id = last.next(1023, if rng.random_ratio(1, 100) { 0 } else { now });
            assert!(id > last);
            assert_eq!(id.lane(), 1023);
            last = id;
        }
    }

    #[test]
    fn floor_in_is_the_last_id_of_the_lane_up_to_here() {
        let id = Snowflake::from_parts(NOW, 5, 9);
        assert_eq!(id.floor_in(5), id);
        assert_eq!(id.floor_in(4), Snowflake::from_parts(NOW, 4, MAX_SEQUENCE));
        assert_eq!(id.floor_in(6), Snowflake::from_parts(NOW - 1, 6, MAX_SEQUENCE));
        assert_eq!(Snowflake::default().floor_in(6), Snowflake::from_parts(EPOCH_MS, 6, 0));
    }
}

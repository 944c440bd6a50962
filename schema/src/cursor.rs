//! A reader's position in every lane.

use std::{fmt, str::FromStr};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use tidings_idgen::{EPOCH_MS, MAX_LANES, MAX_SEQUENCE, Snowflake};
use tidings_protocol::EventId;
use xxhash_rust::xxh3::xxh3_64;

use crate::IdParts;

const VERSION: u8 = 1;
const CHECK_BYTES: usize = 4;

/// Ids of different lanes commit out of order, so a cursor holds the last id seen in each lane.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub epoch: u32,
    lanes: Box<[EventId]>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("this is not a cursor that the server gave out; pass one on unchanged")]
pub struct GarbledCursor;

impl Cursor {
    /// Each id is rounded down to one of its own lane.
    pub fn new(epoch: u32, ids: impl IntoIterator<Item = EventId>) -> Self {
        Self {
            epoch,
            lanes: ids.into_iter().zip(0..).map(|(id, lane)| floor_in(id, lane)).collect(),
        }
    }

    pub fn lanes(&self) -> &[EventId] {
        &self.lanes
    }

    pub fn lowest(&self) -> EventId {
        self.lanes.iter().copied().min().unwrap_or_default()
    }

    pub fn highest(&self) -> EventId {
        self.lanes.iter().copied().max().unwrap_or_default()
    }

    pub fn has_seen(&self, id: EventId) -> bool {
        self.lanes.get(usize::from(id.lane())).is_some_and(|last| id <= *last)
    }

    /// Whether this has seen everything that `other` has.
    pub fn covers(&self, other: &Self) -> bool {
        other.lanes.iter().all(|id| self.has_seen(*id))
    }

    pub fn advance(&mut self, id: EventId) {
        if let Some(last) = self.lanes.get_mut(usize::from(id.lane())) {
            *last = id.max(*last);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.lanes.iter().for_each(|id| self.advance(*id));
    }

    /// Advances past a page that was read in id order and ended at `end`, but not beyond `goal`.
    pub fn pass(&mut self, end: EventId, goal: &Self) {
        for (limit, lane) in goal.lanes.iter().zip(0..) {
            self.advance(floor_in(end, lane).min(*limit));
        }
    }
}

fn floor_in(id: EventId, lane: u16) -> EventId {
    EventId(Snowflake(id.0).floor_in(lane).0)
}

/// A cursor's wire form. Each lane's time is stored as its distance from the newest, which ticks
/// keep small.
#[derive(Serialize, Deserialize)]
struct Packed {
    version: u8,
    epoch: [u8; 4],
    newest_ms: u64,
    lanes: Vec<(u64, u16)>,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let newest = self.highest().unix_ms();
        let lanes = self
            .lanes
            .iter()
            .map(|id| (newest - id.unix_ms(), Snowflake(id.0).sequence()))
            .collect();
        let packed = Packed {
            version: VERSION,
            epoch: self.epoch.to_be_bytes(),
            newest_ms: newest - EPOCH_MS,
            lanes,
        };
        let mut bytes =
            postcard::to_extend(&packed, Vec::with_capacity(32)).map_err(|_| fmt::Error)?;
        bytes.extend(check(&bytes));
        base64::display::Base64Display::new(&bytes, &URL_SAFE_NO_PAD).fmt(f)
    }
}

impl FromStr for Cursor {
    type Err = GarbledCursor;

    fn from_str(text: &str) -> Result<Self, GarbledCursor> {
        let bytes = URL_SAFE_NO_PAD.decode(text).map_err(|_| GarbledCursor)?;
        // Without the checksum, a damaged cursor could look like a later position and skip events.
        let (content, _) = bytes
            .split_last_chunk()
            .filter(|(content, sum)| check(content) == **sum)
            .ok_or(GarbledCursor)?;
        let packed: Packed = postcard::from_bytes(content).map_err(|_| GarbledCursor)?;
        if packed.version != VERSION || !(1..=usize::from(MAX_LANES)).contains(&packed.lanes.len())
        {
            return Err(GarbledCursor);
        }
        let lanes = packed.lanes.into_iter().zip(0..).map(|((behind, sequence), lane)| {
            let unix_ms = packed.newest_ms.checked_sub(behind)?.checked_add(EPOCH_MS)?;
            (sequence <= MAX_SEQUENCE)
                .then(|| EventId(Snowflake::from_parts(unix_ms, lane, sequence).0))
        });
        Ok(Self {
            epoch: u32::from_be_bytes(packed.epoch),
            lanes: lanes.collect::<Option<_>>().ok_or(GarbledCursor)?,
        })
    }
}

fn check(bytes: &[u8]) -> [u8; CHECK_BYTES] {
    (xxh3_64(bytes) as u32).to_be_bytes()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    const NOW: u64 = 1_798_200_000_000;

    fn random_id(rng: &mut StdRng, lane: u16) -> EventId {
        EventId(
            Snowflake::from_parts(NOW + rng.random_range(0..20), lane, rng.random_range(0..3)).0,
        )
    }

    fn random_cursor(rng: &mut StdRng, lanes: u16) -> Cursor {
        Cursor::new(7, (0..lanes).map(|lane| random_id(rng, lane)))
    }

    #[test]
    fn text_is_short_and_any_damage_is_noticed() {
        let mut rng = StdRng::seed_from_u64(1);
        for (lanes, longest) in [(1, 26), (16, 66)] {
            let cursor = random_cursor(&mut rng, lanes);
            let text = cursor.to_string();
            assert!(text.len() <= longest, "{text}");
            assert_eq!(text.parse(), Ok(cursor));
            for at in 0..text.len() {
                assert_eq!(text[..at].parse::<Cursor>(), Err(GarbledCursor));
                let mut damaged = text.clone();
                damaged.replace_range(at..=at, if &text[at..=at] == "A" { "Q" } else { "A" });
                assert_eq!(damaged.parse::<Cursor>(), Err(GarbledCursor));
            }
        }
    }

    #[test]
    fn paging_then_going_live_shows_every_unseen_id_once() {
        let mut rng = StdRng::seed_from_u64(2);
        for _ in 0..300 {
            let mut ids: Vec<_> = (0..60).map(|index| random_id(&mut rng, index % 4)).collect();
            ids.sort();
            ids.dedup();
            let (start, goal) = (random_cursor(&mut rng, 4), random_cursor(&mut rng, 4));
            let (mut cursor, mut shown) = (start.clone(), Vec::<&EventId>::new());
            loop {
                let page: Vec<_> = ids
                    .iter()
                    .filter(|id| !cursor.has_seen(**id) && goal.has_seen(**id))
                    .take(3)
                    .collect();
                let Some(end) = page.last() else { break };
                cursor.pass(**end, &goal);
                cursor = cursor.to_string().parse().unwrap();
                shown.extend(page);
            }
            cursor.merge(&goal);
            shown.extend(ids.iter().filter(|id| !cursor.has_seen(**id)));
            shown.sort();
            assert_eq!(shown, ids.iter().filter(|id| !start.has_seen(**id)).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_right_checksum_does_not_save_a_wrong_version_or_shape() {
        let is_taken = |version, lanes| {
            let packed = Packed { version, epoch: [0; 4], newest_ms: 5, lanes };
            let mut bytes = postcard::to_extend(&packed, Vec::new()).unwrap();
            bytes.extend(check(&bytes));
            URL_SAFE_NO_PAD.encode(bytes).parse::<Cursor>().is_ok()
        };
        assert!(is_taken(VERSION, vec![(5, MAX_SEQUENCE); 1024]));
        assert!(!is_taken(VERSION + 1, vec![(0, 0)]));
        for lanes in [vec![], vec![(0, 0); 1025], vec![(6, 0)], vec![(0, MAX_SEQUENCE + 1)]] {
            assert!(!is_taken(VERSION, lanes));
        }
    }

    #[test]
    fn a_page_moves_every_lane_up_to_its_end_but_not_past_the_goal() {
        let id = |ms, lane, sequence| EventId(Snowflake::from_parts(NOW + ms, lane, sequence).0);
        let mut cursor = Cursor::new(7, [id(0, 0, 0), id(0, 1, 0), id(0, 2, 0)]);
        cursor.pass(id(5, 1, 3), &Cursor::new(7, [id(9, 0, 0), id(9, 1, 0), id(2, 2, 0)]));
        assert_eq!(cursor.lanes(), [id(5, 0, MAX_SEQUENCE), id(5, 1, 3), id(2, 2, 0)]);
        assert_eq!((cursor.lowest(), cursor.highest()), (id(2, 2, 0), id(5, 1, 3)));
        cursor.merge(&Cursor::new(7, [id(1, 0, 0), id(9, 1, 0), id(1, 2, 0)]));
        assert_eq!(cursor.lanes(), [id(5, 0, MAX_SEQUENCE), id(9, 1, 0), id(2, 2, 0)]);
    }
}

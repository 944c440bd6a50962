//! Ranges of keys or tokens, and where to cut one that holds too many tombstones.
//!
//! The database does not say where its tombstones are, so only a failed read locates them. That is
//! costly, and a read of an empty piece is cheap. So a range is cut into many pieces, not into two.

use std::{iter, ops::Bound};

use tidings_protocol::limits::USER_BYTES;
use tidings_schema::row::{Part, PartType, Range};

const PIECES: u128 = 32;

/// A place in a partition or on the token ring. It need not be a valid key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Point {
    Token(i64),
    Number(i64),
    Id(u128),
    Text(String),
}

impl Point {
    fn of(part: &Part) -> Option<Self> {
        match part {
            Part::None => None,
            Part::Number(number) => Some(Self::Number((*number).try_into().unwrap_or(i64::MAX))),
            Part::Id(id) => Some(Self::Id(u128::from_be_bytes(*id))),
            Part::Text(name) => Some(Self::Text(name.to_string())),
        }
    }

    /// The value in CQL's encoding.
    pub fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Token(number) | Self::Number(number) => number.to_be_bytes().into(),
            Self::Id(id) => id.to_be_bytes().into(),
            Self::Text(text) => text.as_bytes().into(),
        }
    }

    /// An earlier point, such that no key lies between the two.
    pub fn before(&self) -> Self {
        match self {
            Self::Token(token) => Self::Token(token.saturating_sub(1)),
            Self::Number(number) => Self::Number(number.saturating_sub(1)),
            Self::Id(id) => Self::Id(id.saturating_sub(1)),
            Self::Text(text) => {
                let mut text = text.clone();
                match text.pop().and_then(|last| ('\0'..last).next_back()) {
                    Some(lower) => Self::Text(after_all_starting_with(text + &lower.to_string())),
                    None => Self::Text(text),
                }
            }
        }
    }
}

/// The first `limit` rows from `low` to `high`, with both ends included.
#[derive(Clone, Debug)]
pub struct Span {
    pub low: Point,
    pub high: Point,
    pub descending: bool,
    pub limit: usize,
}

impl Span {
    /// The span includes an end that the range excludes, so its limit is one higher for each.
    pub fn of(range: &Range, item: PartType) -> Self {
        let end = |bound: &Bound<Part>| match bound {
            Bound::Included(part) | Bound::Excluded(part) => Point::of(part),
            Bound::Unbounded => None,
        };
        let (lowest, highest) = match item {
            PartType::None | PartType::Number => (Point::Number(0), Point::Number(i64::MAX)),
            PartType::Id => (Point::Id(0), Point::Id(u128::MAX)),
            PartType::Text => {
                (Point::Text("\0".into()), Point::Text(after_all_starting_with(String::new())))
            }
        };
        let ends = [&range.low, &range.high].into_iter();
        let excluded = ends.filter(|bound| matches!(bound, Bound::Excluded(_))).count();
        Self {
            low: end(&range.low).unwrap_or(lowest),
            high: end(&range.high).unwrap_or(highest),
            descending: range.descending,
            limit: range.limit.saturating_add(excluded),
        }
    }

    /// The points at which new pieces start, above `low` and up to `high`. There are none only if
    /// the span has room for hardly any keys.
    pub fn cuts(&self) -> Vec<Point> {
        let between = |low: i64, high: i64| {
            offsets(high.abs_diff(low).into()).map(move |by| low.wrapping_add_unsigned(by as u64))
        };
        match (&self.low, &self.high) {
            (low, high) if low >= high => Vec::new(),
            (&Point::Token(low), &Point::Token(high)) => {
                between(low, high).map(Point::Token).collect()
            }
            (&Point::Number(low), &Point::Number(high)) => {
                between(low, high).map(Point::Number).collect()
            }
            (Point::Id(low), Point::Id(high)) => {
                offsets(high - low).map(|by| Point::Id(low + by)).collect()
            }
            (Point::Text(low), Point::Text(high)) => text_cuts(low, high),
            _ => Vec::new(),
        }
    }
}

/// Cuts on both sides of each prefix of a name. However long a prefix the tombstones share with
/// this name, they then lie in a piece that has that prefix.
pub fn cuts_around(name: &str) -> impl Iterator<Item = Point> {
    name.char_indices().flat_map(move |(at, letter)| {
        (letter..=char::MAX).take(2).map(move |last| Point::Text(format!("{}{last}", &name[..at])))
    })
}

/// Evenly spaced numbers from 1 to `width`.
fn offsets(width: u128) -> impl Iterator<Item = u128> {
    let step = width / PIECES + 1;
    (1..PIECES).map(move |piece| piece * step).take_while(move |offset| *offset <= width)
}

/// Cuts at the first character in which the ends differ. Each printable ASCII character gets its
/// own piece, so that one failed read finds one more character of a common prefix.
fn text_cuts(low: &str, high: &str) -> Vec<Point> {
    let lows = low.chars().chain(iter::repeat('\0'));
    let Some(((at, last), first)) = high.char_indices().zip(lows).find(|((_, a), b)| a != b) else {
        return Vec::new();
    };
    let usual = (' '..='\u{80}').chain(['\u{800}', '\u{10000}']);
    let mut letters: Vec<_> = usual.filter(|letter| first < *letter && *letter <= last).collect();
    if letters.is_empty() {
        let codes = offsets((last as u32 - first as u32).into()).map(|by| first as u32 + by as u32);
        // The surrogates are no characters.
        letters.extend(codes.map(|code| char::from_u32(code).unwrap_or('\u{E000}')));
    }
    letters.iter().map(|letter| Point::Text(format!("{}{letter}", &high[..at]))).collect()
}

/// Pads a prefix with the highest character, until it is longer than any name.
fn after_all_starting_with(mut prefix: String) -> String {
    while prefix.len() <= USER_BYTES {
        prefix.push(char::MAX);
    }
    prefix
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often the piece that holds both keys must be cut until they are apart.
    fn cuts_to_part(item: PartType, hint: &str, keys: [Point; 2]) -> usize {
        let mut span = Span::of(&Range::first(1), item);
        let mut cuts = Vec::from_iter(cuts_around(hint));
        for round in 0..1000 {
            for cut in cuts {
                assert!(cut.before() < cut && !(cut.before() < keys[0] && keys[0] < cut));
                if cut <= keys[0] {
                    span.low = span.low.max(cut);
                } else {
                    span.high = span.high.min(cut.before());
                }
            }
            assert!(span.low <= keys[0] && keys[0] <= span.high);
            if span.high < keys[1] {
                return round;
            }
            cuts = span.cuts();
            assert!(!cuts.is_empty(), "{span:?}");
            assert!(cuts.iter().all(|cut| span.low < *cut && *cut <= span.high), "{span:?}");
        }
        panic!("the cuts never part {keys:?}");
    }

    #[test]
    fn neighbouring_numbers_and_ids_are_parted() {
        for low in [0, 1 << 40, i64::MAX - 1] {
            assert!(cuts_to_part(PartType::Number, "", [low, low + 1].map(Point::Number)) <= 13);
        }
        for low in [0, u128::MAX - 1] {
            assert!(cuts_to_part(PartType::Id, "", [low, low + 1].map(Point::Id)) <= 26);
        }
    }

    #[test]
    fn a_common_prefix_costs_one_cut_for_each_letter_or_none_if_a_name_shows_it() {
        let prefix = "org/7f3a:ticket ".repeat(7);
        let keys = || ["1", "2"].map(|end| Point::Text(format!("{prefix}{end}")));
        assert_eq!(cuts_to_part(PartType::Text, "", keys()), prefix.len() + 1);
        assert_eq!(cuts_to_part(PartType::Text, &format!("{prefix}9"), keys()), 1);
    }

    #[test]
    fn names_in_any_script_are_parted() {
        for prefix in ["\0\u{1}", "é名🙂", "\u{D7FF}\u{E000}", "\u{10FFFF}\u{7F}\u{80}"] {
            for ends in [["", "a"], ["\u{D7FF}", "\u{E000}"], ["\u{10FFFE}", "\u{10FFFF}"]] {
                let keys = ends.map(|end| Point::Text(format!("{prefix}{end}")));
                assert!(cuts_to_part(PartType::Text, "", keys) <= 20);
            }
        }
    }
}

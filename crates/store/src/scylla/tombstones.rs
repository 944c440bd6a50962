//! Reads a range in pieces, because Cassandra refuses a read that meets over 100,000 tombstones.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Bound::{Excluded, Included},
    time::Duration,
};

use parking_lot::Mutex;
use scylla::{response::query_result::QueryResult, statement::prepared::PreparedStatement};
use tidings_schema::{row::PartitionKey, tables::Table};
use tokio::time::Instant;

use super::{
    damage::{ReadError, ReadResult},
    span::{Point, Span},
};

/// Compaction drops the tombstones in the end, and then one read is enough again.
const REMEMBERED_FOR: Duration = Duration::from_secs(3600);
const REMEMBERED_CUTS: usize = 100_000;

/// What a span is a range of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Partition(PartitionKey),
    /// The tokens of a table.
    Ring(Table),
    /// The items of a partition of which only the token is known.
    Token(Table, i64),
}

pub struct Piece<T> {
    pub rows: Vec<T>,
    /// Whether the database warned of the number of tombstones.
    pub is_dense: bool,
}

/// Where ranges had to be cut. Later reads start from these cuts, so they need not fail first, and
/// a read that was given up halfway has not searched in vain.
#[derive(Default)]
pub struct KnownCuts(Mutex<HashMap<Place, (Instant, BTreeSet<Point>)>>);

impl KnownCuts {
    pub fn has(&self, place: &Place) -> bool {
        self.0.lock().get(place).is_some_and(|(at, _)| at.elapsed() < REMEMBERED_FOR)
    }

    /// Reads a span with `read`, which gets smaller spans for as long as it meets too many tombstones.
    pub async fn read<T, F: Future<Output = ReadResult<Piece<T>>>>(
        &self,
        place: &Place,
        mut rest: Span,
        mut cuts: BTreeSet<Point>,
        read: impl Fn(Span) -> F,
    ) -> ReadResult<Vec<T>> {
        cuts.extend(self.0.lock().get(place).into_iter().flat_map(|(_, known)| known).cloned());
        // The cut that was passed last, if the piece before it was whole and had few tombstones.
        let (mut rows, mut after_sparse, mut is_first) = (Vec::new(), None, true);
        while rest.low <= rest.high {
            let (span, cut) = first_piece(&rest, &cuts);
            let piece = match read(span.clone()).await {
                Err(ReadError::Tombstones) if !span.cuts().is_empty() => {
                    cuts.extend(span.cuts());
                    self.remember(place, &cuts);
                    continue;
                }
                piece => piece?,
            };
            rest.limit = rest.limit.saturating_sub(piece.rows.len());
            rows.extend(piece.rows);
            let Some(cut) = cut.filter(|_| rest.limit > 0) else { break };
            let is_sparse = !std::mem::take(&mut is_first) && !piece.is_dense;
            if let Some(needless) = after_sparse.filter(|_| is_sparse) {
                cuts.remove(&needless);
            }
            after_sparse = is_sparse.then(|| cut.clone());
            if rest.descending { rest.high = cut.before() } else { rest.low = cut }
        }
        if !cuts.is_empty() {
            self.remember(place, &cuts);
        }
        Ok(rows)
    }

    fn remember(&self, place: &Place, cuts: &BTreeSet<Point>) {
        let mut known = self.0.lock();
        known.retain(|_, (at, _)| at.elapsed() < REMEMBERED_FOR);
        let since = known.remove(place).map_or_else(Instant::now, |(at, _)| at);
        if known.values().map(|(_, cuts)| cuts.len()).sum::<usize>() > REMEMBERED_CUTS {
            known.clear();
        }
        known.insert(place.clone(), (since, cuts.clone()));
    }
}

/// Returns the part of the span that comes before its first cut, in reading order, and that cut.
fn first_piece(span: &Span, cuts: &BTreeSet<Point>) -> (Span, Option<Point>) {
    let mut within = cuts.range((Excluded(&span.low), Included(&span.high)));
    let cut = if span.descending { within.next_back() } else { within.next() };
    let piece = match cut {
        Some(cut) if span.descending => Span { low: cut.clone(), ..span.clone() },
        Some(cut) => Span { high: cut.before(), ..span.clone() },
        None => span.clone(),
    };
    (piece, cut.cloned())
}

pub fn warns_of_tombstones(answer: &QueryResult) -> bool {
    answer.warnings().any(|warning| warning.contains("tombstone"))
}

/// The driver reports the failure of an idempotent read only after its speculative retry, a second
/// later. That is too slow for reads that are expected to fail.
pub fn failing_fast(statement: &PreparedStatement) -> PreparedStatement {
    let mut statement = statement.clone();
    statement.set_is_idempotent(false);
    statement
}

#[cfg(test)]
mod tests {
    use std::{cell::Cell, future::ready};

    use tidings_schema::row::{PartType, Range};

    use super::*;

    #[tokio::test]
    async fn pieces_hold_each_row_once_and_a_second_read_never_fails() {
        let (dead, live) = (5000..5400, [0, 4999, 5400, 5401, i64::MAX].map(Point::Number));
        let (known, place) = (KnownCuts::default(), Place::Ring(Table::Inbox));
        let (reads, failures) = (Cell::new(0), Cell::new(0));
        let read = |span: Span| {
            let holds = |point: &Point| span.low <= *point && *point <= span.high;
            let tombstones = dead.clone().map(Point::Number).filter(holds).count();
            let mut rows = Vec::from_iter(live.iter().filter(|point| holds(point)).cloned());
            if span.descending {
                rows.reverse();
            }
            rows.truncate(span.limit);
            reads.set(reads.get() + 1);
            failures.set(failures.get() + usize::from(tombstones > 100));
            let piece = Piece { rows, is_dense: tombstones > 1 };
            ready(if tombstones > 100 { Err(ReadError::Tombstones) } else { Ok(piece) })
        };
        let scan = async |range| {
            let span = Span::of(&range, PartType::Number);
            known.read(&place, span, BTreeSet::new(), read).await.ok().unwrap()
        };
        assert_eq!(scan(Range::first(9)).await, live);
        assert!((1..=14).contains(&failures.take()) && reads.take() > 100);
        assert_eq!(scan(Range::last(4)).await, [4, 3, 2, 1].map(|at| live[at].clone()));
        assert_eq!(scan(Range::first(1).from(5000_u64)).await, [Point::Number(5400)]);
        assert!(failures.get() == 0 && reads.get() < 120, "{failures:?} of {reads:?}");
    }
}

//! Point reads, grouped by partition, and paged scans.

use std::{
    collections::BTreeSet,
    ops::{ControlFlow, RangeBounds},
    sync::atomic::Ordering,
};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use scylla::{
    client::session::Session, deserialize::row::ColumnIterator, response::PagingState,
    statement::prepared::PreparedStatement,
};
use tidings_schema::{
    format::Unreadable,
    row::{Key, Part, PartType, PartitionKey, Range},
    tables::Table,
};

use super::{
    cell::{self, Cell},
    client::{REQUESTS_PER_CALL, Scylla},
    damage::{ReadError, ReadResult},
    span::{Point, Span, cuts_around},
    statements::Scans,
    tombstones::{Piece, Place, failing_fast, warns_of_tombstones},
};
use crate::Result;

/// ScyllaDB's limit on the values of an `IN`.
const ITEMS_PER_READ: usize = 100;

impl Scylla {
    pub(super) async fn read_keys(
        &self,
        session: &Session,
        keys: &[Key],
    ) -> Result<Vec<Option<Bytes>>> {
        let mut distinct: Vec<_> = keys.iter().collect();
        distinct.sort_unstable();
        distinct.dedup();
        let groups: Vec<_> = (distinct.chunk_by(|a, b| a.partition == b.partition))
            .flat_map(|partition| partition.chunks(ITEMS_PER_READ))
            .collect();
        let found: Vec<_> = stream::iter(0..groups.len())
            .map(|group| self.read_group(session, groups[group]))
            .buffered(REQUESTS_PER_CALL)
            .try_concat()
            .await?;
        let value = |key| found.get(distinct.binary_search(&key).ok()?)?.clone();
        Ok(keys.iter().map(value).collect())
    }

    /// The values of sorted keys in one partition.
    async fn read_group(&self, session: &Session, keys: &[&Key]) -> Result<Vec<Option<Bytes>>> {
        let partition = &keys[0].partition;
        let item = partition.table.shape().item.r#type;
        let mut cells: Vec<_> = cell::partition(partition).collect();
        if item != PartType::None {
            cells.push(Cell::List(keys.iter().filter_map(|key| Cell::of(&key.item)).collect()));
        }
        let statement = &self.statements.of(partition.table).get;
        let mut values = vec![None; keys.len()];
        let (found, _) = self.select(session, partition.table, statement, &cells).await?;
        for (item, value) in found.rows {
            if let Ok(at) = keys.binary_search_by(|key| key.item.cmp(&item)) {
                values[at] = Some(value);
            }
        }
        Ok(values)
    }

    pub(super) async fn read_range(
        &self,
        session: &Session,
        partition: &PartitionKey,
        range: &Range,
    ) -> Result<Vec<(Part, Bytes)>> {
        let (table, statements) = (partition.table, self.statements.of(partition.table));
        let mut rows = match &statements.scans {
            None => {
                let cells: Vec<_> = cell::partition(partition).collect();
                self.select(session, table, &statements.get, &cells).await?.0.rows
            }
            Some(scans) => {
                let span = Span::of(range, table.shape().item.r#type);
                self.read_span(session, partition, scans, span).await?
            }
        };
        rows.retain(|(item, _)| (range.low.as_ref(), range.high.as_ref()).contains(item));
        rows.truncate(range.limit);
        Ok(rows)
    }

    async fn read_span(
        &self,
        session: &Session,
        partition: &PartitionKey,
        scans: &Scans,
        span: Span,
    ) -> ReadResult<Vec<(Part, Bytes)>> {
        if !self.cuts.has(&Place::Partition(partition.clone())) {
            match self.read_piece(session, partition, scans, span.clone()).await {
                Err(ReadError::Tombstones) => {}
                piece => return Ok(piece?.rows),
            }
        }
        // Boxed, so that this rare path does not enlarge the future of every read.
        Box::pin(self.read_past_tombstones(session, partition, scans, span)).await
    }

    async fn read_past_tombstones(
        &self,
        session: &Session,
        partition: &PartitionKey,
        scans: &Scans,
        span: Span,
    ) -> ReadResult<Vec<(Part, Bytes)>> {
        let (place, mut cuts) = (Place::Partition(partition.clone()), BTreeSet::new());
        let scans = &Scans {
            ascending: failing_fast(&scans.ascending),
            descending: failing_fast(&scans.descending),
        };
        let read = |span| self.read_piece(session, partition, scans, span);
        if !self.cuts.has(&place) {
            cuts.extend(span.cuts());
            if matches!(span.low, Point::Text(_)) {
                // If the deleted names share a prefix, the owner or a name at either end may have it too.
                let mut names = vec![partition.owner.clone()];
                for descending in [false, true] {
                    let end = read(Span { descending, limit: 1, ..span.clone() }).await;
                    names.extend(end.into_iter().flat_map(|end| end.rows).map(|(name, _)| name));
                }
                for name in names {
                    if let Part::Text(name) = name {
                        cuts.extend(cuts_around(&name));
                    }
                }
            }
        }
        self.cuts.read(&place, span, cuts, read).await
    }

    /// Reads a span with one statement, and raises its limit to make up for ignored rows.
    async fn read_piece(
        &self,
        session: &Session,
        partition: &PartitionKey,
        scans: &Scans,
        span: Span,
    ) -> ReadResult<Piece<(Part, Bytes)>> {
        let statement = if span.descending { &scans.descending } else { &scans.ascending };
        let (low, high, mut spare) = (span.low.to_bytes(), span.high.to_bytes(), 0);
        loop {
            let limit = cell::limit(span.limit.saturating_add(spare));
            let bounds = [Cell::Bytes(&low), Cell::Bytes(&high), limit];
            let cells: Vec<_> = cell::partition(partition).chain(bounds).collect();
            let (piece, ignored) = self.select(session, partition.table, statement, &cells).await?;
            if ignored <= spare {
                return Ok(piece);
            }
            spare += ignored;
        }
    }

    /// Consumes a row's first column, which is its stamp, and returns whether the row predates a
    /// restore.
    pub(super) fn is_too_old(&self, columns: &mut ColumnIterator) -> bool {
        let mut stamp = || columns.next()?.ok()?.slice?.as_slice().try_into().ok();
        stamp().is_some_and(|stamp| {
            u64::from_be_bytes(stamp) < self.oldest_stamp.load(Ordering::Relaxed)
        })
    }

    /// Returns all pages of rows, and how many rows were ignored as too old.
    async fn select(
        &self,
        session: &Session,
        table: Table,
        statement: &PreparedStatement,
        cells: &[Cell<'_>],
    ) -> ReadResult<(Piece<(Part, Bytes)>, usize)> {
        let item = table.shape().item.r#type;
        let (mut rows, mut ignored, mut paging) = (Vec::new(), 0, PagingState::start());
        let mut is_dense = false;
        loop {
            let read = || session.execute_single_page(statement, cells, paging.clone());
            let (page, next) = self.read(session, table, read).await?;
            is_dense |= warns_of_tombstones(&page);
            let page = page.into_rows_result().map_err(|cause| self.failed(cause))?;
            for columns in page.rows::<ColumnIterator>().map_err(|cause| self.failed(cause))? {
                let mut columns = columns.or(Err(Unreadable::Damaged))?;
                if self.is_too_old(&mut columns) {
                    ignored += 1;
                } else {
                    rows.push(cell::parse(columns, item).ok_or(Unreadable::Damaged)?);
                }
            }
            match next.into_paging_control_flow() {
                ControlFlow::Continue(next) => paging = next,
                ControlFlow::Break(()) => return Ok((Piece { rows, is_dense }, ignored)),
            }
        }
    }
}

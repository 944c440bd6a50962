//! Point reads, grouped by partition, and paged scans.

use std::{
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
    tables::{Shape, Table},
};

use super::{
    cell::{self, Cell},
    client::{REQUESTS_PER_CALL, Scylla},
    statements::idempotent,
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
        for (item, value) in self.select(session, partition.table, statement, &cells).await?.0 {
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
        let item = partition.table.shape().item.r#type;
        let statements = self.statements.of(partition.table);
        let mut cells: Vec<_> = cell::partition(partition).collect();
        let mut rows = match &statements.scans {
            None => self.select(session, partition.table, &statements.get, &cells).await?.0,
            Some(scans) => {
                cells.extend(cell::span(range, item));
                let statement = if range.descending { &scans.descending } else { &scans.ascending };
                self.select_enough(session, partition.table, statement, cells).await?
            }
        };
        rows.retain(|(item, _)| (range.low.as_ref(), range.high.as_ref()).contains(item));
        rows.truncate(range.limit);
        Ok(rows)
    }

    /// Lists owners in token order. This is called too seldom to keep a statement prepared for each
    /// table.
    pub(super) async fn read_owners(
        &self,
        session: &Session,
        table: Table,
        after: Option<[u8; 16]>,
        limit: usize,
    ) -> Result<Vec<[u8; 16]>> {
        // CQL takes neither a limit of zero nor one beyond an `int`.
        if limit == 0 {
            return Ok(Vec::new());
        }
        let (keyspace, Shape { name, owner, .. }) =
            (self.connection.options.keyspace_in_cql(), table.shape());
        let start =
            after.map_or(String::new(), |_| format!("WHERE token({}) > token(?)", owner.name));
        let cql = format!(
            "SELECT WRITETIME(record), {} FROM {keyspace}.{name} {start} LIMIT ?",
            owner.name
        );
        let statement =
            session.prepare(idempotent(&cql)).await.map_err(|cause| self.failed(cause))?;
        let mut cells = Vec::from_iter(after.as_ref().map(|id| Cell::Bytes(id)));
        cells.push(Cell::Int(limit.try_into().unwrap_or(i32::MAX)));
        let rows = self.select_enough(session, table, &statement, cells).await?;
        rows.into_iter()
            .take(limit)
            .map(|(_, id)| Ok(id[..].try_into().or(Err(Unreadable::Damaged))?))
            .collect()
    }

    /// Runs a statement whose last value is its limit, and raises the limit to make up for ignored
    /// rows.
    async fn select_enough(
        &self,
        session: &Session,
        table: Table,
        statement: &PreparedStatement,
        mut cells: Vec<Cell<'_>>,
    ) -> Result<Vec<(Part, Bytes)>> {
        let mut spare = 0;
        loop {
            let (rows, ignored) = self.select(session, table, statement, &cells).await?;
            match cells.last_mut() {
                Some(Cell::Int(limit)) if ignored > spare => *limit = limit.saturating_add(ignored),
                _ => return Ok(rows),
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
    ) -> Result<(Vec<(Part, Bytes)>, i32)> {
        let item = table.shape().item.r#type;
        let (mut rows, mut ignored, mut paging) = (Vec::new(), 0, PagingState::start());
        loop {
            let read = || session.execute_single_page(statement, cells, paging.clone());
            let (page, next) = self.read(session, table, read).await?;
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
                ControlFlow::Break(()) => return Ok((rows, ignored)),
            }
        }
    }
}

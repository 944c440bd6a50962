//! The queries behind a scan of a whole table. They return rows in token order.

use std::collections::BTreeSet;

use scylla::{
    client::session::Session, deserialize::row::ColumnIterator,
    response::query_result::QueryResult, statement::prepared::PreparedStatement,
};
use tidings_schema::{
    format::Unreadable,
    row::{Key, Part, PartType, PartitionKey, Range, Row},
    tables::{Buckets, Table},
};

use super::{
    cell::{self, Cell},
    client::Scylla,
    damage::{ReadError, ReadResult},
    span::{Point, Span},
    statements::idempotent,
    tombstones::{Piece, Place, failing_fast, warns_of_tombstones},
};
use crate::Result;

pub(super) struct Entry {
    pub token: i64,
    /// `None` if the row is damaged.
    pub row: Option<Row>,
    /// Whether the row predates a restore.
    pub is_ignored: bool,
}

impl Scylla {
    /// Reads the partitions after `token`.
    pub(super) async fn read_after_token(
        &self,
        session: &Session,
        table: Table,
        token: i64,
        limit: usize,
    ) -> ReadResult<Vec<Entry>> {
        let Some(low) = token.checked_add(1).map(Point::Token) else { return Ok(Vec::new()) };
        let span = Span { low, high: Point::Token(i64::MAX), descending: false, limit };
        let condition = format!("{0} >= ? AND {0} <= ? LIMIT ?", token_of(table));
        let (statement, place) =
            (self.prepare_entries(session, table, &condition).await?, Place::Ring(table));
        if !self.cuts.has(&place) {
            match self.read_entries(session, table, &statement, &[], &span).await {
                Err(ReadError::Tombstones) => {}
                piece => return Ok(piece?.rows),
            }
        }
        let statement = &failing_fast(&statement);
        let read = |span: Span| async move {
            match span.low {
                Point::Token(token) if span.low == span.high && has_items(table) => {
                    let range = Range::first(span.limit);
                    let rows = self.read_at_token(session, table, token, &range).await?;
                    let is_dense = self.cuts.has(&Place::Token(table, token));
                    Ok(Piece { rows, is_dense })
                }
                _ => self.read_entries(session, table, statement, &[], &span).await,
            }
        };
        self.cuts.read(&place, span, BTreeSet::new(), read).await
    }

    /// Reads the rows after `last` in its partition, which has this token.
    pub(super) async fn read_after_key(
        &self,
        session: &Session,
        token: i64,
        last: &Key,
        limit: usize,
    ) -> ReadResult<Vec<Entry>> {
        let (table, range) =
            (last.partition.table, Range::first(limit).above(Some(last.item.clone())));
        if !self.cuts.has(&Place::Token(table, token)) {
            let (partition, item) = (partition_columns(table), table.shape().item.name);
            let condition = format!("{} = ? AND {item} > ? LIMIT ?", partition.join(" = ? AND "));
            let statement = self.prepare_entries(session, table, &condition).await?;
            let key = cell::partition(&last.partition).chain(Cell::of(&last.item));
            let cells: Vec<_> = key.chain([cell::limit(limit)]).collect();
            match self.read(session, table, || session.execute_unpaged(&statement, &cells)).await {
                Err(ReadError::Tombstones) => {}
                answer => return Ok(self.entries(table, answer?)?),
            }
        }
        let mut entries = self.read_at_token(session, table, token, &range).await?;
        entries.retain(|entry| entry.row.as_ref().is_none_or(|row| row.key != *last));
        entries.truncate(limit);
        Ok(entries)
    }

    /// Reads a partition in pieces. It goes by the token, because no read can tell the key of a
    /// partition that begins with too many tombstones.
    async fn read_at_token(
        &self,
        session: &Session,
        table: Table,
        token: i64,
        range: &Range,
    ) -> ReadResult<Vec<Entry>> {
        let item = &table.shape().item;
        let condition = format!(
            "{0} >= ? AND {0} <= ? AND {1} >= ? AND {1} <= ? LIMIT ? ALLOW FILTERING",
            token_of(table),
            item.name
        );
        let statement = &failing_fast(&self.prepare_entries(session, table, &condition).await?);
        let tokens = &[Cell::BigInt(token), Cell::BigInt(token)];
        let read =
            |span| async move { self.read_entries(session, table, statement, tokens, &span).await };
        let (place, span) = (Place::Token(table, token), Span::of(range, item.r#type));
        self.cuts.read(&place, span, BTreeSet::new(), read).await
    }

    /// Runs a statement that binds `first`, and then the span's ends and limit.
    async fn read_entries(
        &self,
        session: &Session,
        table: Table,
        statement: &PreparedStatement,
        first: &[Cell<'_>],
        span: &Span,
    ) -> ReadResult<Piece<Entry>> {
        let (low, high) = (span.low.to_bytes(), span.high.to_bytes());
        let cells =
            [first, &[Cell::Bytes(&low), Cell::Bytes(&high), cell::limit(span.limit)]].concat();
        let answer =
            self.read(session, table, || session.execute_unpaged(statement, &cells)).await?;
        Ok(Piece { is_dense: warns_of_tombstones(&answer), rows: self.entries(table, answer)? })
    }

    /// Whole tables are read too seldom to keep these statements prepared.
    async fn prepare_entries(
        &self,
        session: &Session,
        table: Table,
        condition: &str,
    ) -> Result<PreparedStatement> {
        let cql = format!("{} WHERE {condition}", self.select_entries(table));
        session.prepare(idempotent(&cql)).await.map_err(|cause| self.failed(cause))
    }

    /// The start of a query whose answer [`Self::entries`] reads.
    pub(super) fn select_entries(&self, table: Table) -> String {
        let mut key = partition_columns(table);
        key.extend(has_items(table).then_some(table.shape().item.name));
        format!(
            "SELECT {}, WRITETIME(record), record, TTL(record), {} FROM {}.{}",
            token_of(table),
            key.join(", "),
            self.connection.options.keyspace_in_cql(),
            table.shape().name
        )
    }

    pub(super) fn entries(&self, table: Table, answer: QueryResult) -> Result<Vec<Entry>> {
        let answer = answer.into_rows_result().map_err(|cause| self.failed(cause))?;
        let (mut entries, now_ms) = (Vec::new(), self.clock.now_ms());
        for columns in answer.rows::<ColumnIterator>().map_err(|cause| self.failed(cause))? {
            let mut columns = columns.or(Err(Unreadable::Damaged))?;
            let token = read_token(&mut columns).ok_or(Unreadable::Damaged)?;
            let is_ignored = self.is_too_old(&mut columns);
            entries.push(Entry { token, row: parse(table, columns, now_ms), is_ignored });
        }
        Ok(entries)
    }
}

fn has_items(table: Table) -> bool {
    table.shape().item.r#type != PartType::None
}

fn partition_columns(table: Table) -> Vec<&'static str> {
    let mut columns = vec![table.shape().owner.name];
    columns.extend((table.shape().buckets != Buckets::None).then_some("bucket"));
    columns
}

fn token_of(table: Table) -> String {
    format!("token({})", partition_columns(table).join(", "))
}

fn read_token(columns: &mut ColumnIterator) -> Option<i64> {
    Some(i64::from_be_bytes(columns.next()?.ok()?.slice?.as_slice().try_into().ok()?))
}

fn parse(table: Table, mut columns: ColumnIterator, now_ms: u64) -> Option<Row> {
    let (shape, mut next) = (table.shape(), || columns.next()?.ok()?.slice);
    let int = |bytes: &[u8]| Some(u32::from_be_bytes(bytes.try_into().ok()?));
    let value = next()?.to_bytes();
    let expires_at =
        next().and_then(|ttl| int(ttl.as_slice())).map(|ttl| now_ms + u64::from(ttl) * 1000);
    let owner = shape.owner.r#type.read(next()?.as_slice())?;
    let bucket = if shape.buckets == Buckets::None { 0 } else { int(next()?.as_slice())? };
    let item = next().map_or(Some(Part::None), |item| shape.item.r#type.read(item.as_slice()))?;
    Some(Row {
        key: Key { partition: PartitionKey { table, owner, bucket }, item },
        value: Some(value),
        expires_at,
    })
}

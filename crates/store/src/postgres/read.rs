//! Reads by key, by range and by whole table.

use std::{collections::BTreeMap, ops::Bound, sync::atomic::Ordering};

use bytes::Bytes;
use tidings_schema::{
    format::Unreadable,
    row::{Key, Part, PartitionKey, Range, Row},
    tables::Table,
};
use tokio_postgres::types::{FromSql, Type};

use super::{client::Postgres, statement::Statement};
use crate::{
    Result, TablePage,
    raw_key::{self, Span},
};

/// A page counts its dead rows too, so no statement has to pass more than this many.
pub const PAGE_ROWS: usize = 500;

impl Postgres {
    pub(super) async fn read_keys(&self, keys: &[Key]) -> Result<Vec<Option<Bytes>>> {
        let keys: Vec<_> = (keys.iter())
            .map(|key| (key.partition.table, raw_key::key(&key.partition, &key.item)))
            .collect();
        let mut tables = BTreeMap::<Table, Vec<Vec<u8>>>::new();
        keys.iter().for_each(|(table, key)| tables.entry(*table).or_default().push(key.to_vec()));
        let mut statement = Statement::default();
        let is_live = self.is_live(&mut statement);
        let selects = tables.into_iter().map(|(table, keys)| {
            let (name, keys) =
                (self.shared.schema.table(table), statement.bind(keys, Type::BYTEA_ARRAY));
            format!(
                "SELECT {}, key, record FROM {name} WHERE key = ANY({keys}) AND {is_live}",
                table as i32
            )
        });
        let selects = Vec::from_iter(selects).join(" UNION ALL ");
        statement.push(format_args!("SELECT * FROM ({selects}) AS found"));
        let rows = self.run(statement).await?;
        let found = rows.iter().map(|row| {
            Ok((
                (cell::<i32>(row, 0)?, cell::<&[u8]>(row, 1)?),
                Bytes::copy_from_slice(cell(row, 2)?),
            ))
        });
        let found = found.collect::<Result<foldhash::HashMap<_, _>>>()?;
        Ok(keys.iter().map(|(table, key)| found.get(&(*table as i32, &key[..])).cloned()).collect())
    }

    pub(super) async fn read_range(
        &self,
        partition: &PartitionKey,
        range: &Range,
    ) -> Result<Vec<(Part, Bytes)>> {
        let (span, mut statement) = (Span::new(partition, range), Statement::default());
        let (low, high) = span.bounds();
        let (low, high) = (beyond(&mut statement, ">", low), beyond(&mut statement, "<", high));
        let (is_live, limit) = (self.is_live(&mut statement), statement.bind_number(range.limit));
        statement.push(format_args!(
            "SELECT * FROM (SELECT key, record FROM {} WHERE {low} AND {high} AND {is_live} \
             ORDER BY key {} LIMIT {limit}) AS found",
            self.shared.schema.table(partition.table),
            if range.descending { "DESC" } else { "ASC" },
        ));
        let rows = self.run(statement).await?;
        let parse = |row| {
            let item = span.item(cell(row, 0)?).ok_or(Unreadable::Damaged)?;
            Ok((item, Bytes::copy_from_slice(cell(row, 1)?)))
        };
        rows.iter().map(parse).collect()
    }

    /// A page's position is the last key that it looked at.
    pub(super) async fn read_page(
        &self,
        table: Table,
        after: Option<Bytes>,
        limit: usize,
    ) -> Result<TablePage> {
        let (mut statement, limit) = (Statement::default(), limit.min(PAGE_ROWS));
        let low =
            beyond(&mut statement, ">", after.as_deref().map_or(Bound::Unbounded, Bound::Excluded));
        let is_live = self.is_live(&mut statement);
        statement.push(format_args!(
            "SELECT * FROM (SELECT key, CASE WHEN {is_live} THEN record END, expires_at FROM {} \
             WHERE {low} ORDER BY key LIMIT {limit}) AS found",
            self.shared.schema.table(table),
        ));
        let (found, mut page) = (self.run(statement).await?, TablePage::default());
        for row in &found {
            let Some(record) = cell::<Option<&[u8]>>(row, 1)? else { continue };
            let expires_at = cell::<Option<i64>>(row, 2)?.map(i64::cast_unsigned);
            match raw_key::decode_key(table, cell(row, 0)?) {
                Some(key) => {
                    page.rows.push(Row {
                        key,
                        value: Some(Bytes::copy_from_slice(record)),
                        expires_at,
                    });
                }
                None => page.damaged += 1,
            }
        }
        if let Some(last) = found.last().filter(|_| found.len() == limit) {
            page.next = Some(Bytes::copy_from_slice(cell(last, 0)?));
        }
        Ok(page)
    }

    /// Returns the condition that a row is neither deleted, nor expired, nor from before a restore.
    fn is_live(&self, statement: &mut Statement) -> String {
        let now = statement.bind_number(self.clock.now_ms());
        let oldest = statement.bind_number(self.oldest_stamp.load(Ordering::Relaxed));
        format!(
            "record IS NOT NULL AND (expires_at IS NULL OR expires_at > {now}) AND stamp >= {oldest}"
        )
    }
}

/// Returns the condition that a key lies on the `side` of a bound.
fn beyond(statement: &mut Statement, side: &str, bound: Bound<&[u8]>) -> String {
    match bound.map(|key| statement.bind(key.to_vec(), Type::BYTEA)) {
        Bound::Included(key) => format!("key {side}= {key}"),
        Bound::Excluded(key) => format!("key {side} {key}"),
        Bound::Unbounded => "true".into(),
    }
}

fn cell<'a, T: FromSql<'a>>(row: &'a tokio_postgres::Row, column: usize) -> Result<T> {
    row.try_get(column).map_err(|_| Unreadable::Damaged.into())
}

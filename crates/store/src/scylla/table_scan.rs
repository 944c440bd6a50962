//! Reads a whole table a page at a time, in token order.
//!
//! The position is ours and not the driver's paging state, which can neither step over a damaged
//! partition nor be trusted after the database is upgraded.

use bytes::Bytes;
use scylla::{client::session::Session, deserialize::row::ColumnIterator};
use serde::{Deserialize, Serialize};
use tidings_schema::{
    format::{Unreadable, decode, encode},
    row::{Key, Part, PartType, Row},
    tables::{Buckets, Shape, Table},
};

use super::{
    cell::{self, Cell},
    client::Scylla,
    export::parse,
    statements::idempotent,
};
use crate::{Error, Result, TablePage};

/// The first jump over damage, in tokens. Two partitions are hardly ever this close.
const FIRST_JUMP: u64 = 1 << 32;

#[derive(Serialize, Deserialize)]
struct Position {
    /// The scan has reached the partition with this token.
    token: i64,
    /// The last key that was read, if that partition may have more rows.
    within: Option<Key>,
}

impl Scylla {
    pub(super) async fn read_table_page(
        &self,
        session: &Session,
        table: Table,
        position: Option<Bytes>,
        mut limit: usize,
    ) -> Result<TablePage> {
        // No partition has the lowest token.
        let start = Position { token: i64::MIN, within: None };
        let mut position = position.map_or(Ok(start), |bytes| decode(&bytes))?;
        let mut damaged = 0;
        loop {
            match self.read_from(session, table, &position, limit).await {
                // The rows before the damage can still be read, in smaller pages.
                Err(Error::Unreadable(_)) if limit > 1 => limit /= 2,
                Err(Error::Unreadable(_)) => {
                    damaged = 1;
                    if position.within.take().is_none() {
                        if position.token == i64::MAX {
                            return Ok(TablePage { damaged, ..TablePage::default() });
                        }
                        position.token = self.after_damage(session, table, position.token).await?;
                    }
                }
                page => {
                    return page.map(|page| TablePage { damaged: page.damaged + damaged, ..page });
                }
            }
        }
    }

    /// Finds a token just past the damage that a scan from `failing` meets. A failed read is costly,
    /// so this jumps ever further until a read works, and then bisects the last jump.
    async fn after_damage(&self, session: &Session, table: Table, mut failing: i64) -> Result<i64> {
        let (mut working, mut jump) = (i64::MAX, FIRST_JUMP);
        while working.abs_diff(failing) > FIRST_JUMP {
            let token = failing.saturating_add_unsigned(jump.min(working.abs_diff(failing) / 2));
            match self.read_from(session, table, &Position { token, within: None }, 1).await {
                Ok(_) => working = token,
                Err(Error::Unreadable(_)) => (failing, jump) = (token, jump.saturating_mul(4)),
                Err(cause) => return Err(cause),
            }
        }
        Ok(working)
    }

    /// One query: for the rest of the current partition, or else for the partitions after it.
    async fn read_from(
        &self,
        session: &Session,
        table: Table,
        position: &Position,
        limit: usize,
    ) -> Result<TablePage> {
        let Shape { name, owner, buckets, item, .. } = table.shape();
        let mut partition = vec![owner.name];
        partition.extend((*buckets != Buckets::None).then_some("bucket"));
        let (token, mut key) = (format!("token({})", partition.join(", ")), partition.clone());
        key.extend((item.r#type != PartType::None).then_some(item.name));
        let (condition, mut cells) = match &position.within {
            Some(last) => (
                format!("{} = ? AND {} > ?", partition.join(" = ? AND "), item.name),
                cell::partition(&last.partition).chain(Cell::of(&last.item)).collect(),
            ),
            None => (format!("{token} > ?"), vec![Cell::BigInt(position.token)]),
        };
        cells.push(Cell::Int(limit.try_into().unwrap_or(i32::MAX)));
        let cql = format!(
            "SELECT {token}, WRITETIME(record), record, TTL(record), {} FROM {}.{name} \
             WHERE {condition} LIMIT ?",
            key.join(", "),
            self.connection.options.keyspace_in_cql()
        );
        let statement =
            session.prepare(idempotent(&cql)).await.map_err(|cause| self.failed(cause))?;
        let answer =
            self.read(session, table, || session.execute_unpaged(&statement, &cells)).await?;
        let answer = answer.into_rows_result().map_err(|cause| self.failed(cause))?;

        let (mut page, mut last, now_ms) = (TablePage::default(), None, self.clock.now_ms());
        for columns in answer.rows::<ColumnIterator>().map_err(|cause| self.failed(cause))? {
            let mut columns = columns.or(Err(Unreadable::Damaged))?;
            let token = read_token(&mut columns).ok_or(Unreadable::Damaged)?;
            let is_ignored = self.is_too_old(&mut columns);
            let row: Option<Row> = parse(table, columns, now_ms);
            let key = row.as_ref().map(|row| row.key.clone());
            last = Some(Position { token, within: key.filter(|key| key.item != Part::None) });
            page.damaged += u64::from(row.is_none());
            page.rows.extend(row.filter(|_| !is_ignored));
        }
        let next = match position.within {
            _ if answer.rows_num() == limit => last,
            Some(_) => Some(Position { token: position.token, within: None }),
            None => None,
        };
        Ok(TablePage { next: next.as_ref().map(encode), ..page })
    }
}

fn read_token(columns: &mut ColumnIterator) -> Option<i64> {
    Some(i64::from_be_bytes(columns.next()?.ok()?.slice?.as_slice().try_into().ok()?))
}

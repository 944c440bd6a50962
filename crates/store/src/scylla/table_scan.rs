//! Reads a whole table a page at a time, in token order.
//!
//! The position is ours and not the driver's paging state, which can neither step over a damaged
//! partition nor be trusted after the database is upgraded.

use bytes::Bytes;
use scylla::client::session::Session;
use serde::{Deserialize, Serialize};
use tidings_schema::{
    format::{Unreadable, decode, encode},
    row::{Key, Part},
    tables::Table,
};

use super::{cell::Cell, client::Scylla, ring::Entry};
use crate::{Error, Result, TablePage};

/// The first jump over damage, in tokens. Two partitions are hardly ever this close.
const FIRST_JUMP: u64 = 1 << 32;
const OWNERS_PER_READ: usize = 1000;

#[derive(Serialize, Deserialize)]
pub(super) struct Position {
    /// The scan has reached the partition with this token.
    token: i64,
    /// The last key that was read, if that partition may have more rows.
    within: Option<Key>,
}

impl Position {
    /// No partition has the lowest token.
    pub const START: Self = Self { token: i64::MIN, within: None };

    pub fn after(entry: &Entry) -> Self {
        let key = entry.row.as_ref().map(|row| row.key.clone());
        Self { token: entry.token, within: key.filter(|key| key.item != Part::None) }
    }
}

impl Scylla {
    /// Lists owners in token order.
    pub(super) async fn read_owners(
        &self,
        session: &Session,
        table: Table,
        after: Option<[u8; 16]>,
        limit: usize,
    ) -> Result<Vec<[u8; 16]>> {
        let (mut owners, mut start) = (Vec::new(), Position::START);
        if let Some(id) = &after {
            let token =
                self.statements.of(table).get.calculate_token(&[Cell::Bytes(id)].as_slice());
            let token = token.map_err(|cause| self.failed(cause))?;
            start.token = token.ok_or_else(|| self.failed("a key has no token"))?.value();
        }
        let mut next = Some(start);
        while let Some(position) = next.filter(|_| owners.len() < limit) {
            let entries;
            let wanted = OWNERS_PER_READ.min(limit - owners.len());
            (entries, next) = self.read_from(session, table, &position, wanted).await?;
            for entry in entries.into_iter().filter(|entry| !entry.is_ignored) {
                match entry.row.map(|row| row.key.partition.owner) {
                    Some(Part::Id(id)) => owners.push(id),
                    _ => return Err(Unreadable::Damaged.into()),
                }
            }
        }
        Ok(owners)
    }

    pub(super) async fn read_table_page(
        &self,
        session: &Session,
        table: Table,
        position: Option<Bytes>,
        mut limit: usize,
    ) -> Result<TablePage> {
        let mut position = position.map_or(Ok(Position::START), |bytes| decode(&bytes))?;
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
                read => {
                    let (entries, next) = read?;
                    damaged += entries.iter().filter(|entry| entry.row.is_none()).count() as u64;
                    let current = entries.into_iter().filter(|entry| !entry.is_ignored);
                    let rows = current.filter_map(|entry| entry.row).collect();
                    return Ok(TablePage { rows, damaged, next: next.as_ref().map(encode) });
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

    /// Reads the rest of the current partition, or else the partitions after it. Also returns where
    /// to go on.
    pub(super) async fn read_from(
        &self,
        session: &Session,
        table: Table,
        position: &Position,
        limit: usize,
    ) -> Result<(Vec<Entry>, Option<Position>)> {
        let entries = match &position.within {
            Some(last) => self.read_after_key(session, position.token, last, limit).await?,
            None => self.read_after_token(session, table, position.token, limit).await?,
        };
        let next = match position.within {
            _ if entries.len() == limit => entries.last().map(Position::after),
            Some(_) => Some(Position { token: position.token, within: None }),
            None => None,
        };
        Ok((entries, next))
    }
}

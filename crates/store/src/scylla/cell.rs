//! Keys, limits and expiries as CQL values.

use bytes::Bytes;
use scylla::{
    cluster::metadata::ColumnType,
    deserialize::row::ColumnIterator,
    serialize::{
        SerializationError,
        value::SerializeValue,
        writers::{CellWriter, WrittenCellProof},
    },
};
use tidings_schema::{
    row::{Part, PartType, PartitionKey},
    tables::Buckets,
};

const DAY: u64 = 24 * 60 * 60;
const YEAR: u64 = 365 * DAY;
const MAX_TTL: u64 = 20 * YEAR;
/// In its default storage format, Cassandra refuses an expiry after January 2038.
const LAST_EXPIRY: u64 = i32::MAX as u64 - 7 * DAY;

#[derive(Clone, Debug)]
pub enum Cell<'a> {
    Int(i32),
    BigInt(i64),
    /// A value in CQL's own encoding, as a `text`, `uuid` or `blob` already is.
    Bytes(&'a [u8]),
    List(Vec<Cell<'a>>),
}

impl<'a> Cell<'a> {
    pub fn of(part: &'a Part) -> Option<Self> {
        match part {
            Part::None => None,
            Part::Number(number) => Some(Self::BigInt(number.cast_signed())),
            Part::Text(name) => Some(Self::Bytes(name.as_bytes())),
            Part::Id(id) => Some(Self::Bytes(id)),
        }
    }
}

impl SerializeValue for Cell<'_> {
    fn serialize<'b>(
        &self,
        column: &ColumnType,
        writer: CellWriter<'b>,
    ) -> Result<WrittenCellProof<'b>, SerializationError> {
        match self {
            Self::Int(number) => number.serialize(column, writer),
            Self::BigInt(number) => number.serialize(column, writer),
            Self::Bytes(bytes) => writer.set_value(bytes).map_err(SerializationError::new),
            Self::List(cells) => cells.serialize(column, writer),
        }
    }
}

pub fn partition(key: &PartitionKey) -> impl Iterator<Item = Cell<'_>> {
    let has_buckets = key.table.shape().buckets != Buckets::None;
    Cell::of(&key.owner).into_iter().chain(has_buckets.then(|| Cell::Int(key.bucket.cast_signed())))
}

/// A limit beyond an `int` is as good as none.
pub fn limit(rows: usize) -> Cell<'static> {
    Cell::Int(rows.try_into().unwrap_or(i32::MAX))
}

/// The item and record of a row that was read.
pub fn parse(mut columns: ColumnIterator, item: PartType) -> Option<(Part, Bytes)> {
    let mut next = || columns.next()?.ok()?.slice;
    let record = next()?.to_bytes();
    let item = if item == PartType::None { Part::None } else { item.read(next()?.as_slice())? };
    Some((item, record))
}

/// Returns the TTL in seconds. Zero never expires, and `None` means that the row has already
/// expired.
pub fn ttl(expires_at: Option<u64>, now_ms: u64) -> Option<i32> {
    let Some(expires_at) = expires_at else { return Some(0) };
    // The server counts from the start of the current second, so this is never early.
    let now = now_ms / 1000;
    let longest = match LAST_EXPIRY.saturating_sub(now) {
        // Close to 2038, let the server refuse the write, rather than expire rows early without
        // notice.
        ..YEAR => MAX_TTL,
        left => left.min(MAX_TTL),
    };
    (expires_at > now_ms).then(|| (expires_at.div_ceil(1000) - now).min(longest) as i32)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: u64 = 1_798_200_000_400;

    #[test]
    fn a_ttl_is_zero_only_for_a_row_that_never_expires() {
        assert_eq!(ttl(None, NOW), Some(0));
        let ttls = [NOW - 1, NOW, NOW + 1, NOW + 600, NOW + 601].map(|at| ttl(Some(at), NOW));
        assert_eq!(ttls, [None, None, Some(1), Some(1), Some(2)]);
    }

    #[test]
    fn a_distant_expiry_is_cut_to_what_servers_accept() {
        assert_eq!(ttl(Some(u64::MAX), NOW), Some((LAST_EXPIRY - NOW / 1000) as i32));
        assert_eq!(ttl(Some(u64::MAX), LAST_EXPIRY * 1000), Some(630_720_000));
    }
}

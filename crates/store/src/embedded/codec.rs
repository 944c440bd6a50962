//! Encodes rows as bytes: values with their expiry, and log records.

use bytes::{Buf, BufMut, Bytes};
use tidings_idgen::EPOCH_MS;
use tidings_schema::{row::Row, tables::Table};

use crate::raw_key::{decode_key, key};

const NEVER: u32 = 0;
const EXPIRY_BYTES: usize = 4;
/// A value that has always expired. It replaces a tombstone above a sealed tree, where compaction
/// must not drop the deletion.
pub const DELETED: &[u8] = &[0, 0, 0, 1];

/// Decodes a row from its key and stored value.
pub fn row(table: Table, raw: &[u8], mut stored: Bytes) -> Option<Row> {
    let (key, expires_at) = (decode_key(table, raw)?, expiry_ms(&stored));
    stored.try_get_u32().ok()?;
    Some(Row { key, value: Some(stored), expires_at })
}

/// A stored value starts with its expiry in seconds.
fn expiry_ms(mut stored: &[u8]) -> Option<u64> {
    let seconds = stored.try_get_u32().ok().filter(|seconds| *seconds != NEVER)?;
    Some(EPOCH_MS + u64::from(seconds) * 1000)
}

pub fn has_expired(stored: &[u8], now_ms: u64) -> bool {
    expiry_ms(stored).is_some_and(|expiry| expiry <= now_ms)
}

pub fn live_value(stored: Bytes, now_ms: u64) -> Option<Bytes> {
    (!has_expired(&stored, now_ms)).then(|| stored.slice(EXPIRY_BYTES.min(stored.len())..))
}

/// Encodes a log record. Each row is its table, key and stored value, and an empty value deletes.
/// Concatenated records form a valid record.
pub fn record(rows: &[&Row]) -> Vec<u8> {
    let mut record = Vec::with_capacity(
        rows.iter().map(|row| 48 + row.value.as_ref().map_or(0, Bytes::len)).sum(),
    );
    for row in rows {
        let key = key(&row.key.partition, &row.key.item);
        record.put_u8(row.key.partition.table as u8);
        record.put_u16(key.len() as u16);
        record.put_u32(row.value.as_ref().map_or(0, |value| (EXPIRY_BYTES + value.len()) as u32));
        record.put_slice(&key);
        if let Some(value) = &row.value {
            let seconds = |ms: u64| {
                ms.saturating_sub(EPOCH_MS).div_ceil(1000).clamp(1, u32::MAX.into()) as u32
            };
            record.put_u32(row.expires_at.map_or(NEVER, seconds));
            record.put_slice(value);
        }
    }
    record
}

pub struct RawRow<'a> {
    pub table: Table,
    pub key: &'a [u8],
    /// `None` deletes.
    pub stored: Option<&'a [u8]>,
    /// The row's encoded size.
    pub bytes: usize,
}

/// Decodes the first row of `record`, which must have passed its checksum.
pub fn raw_row(record: &[u8]) -> Option<RawRow<'_>> {
    let (&[table, k0, k1, v0, v1, v2, v3], mut rest) = record.split_first_chunk()?;
    let key = rest.split_off(..usize::from(u16::from_be_bytes([k0, k1])))?;
    let stored = rest.split_off(..u32::from_be_bytes([v0, v1, v2, v3]) as usize)?;
    let (table, bytes) = (*Table::ALL.get(usize::from(table))?, record.len() - rest.len());
    Some(RawRow { table, key, stored: Some(stored).filter(|stored| !stored.is_empty()), bytes })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_of_the_wrong_length_is_no_row() {
        let is_row = |table, key: &[u8]| row(table, key, Bytes::from_static(&[0; 5])).is_some();
        assert!(is_row(Table::Settings, b"\x03bob") && is_row(Table::Dataset, &[0; 8]));
        assert!(!is_row(Table::Settings, b"\x03bobby") && !is_row(Table::Dataset, &[0; 9]));
        assert!(!is_row(Table::Settings, b"\x05bob") && !is_row(Table::Dataset, &[0; 7]));
    }
}

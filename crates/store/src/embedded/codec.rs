//! Encodes rows as bytes: order-preserving keys, values with their expiry, and log records.

use std::ops::Bound;

use bytes::{Buf, BufMut, Bytes};
use smallvec::SmallVec;
use tidings_idgen::EPOCH_MS;
use tidings_schema::{
    row::{Key, Part, PartType, PartitionKey, Range, Row},
    tables::{Buckets, Table},
};

/// An encoded key. Usual sizes are stored inline, so that a comparison follows no pointer.
pub type RawKey = SmallVec<[u8; 40]>;

const NEVER: u32 = 0;
const EXPIRY_BYTES: usize = 4;
/// A value that has always expired. It replaces a tombstone above a sealed tree, where compaction
/// must not drop the deletion.
pub const DELETED: &[u8] = &[0, 0, 0, 1];

pub fn key(partition: &PartitionKey, item: &Part) -> RawKey {
    let buckets = partition.table.shape().buckets;
    let mut key = RawKey::new();
    // The time bucket comes first, so that compaction leaves finished buckets alone.
    if buckets == Buckets::Timed {
        key.extend_from_slice(&partition.bucket.to_be_bytes());
    }
    if let Part::Text(name) = &partition.owner {
        key.push(name.len() as u8);
    }
    push_part(&mut key, &partition.owner);
    if buckets == Buckets::Numbered {
        key.extend_from_slice(&partition.bucket.to_be_bytes());
    }
    push_part(&mut key, item);
    key
}

/// Returns the prefix that all keys of this key's partition share, and no others.
pub fn partition_of(table: Table, key: &[u8]) -> &[u8] {
    let shape = table.shape();
    let (before, after) = (
        4 * usize::from(shape.buckets == Buckets::Timed),
        4 * usize::from(shape.buckets == Buckets::Numbered),
    );
    let owner = match shape.owner.r#type {
        PartType::None => 0,
        PartType::Number => 8,
        PartType::Text => key.get(before).map_or(0, |length| 1 + usize::from(*length)),
        PartType::Id => 16,
    };
    key.get(..before + owner + after).unwrap_or(key)
}

/// Decodes a row from its key and stored value.
pub fn row(table: Table, raw: &[u8], mut stored: Bytes) -> Option<Row> {
    let (shape, mut owner) = (table.shape(), partition_of(table, raw));
    let item = shape.item.r#type.read(&raw[owner.len()..])?;
    let bucket = match shape.buckets {
        Buckets::None => 0,
        Buckets::Timed => owner.try_get_u32().ok()?,
        Buckets::Numbered => owner.split_off(owner.len().checked_sub(4)?..)?.try_get_u32().ok()?,
    };
    let owner =
        shape.owner.r#type.read(owner.get(usize::from(shape.owner.r#type == PartType::Text)..)?)?;
    let (partition, expires_at) = (PartitionKey { table, owner, bucket }, expiry_ms(&stored));
    stored.try_get_u32().ok()?;
    // A key that is too long or too short could pass for another row's.
    let is_whole = key(&partition, &item)[..] == *raw;
    is_whole.then_some(Row { key: Key { partition, item }, value: Some(stored), expires_at })
}

fn push_part(key: &mut RawKey, part: &Part) {
    match part {
        Part::None => {}
        Part::Number(number) => key.extend_from_slice(&number.to_be_bytes()),
        Part::Text(name) => key.extend_from_slice(name.as_bytes()),
        Part::Id(bytes) => key.extend_from_slice(bytes),
    }
}

/// The keys that a scan covers.
pub struct Span {
    low: Bound<RawKey>,
    high: Bound<RawKey>,
    /// Empty for a whole table.
    prefix: RawKey,
    item: PartType,
}

impl Span {
    pub fn new(partition: &PartitionKey, range: &Range) -> Self {
        let prefix = key(partition, &Part::None);
        let bound = |bound: &Bound<Part>, filler: &[u8]| match bound {
            Bound::Unbounded => Bound::Included(prefix.iter().chain(filler).copied().collect()),
            bound => bound.as_ref().map(|item| key(partition, item)),
        };
        // The filler sorts above every item: UTF-8 never has this byte, and other items are
        // shorter.
        let (low, high) = (bound(&range.low, &[]), bound(&range.high, &[0xFF; 17]));
        Self { low, high, prefix, item: partition.table.shape().item.r#type }
    }

    /// Covers a whole table. If its keys are bare ids, [`Self::item`] returns them.
    pub fn of_owners(after: Option<[u8; 16]>) -> Self {
        let low = after.map_or(Bound::Unbounded, |id| Bound::Excluded(RawKey::from_slice(&id)));
        Self { low, high: Bound::Unbounded, prefix: RawKey::new(), item: PartType::Id }
    }

    /// A range of raw keys, across partitions.
    pub fn of_keys(from: &[u8], high: Bound<RawKey>) -> Self {
        // fjall takes no empty key.
        let low = if from.is_empty() { Bound::Unbounded } else { Bound::Included(from.into()) };
        Self { low, high, prefix: RawKey::new(), item: PartType::None }
    }

    pub fn partition(&self) -> Option<&[u8]> {
        Some(&self.prefix[..]).filter(|prefix| !prefix.is_empty())
    }

    pub fn bounds(&self) -> (Bound<&[u8]>, Bound<&[u8]>) {
        (self.low.as_ref().map(|key| &key[..]), self.high.as_ref().map(|key| &key[..]))
    }

    pub fn item(&self, key: &[u8]) -> Option<Part> {
        self.item.read(key.get(self.prefix.len()..)?)
    }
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

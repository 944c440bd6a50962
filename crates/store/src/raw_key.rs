//! Keys as bytes that keep each partition together and in order. A data folder and PostgreSQL store these.

use std::ops::Bound;

use bytes::Buf;
use smallvec::SmallVec;
use tidings_schema::{
    row::{Key, Part, PartType, PartitionKey, Range},
    tables::{Buckets, Table},
};

/// An encoded key. Usual sizes are stored inline, so that a comparison follows no pointer.
pub type RawKey = SmallVec<[u8; 40]>;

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

pub fn decode_key(table: Table, raw: &[u8]) -> Option<Key> {
    let (shape, mut owner) = (table.shape(), partition_of(table, raw));
    let item = shape.item.r#type.read(&raw[owner.len()..])?;
    let bucket = match shape.buckets {
        Buckets::None => 0,
        Buckets::Timed => owner.try_get_u32().ok()?,
        Buckets::Numbered => owner.split_off(owner.len().checked_sub(4)?..)?.try_get_u32().ok()?,
    };
    let owner =
        shape.owner.r#type.read(owner.get(usize::from(shape.owner.r#type == PartType::Text)..)?)?;
    let partition = PartitionKey { table, owner, bucket };
    // A key that is too long or too short could pass for another row's.
    (key(&partition, &item)[..] == *raw).then_some(Key { partition, item })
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

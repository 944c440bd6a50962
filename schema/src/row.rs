//! Keys and rows. Every table has this one shape, so that a backend needs no rules of its own.

use std::{fmt, marker::PhantomData, ops::Bound};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tidings_idgen::MAX_LANES;
use tidings_protocol::{AttachmentId, ConversationId, EventId, Name};

pub use crate::catalog::PartType;
use crate::{
    catalog::{Buckets, Stage, Table},
    format::encode,
};

/// The value of one key column. Numbers are below 2^63; the others sort by their bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Part {
    None,
    Number(u64),
    Text(Name),
    Id([u8; 16]),
}

/// Text is quoted and escaped, because users choose it.
impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => Ok(()),
            Self::Number(number) => number.fmt(f),
            Self::Text(name) => write!(f, "{name:?}"),
            Self::Id(bytes) => uuid::Uuid::from_bytes(*bytes).fmt(f),
        }
    }
}

impl PartType {
    /// Parses a key column from the bytes that both backends write for it.
    pub fn read(self, bytes: &[u8]) -> Option<Part> {
        Some(match self {
            Self::None => Part::None,
            Self::Number => Part::Number(u64::from_be_bytes(bytes.try_into().ok()?)),
            Self::Text => Part::Text(str::from_utf8(bytes).ok()?.parse().ok()?),
            Self::Id => Part::Id(bytes.try_into().ok()?),
        })
    }
}

/// Rows that are stored together and read in order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PartitionKey {
    pub table: Table,
    pub owner: Part,
    /// Keeps a partition bounded. Zero in a table without buckets.
    pub bucket: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub partition: PartitionKey,
    pub item: Part,
}

impl Key {
    pub fn delete(self) -> Row {
        Row { key: self, value: None, expires_at: None }
    }

    /// Whether the key has its table's column types. Only a key that was read from outside can fail.
    pub fn fits_its_table(&self) -> bool {
        let (PartitionKey { table, owner, bucket }, item) = (&self.partition, &self.item);
        let fits = |part: &Part, r#type| match part {
            Part::None => r#type == PartType::None,
            Part::Number(number) => r#type == PartType::Number && i64::try_from(*number).is_ok(),
            Part::Text(_) => r#type == PartType::Text,
            Part::Id(_) => r#type == PartType::Id,
        };
        let shape = table.shape();
        fits(owner, shape.owner.r#type)
            && fits(item, shape.item.r#type)
            && (shape.buckets != Buckets::None || *bucket == 0)
    }
}

/// A write. It replaces the whole row, so repeating it changes nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    pub key: Key,
    /// `None` deletes.
    pub value: Option<Bytes>,
    /// Unix milliseconds, honoured to the second.
    pub expires_at: Option<u64>,
}

impl Row {
    /// The format version of the value, unless the row is a deletion.
    pub fn version(&self) -> Option<u8> {
        self.value.as_ref()?.first().copied()
    }

    /// A membership ends before any head is written, so a reader who takes a large group's head and
    /// then still finds their membership may read all of that head's messages.
    pub fn stage(&self) -> Stage {
        match (self.key.partition.table, &self.value) {
            (Table::Memberships, None) => Stage::Content,
            (table, _) => table.shape().stage,
        }
    }

    pub fn expiring(self, expires_at: Option<u64>) -> Self {
        Self { expires_at, ..self }
    }
}

/// Which rows of a partition to read.
#[derive(Clone, Debug)]
pub struct Range {
    pub low: Bound<Part>,
    pub high: Bound<Part>,
    pub descending: bool,
    pub limit: usize,
}

impl Range {
    pub fn first(limit: usize) -> Self {
        Self { low: Bound::Unbounded, high: Bound::Unbounded, descending: false, limit }
    }

    /// Reads all of a list that has a limit. The list can exceed it, because every lane may fill the
    /// free places at the same moment.
    pub fn whole(limit: usize) -> Self {
        Self::first((usize::from(MAX_LANES) + 1) * limit)
    }

    pub fn last(limit: usize) -> Self {
        Self { descending: true, ..Self::first(limit) }
    }

    pub fn above(self, item: Option<impl Into<Part>>) -> Self {
        Self { low: item.map_or(Bound::Unbounded, |item| Bound::Excluded(item.into())), ..self }
    }

    pub fn from(self, item: impl Into<Part>) -> Self {
        Self { low: Bound::Included(item.into()), ..self }
    }

    pub fn through(self, item: impl Into<Part>) -> Self {
        Self { high: Bound::Included(item.into()), ..self }
    }

    pub fn is_empty(&self) -> bool {
        use Bound::{Excluded, Included};
        self.limit == 0
            || match (&self.low, &self.high) {
                (Included(low), Included(high)) => low > high,
                (Included(low) | Excluded(low), Included(high) | Excluded(high)) => low >= high,
                _ => false,
            }
    }
}

/// A partition whose items are `I` and whose values are `T`.
pub struct Partition<I, T> {
    pub key: PartitionKey,
    types: PhantomData<fn() -> (I, T)>,
}

impl<I: Item, T> Partition<I, T> {
    pub(crate) fn new(table: Table, owner: impl Into<Part>, bucket: u32) -> Self {
        Self { key: PartitionKey { table, owner: owner.into(), bucket }, types: PhantomData }
    }

    pub fn at(self, item: I) -> Slot<T> {
        Slot { key: Key { partition: self.key, item: item.into() }, value: PhantomData }
    }
}

/// The address of one value of type `T`.
pub struct Slot<T> {
    pub key: Key,
    value: PhantomData<fn() -> T>,
}

impl<T: Serialize> Slot<T> {
    pub fn put(self, record: &T) -> Row {
        Row { key: self.key, value: Some(encode(record)), expires_at: None }
    }

    pub fn delete(self) -> Row {
        self.key.delete()
    }

    pub fn put_or_delete(self, record: Option<&T>) -> Row {
        match record {
            Some(record) => self.put(record),
            None => self.delete(),
        }
    }
}

/// What a partition can be sorted by.
pub trait Item: Into<Part> {
    fn from_part(part: Part) -> Option<Self>;
}

macro_rules! item {
    ($type:ty: $value:pat => $part:expr, $pattern:pat => $back:expr) => {
        impl From<$type> for Part {
            fn from($value: $type) -> Self {
                $part
            }
        }

        impl Item for $type {
            fn from_part(part: Part) -> Option<Self> {
                if let $pattern = part { Some($back) } else { None }
            }
        }
    };
}

item!((): () => Part::None, Part::None => ());
item!(u64: number => Part::Number(number), Part::Number(number) => number);
item!(EventId: id => Part::Number(id.0), Part::Number(number) => EventId(number));
item!(Name: name => Part::Text(name), Part::Text(name) => name);
item!([u8; 16]: bytes => Part::Id(bytes), Part::Id(bytes) => bytes);
item!(AttachmentId: id => Part::Id(id.0.into_bytes()), Part::Id(bytes) => AttachmentId(uuid::Uuid::from_bytes(bytes)));
item!(ConversationId: id => Part::Id(id.0.into_bytes()), Part::Id(bytes) => ConversationId(uuid::Uuid::from_bytes(bytes)));

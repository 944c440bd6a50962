//! The single rows that a batch reads and writes.

use bytes::Bytes;
use indexmap::IndexMap;
use tidings_schema::{
    format::Unreadable,
    row::{Key, Row},
};
use tidings_store::{Result, Store};

enum Record {
    Wanted,
    Read(Option<Bytes>),
    Unreadable,
    /// With its expiry.
    Written(Option<Bytes>, Option<u64>),
}

/// In the order of first use, so that a conversation's messages reach the store in theirs.
#[derive(Default)]
pub struct Records(IndexMap<Key, Record, foldhash::fast::RandomState>);

impl Records {
    pub fn with_capacity(rows: usize) -> Self {
        Self(IndexMap::with_capacity_and_hasher(rows, Default::default()))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn want(&mut self, key: Key) {
        self.0.entry(key).or_insert(Record::Wanted);
    }

    pub fn know_absent(&mut self, key: Key) {
        self.0.insert(key, Record::Read(None));
    }

    pub async fn read_wanted(&mut self, store: &Store) -> Result<()> {
        let wanted = self.0.iter_mut().filter(|(_, record)| matches!(record, Record::Wanted));
        let (keys, records): (Vec<_>, Vec<_>) = wanted.map(|(key, one)| (key.clone(), one)).unzip();
        for (record, value) in records.into_iter().zip(store.get_bytes(&keys).await?) {
            *record = value.map_or(Record::Unreadable, Record::Read);
        }
        Ok(())
    }

    /// `None` if it was not asked for.
    pub fn get(&self, key: &Key) -> Option<std::result::Result<&Option<Bytes>, Unreadable>> {
        match self.0.get(key)? {
            Record::Wanted => None,
            Record::Unreadable => Some(Err(Unreadable::Damaged)),
            Record::Read(value) | Record::Written(value, _) => Some(Ok(value)),
        }
    }

    pub fn write(&mut self, Row { key, value, expires_at }: Row) {
        self.0.insert(key, Record::Written(value, expires_at));
    }

    pub fn into_written(self) -> impl Iterator<Item = Row> {
        self.0.into_iter().filter_map(|(key, record)| match record {
            Record::Written(value, expires_at) => Some(Row { key, value, expires_at }),
            _ => None,
        })
    }
}

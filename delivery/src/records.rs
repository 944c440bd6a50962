//! The single rows that a batch reads and writes.

use std::marker::PhantomData;

use bytes::Bytes;
use indexmap::{IndexMap, map::Entry};
use serde::de::DeserializeOwned;
use tidings_schema::{
    format::{Unreadable, decode},
    row::{Key, Row, Slot},
};
use tidings_store::{Result, Store};

/// Proof that a row was loaded for this batch. `Draft::get` turns it into the row's current value.
pub struct Read<T> {
    index: usize,
    value: PhantomData<fn() -> T>,
}

impl<T> Clone for Read<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Read<T> {}

enum Record {
    Stored(Option<Bytes>),
    Unreadable,
    Written { value: Option<Bytes>, expires_at: Option<u64> },
}

/// Rows are kept in the order of first use, so that a conversation's messages reach the store in order.
#[derive(Default)]
pub struct Records(IndexMap<Key, Record, foldhash::fast::RandomState>);

/// The rows that a batch has asked for. Only [`Self::fetch`] makes them readable.
pub struct WantedRecords {
    records: Records,
    /// The indices of those that must come from the store.
    to_fetch: Vec<usize>,
}

impl WantedRecords {
    /// Starts with the rows that others' reads depend on. `rows` is an estimate of all of the batch's.
    pub async fn starting_with(first: Vec<Key>, rows: usize, store: &Store) -> Result<Self> {
        let records = Records(IndexMap::with_capacity_and_hasher(rows, Default::default()));
        let mut wanted = Self { records, to_fetch: Vec::new() };
        first.into_iter().for_each(|key| _ = wanted.add_key(key, true));
        Ok(Self { records: wanted.fetch(store).await?, to_fetch: Vec::new() })
    }

    /// The stored value of one of those first rows, if it is readable.
    pub fn peek<T: DeserializeOwned>(&self, read: Read<T>) -> Option<T> {
        decode(self.records.get(read).ok()??).ok()
    }

    pub fn add<T>(&mut self, slot: Slot<T>, may_be_stored: bool) -> Read<T> {
        Read { index: self.add_key(slot.key, may_be_stored), value: PhantomData }
    }

    fn add_key(&mut self, key: Key, may_be_stored: bool) -> usize {
        let entry = self.records.0.entry(key);
        let index = entry.index();
        if let Entry::Vacant(entry) = entry {
            entry.insert(Record::Stored(None));
            self.to_fetch.extend(may_be_stored.then_some(index));
        }
        index
    }

    pub async fn fetch(self, store: &Store) -> Result<Records> {
        let Self { mut records, to_fetch } = self;
        let keys: Vec<_> = to_fetch.iter().map(|index| records.0.keys()[*index].clone()).collect();
        for (index, value) in to_fetch.into_iter().zip(store.get_bytes(&keys).await?) {
            records.0[index] = value.map_or(Record::Unreadable, Record::Stored);
        }
        Ok(records)
    }
}

impl Records {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn key<T>(&self, read: Read<T>) -> Key {
        self.0.keys()[read.index].clone()
    }

    pub fn get<T>(&self, read: Read<T>) -> std::result::Result<Option<&Bytes>, Unreadable> {
        match &self.0[read.index] {
            Record::Stored(value) | Record::Written { value, .. } => Ok(value.as_ref()),
            Record::Unreadable => Err(Unreadable::Damaged),
        }
    }

    pub fn write(&mut self, Row { key, value, expires_at }: Row) {
        self.0.insert(key, Record::Written { value, expires_at });
    }

    pub fn into_written(self) -> impl Iterator<Item = Row> {
        self.0.into_iter().filter_map(|(key, record)| match record {
            Record::Written { value, expires_at } => Some(Row { key, value, expires_at }),
            Record::Stored(_) | Record::Unreadable => None,
        })
    }
}

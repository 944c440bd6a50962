//! The memtable: the rows that are in the log but not yet flushed to fjall.
//!
//! Rows stay in the log's records. A hash table finds a partition, whose rows nearly always arrive
//! in order, so adding one is an append. Only a flush needs the partitions sorted.

use std::{
    collections::BTreeSet,
    hash::BuildHasher,
    ops::{Bound, RangeBounds},
    sync::Arc,
};

use bytes::Bytes;
use foldhash::quality::RandomState;
use hashbrown::{HashTable, hash_table::Entry};
use smallvec::{SmallVec, smallvec};
use tidings_schema::{row::Range, tables::Table};

use super::{
    codec::{self, RawRow},
    merge::{KeyValue, in_order, merge},
};
use crate::raw_key::{self, RawKey, Span};

/// The table whose owners are listed in pages, so its keys are also kept sorted.
const LISTED: Table = Table::Conversations;

/// The location of a row: the index of its record, and its offset there.
#[derive(Clone, Copy)]
struct Location(u32, u32);

#[derive(Clone)]
struct Partition {
    hash: u64,
    /// Sorted by key, and never empty.
    rows: SmallVec<[Location; 2]>,
}

#[derive(Clone, Default)]
struct Records(Vec<Bytes>);

impl Records {
    fn row(&self, Location(record, offset): Location) -> RawRow<'_> {
        codec::raw_row(&self.0[record as usize][offset as usize..])
            .expect("it was read when it was added")
    }

    fn written(&self, at: Location) -> KeyValue {
        let RawRow { key, stored, .. } = self.row(at);
        (RawKey::from_slice(key), stored.map(|stored| self.0[at.0 as usize].slice_ref(stored)))
    }

    fn holds(&self, partition: &Partition, hash: u64, prefix: &[u8]) -> bool {
        partition.hash == hash
            && partition.rows.last().is_some_and(|last| self.row(*last).key.starts_with(prefix))
    }

    fn search(&self, rows: &[Location], key: &[u8]) -> Result<usize, usize> {
        match rows.last() {
            Some(last) if self.row(*last).key < key => Err(rows.len()),
            _ => rows.binary_search_by(|at| self.row(*at).key.cmp(key)),
        }
    }
}

#[derive(Clone)]
pub struct Memtable {
    records: Records,
    tables: Vec<HashTable<Partition>>,
    listed: BTreeSet<RawKey>,
    hasher: RandomState,
}

impl Default for Memtable {
    fn default() -> Self {
        let (records, listed, hasher) = Default::default();
        Self { records, tables: vec![HashTable::new(); Table::ALL.len()], listed, hasher }
    }
}

impl Memtable {
    /// Returns whether every row could be read.
    pub fn insert(&mut self, record: &Bytes) -> bool {
        let Self { records, tables, listed, hasher } = self;
        let (number, mut offset) = (records.0.len() as u32, 0);
        records.0.push(record.clone());
        while let Some(RawRow { table, key, bytes, .. }) = codec::raw_row(&record[offset..]) {
            let (at, prefix) = (Location(number, offset as u32), raw_key::partition_of(table, key));
            let hash = hasher.hash_one(prefix);
            match tables[table as usize].entry(
                hash,
                |one| records.holds(one, hash, prefix),
                |one| one.hash,
            ) {
                Entry::Vacant(place) => drop(place.insert(Partition { hash, rows: smallvec![at] })),
                Entry::Occupied(partition) => {
                    let rows = &mut partition.into_mut().rows;
                    match records.search(rows, key) {
                        Ok(same) => rows[same] = at,
                        Err(gap) => rows.insert(gap, at),
                    }
                }
            }
            listed.extend((table == LISTED).then(|| RawKey::from_slice(key)));
            offset += bytes;
        }
        offset == record.len()
    }

    fn partition(&self, table: Table, prefix: &[u8]) -> &[Location] {
        let hash = self.hasher.hash_one(prefix);
        let found =
            self.tables[table as usize].find(hash, |one| self.records.holds(one, hash, prefix));
        found.map_or(&[], |partition| &partition.rows)
    }

    fn get(&self, table: Table, key: &[u8]) -> Option<Option<Bytes>> {
        let rows = self.partition(table, raw_key::partition_of(table, key));
        Some(self.records.written(rows[self.records.search(rows, key).ok()?]).1)
    }

    pub fn has_rows(&self, table: Table) -> bool {
        !self.tables[table as usize].is_empty()
    }

    pub fn sorted(&self, table: Table) -> impl Iterator<Item = RawRow<'_>> {
        self.all(table).map(|at| self.records.row(at))
    }

    fn all(&self, table: Table) -> impl DoubleEndedIterator<Item = Location> {
        let keyed = self.tables[table as usize]
            .iter()
            .map(|one| (RawKey::from_slice(self.records.row(one.rows[0]).key), &one.rows));
        let mut partitions: Vec<_> = keyed.collect();
        partitions.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        partitions.into_iter().flat_map(|(_, rows)| rows.iter().copied())
    }

    fn within<'a>(
        &'a self,
        table: Table,
        span: &'a Span,
    ) -> Box<dyn DoubleEndedIterator<Item = Location> + 'a> {
        let (key, (low, high)) = (move |at: &Location| self.records.row(*at).key, span.bounds());
        match span.partition() {
            Some(prefix) => {
                let rows = self.partition(table, prefix);
                let rows =
                    &rows[rows.partition_point(|at| !is_between(low, key(at), Bound::Unbounded))..];
                Box::new(
                    rows[..rows.partition_point(|at| is_between(Bound::Unbounded, key(at), high))]
                        .iter()
                        .copied(),
                )
            }
            None if table == LISTED => Box::new(
                self.listed
                    .range::<[u8], _>((low, high))
                    .flat_map(move |key| self.partition(table, key).iter().copied()),
            ),
            None => Box::new(self.all(table).filter(move |at| is_between(low, key(at), high))),
        }
    }
}

fn is_between(low: Bound<&[u8]>, key: &[u8], high: Bound<&[u8]>) -> bool {
    RangeBounds::<[u8]>::contains(&(low, high), key)
}

#[derive(Clone, Default)]
pub struct Memtables {
    pub active: Memtable,
    /// The previous memtable, while it is being flushed.
    pub flushing: Option<Arc<Memtable>>,
}

impl Memtables {
    pub fn get(&self, table: Table, key: &[u8]) -> Option<Option<Bytes>> {
        self.active.get(table, key).or_else(|| self.flushing.as_ref()?.get(table, key))
    }

    pub fn rows<'a>(
        &'a self,
        table: Table,
        span: &'a Span,
        descending: bool,
    ) -> impl Iterator<Item = KeyValue> {
        let rows = |memtable: Option<&'a Memtable>| {
            memtable.into_iter().flat_map(move |memtable| {
                in_order(memtable.within(table, span), descending)
                    .map(|at| memtable.records.written(at))
            })
        };
        merge(rows(Some(&self.active)), rows(self.flushing.as_deref()), descending)
    }

    /// Returns enough live rows to fill the range, along with the deleted and expired rows among
    /// them, which hide older values.
    pub fn scan(&self, table: Table, span: &Span, range: &Range, now_ms: u64) -> Vec<KeyValue> {
        let mut live = 0;
        self.rows(table, span, range.descending)
            .take_while(|(_, value)| {
                live += usize::from(
                    value.as_ref().is_some_and(|stored| !codec::has_expired(stored, now_ms)),
                );
                live <= range.limit
            })
            .collect()
    }
}

//! The rows that are in the log but not yet in fjall.

use std::{cmp::Ordering, collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use tidings_schema::{row::Range, tables::Table};

use super::codec::{self, RawKey, Span};

/// A key with its stored value, or with `None` if it was deleted.
pub type Written = (RawKey, Option<Bytes>);

#[derive(Clone)]
pub struct Recent {
    tables: Vec<BTreeMap<RawKey, Option<Bytes>>>,
}

impl Default for Recent {
    fn default() -> Self {
        Self { tables: vec![BTreeMap::new(); Table::ALL.len()] }
    }
}

impl Recent {
    pub fn insert(&mut self, record: &Bytes) {
        for (table, key, value) in codec::rows(record) {
            self.tables[table as usize].insert(key, value);
        }
    }

    pub fn table(&self, table: Table) -> &BTreeMap<RawKey, Option<Bytes>> {
        &self.tables[table as usize]
    }
}

#[derive(Clone, Default)]
pub struct Layers {
    pub active: Recent,
    /// On its way into fjall.
    pub settling: Option<Arc<Recent>>,
}

impl Layers {
    pub fn get(&self, table: Table, key: &[u8]) -> Option<Option<Bytes>> {
        self.active
            .table(table)
            .get(key)
            .or_else(|| self.settling.as_ref()?.table(table).get(key))
            .cloned()
    }

    pub fn rows(
        &self,
        table: Table,
        span: &Span,
        descending: bool,
    ) -> impl Iterator<Item = Written> {
        let rows = |layer| layer_rows(layer, table, span, descending);
        merge(rows(Some(&self.active)), rows(self.settling.as_deref()), descending)
    }

    /// Enough live rows to fill the range, and the dead ones among them, which hide older values.
    pub fn scan(&self, table: Table, span: &Span, range: &Range, now_ms: u64) -> Vec<Written> {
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

fn layer_rows(
    layer: Option<&Recent>,
    table: Table,
    span: &Span,
    descending: bool,
) -> impl Iterator<Item = Written> {
    let rows =
        layer.into_iter().flat_map(move |layer| layer.table(table).range::<[u8], _>(span.bounds()));
    in_order(rows, descending).map(|(key, value)| (key.clone(), value.clone()))
}

pub fn in_order<I: DoubleEndedIterator>(
    mut rows: I,
    descending: bool,
) -> impl Iterator<Item = I::Item> {
    std::iter::from_fn(move || if descending { rows.next_back() } else { rows.next() })
}

/// Joins two sorted runs. Where both have a key, the newer one counts.
pub fn merge(
    newer: impl Iterator<Item = Written>,
    older: impl Iterator<Item = Written>,
    descending: bool,
) -> impl Iterator<Item = Written> {
    let (mut newer, mut older) = (newer.peekable(), older.peekable());
    std::iter::from_fn(move || {
        let order = match (newer.peek(), older.peek()) {
            (Some((a, _)), Some((b, _))) if descending => b.cmp(a),
            (Some((a, _)), Some((b, _))) => a.cmp(b),
            (Some(_), None) => Ordering::Less,
            (None, _) => Ordering::Greater,
        };
        match order {
            Ordering::Less => newer.next(),
            Ordering::Equal => older.next().and(newer.next()),
            Ordering::Greater => older.next(),
        }
    })
}

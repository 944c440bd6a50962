//! Merges sorted runs of rows.

use std::cmp::Ordering;

use bytes::Bytes;

use crate::raw_key::RawKey;

/// A key with its stored value, or with `None` if it was deleted.
pub type KeyValue = (RawKey, Option<Bytes>);

pub fn in_order<I: DoubleEndedIterator>(
    mut rows: I,
    descending: bool,
) -> impl Iterator<Item = I::Item> {
    std::iter::from_fn(move || if descending { rows.next_back() } else { rows.next() })
}

/// Merges two sorted runs. Where both have a key, the newer run wins.
pub fn merge(
    newer: impl Iterator<Item = KeyValue>,
    older: impl Iterator<Item = KeyValue>,
    descending: bool,
) -> impl Iterator<Item = KeyValue> {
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

//! Reads a whole table a page at a time. A position is the lowest raw key that is still unread.

use std::ops::Bound;

use bytes::Bytes;
use tidings_schema::tables::Table;

use super::{codec, engine::Engine, generations::ScanError, merge::merge};
use crate::{
    Error, Result, TablePage,
    raw_key::{RawKey, Span},
};

pub fn page(engine: &Engine, table: Table, from: &[u8], limit: usize) -> Result<TablePage> {
    let (span, scan_error, now_ms) =
        (Span::of_keys(from, Bound::Unbounded), ScanError::default(), engine.clock.now_ms());
    let memtables = engine.memtables.read();
    let on_disk = engine.trees.of(table).scan(&span, false, &scan_error);
    let mut rows = merge(memtables.rows(table, &span, false), on_disk, false);
    let (mut page, mut last) = (TablePage::default(), None);
    while page.rows.len() < limit {
        let row = rows.next();
        // A tree that fails just ends, so the merge may already have passed over some of its rows.
        if let Some(cause) = scan_error.take() {
            let error = engine.read_error(table, &cause);
            if !matches!(error, Error::Unreadable(_)) {
                return Err(error);
            }
            drop(rows);
            drop(memtables);
            page.damaged += 1;
            page.next = after_damage(engine, table, &last.map_or_else(|| from.into(), successor));
            return Ok(page);
        }
        let Some((key, stored)) = row else { return Ok(page) };
        if let Some(stored) = stored.filter(|stored| !codec::has_expired(stored, now_ms)) {
            match codec::row(table, &key, stored) {
                Some(row) => page.rows.push(row),
                None => page.damaged += 1,
            }
        }
        last = Some(key);
    }
    page.next = last.map(|key| Bytes::copy_from_slice(&successor(key)));
    Ok(page)
}

fn successor(mut key: RawKey) -> RawKey {
    key.push(0);
    key
}

/// The first readable key after the damaged block that a scan from `from` meets. fjall reads one
/// row ahead, so the row on each side of the block is skipped with it.
fn after_damage(engine: &Engine, table: Table, from: &[u8]) -> Option<Bytes> {
    let tree = engine.trees.of(table);
    let is_readable = |key: &RawKey| {
        let scan_error = ScanError::default();
        tree.scan(&Span::of_keys(key, Bound::Unbounded), false, &scan_error).next();
        scan_error.take().is_none()
    };
    // Raising ever earlier bytes of the key gives ever longer jumps.
    let mut jumps = (0..from.len().max(1)).rev().flat_map(|at| {
        let higher = (from.get(at).copied().unwrap_or(0)..=u8::MAX).skip(1);
        higher.map(move |byte| from[..at].iter().copied().chain([byte]).collect::<RawKey>())
    });
    let landing = jumps.find(is_readable);
    // The jump may have passed readable rows. A backward scan finds them, up to the damage.
    let (end, scan_error) =
        (landing.clone().map_or(Bound::Unbounded, Bound::Excluded), ScanError::default());
    let passed = tree.scan(&Span::of_keys(from, end), true, &scan_error);
    let first = passed.take_while(|(key, _)| scan_error.take().is_none() && key[..] > *from).last();
    first.map(|(key, _)| key).or(landing).map(|key| Bytes::copy_from_slice(&key))
}

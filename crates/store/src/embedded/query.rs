//! Lookups and scans over the memtables and the trees. They block on the disk.

use bytes::Bytes;
use tidings_schema::{
    format::Unreadable,
    row::{Item, Key, Part, Range},
    tables::Table,
};

use super::{codec, engine::Engine, generations::ScanError, merge::merge};
use crate::{
    Error, Result,
    raw_key::{self, Span},
};

/// The first jump over a damaged block of ids. Each further jump is a little longer.
const FIRST_STRIDE: u128 = 1 << 100;

impl Engine {
    fn get(&self, key: &Key, now_ms: u64) -> Result<Option<Bytes>> {
        let (table, key) = (key.partition.table, raw_key::key(&key.partition, &key.item));
        let unflushed = self.memtables.read().get(table, &key);
        let stored = match unflushed {
            Some(written) => written,
            None => {
                self.trees.of(table).get(&key).map_err(|cause| self.read_error(table, &cause))?
            }
        };
        Ok(stored.and_then(|stored| codec::live_value(stored, now_ms)))
    }

    /// Reads consecutive keys of one partition, such as a catch-up's messages, with one scan, which
    /// is cheaper than a lookup each.
    pub fn get_many(&self, keys: &[Key], now_ms: u64) -> Result<Vec<Option<Bytes>>> {
        let mut order: Vec<_> = keys.iter().zip(0..).collect();
        order.sort_unstable();
        let mut values = vec![None; keys.len()];
        for run in order.chunk_by(|(a, _), (b, _)| is_next(a, b)) {
            let [(first, _), _, _, .., (last, _)] = run else {
                for (key, at) in run {
                    values[*at] = self.get(key, now_ms)?;
                }
                continue;
            };
            let range = Range::first(run.len()).from(first.item.clone()).through(last.item.clone());
            let span = Span::new(&first.partition, &range);
            for (item, value) in self.scan(first.partition.table, &span, &range, now_ms)? {
                if let Ok(found) = run.binary_search_by(|(key, _)| key.item.cmp(&item)) {
                    values[run[found].1] = Some(value);
                }
            }
        }
        Ok(values)
    }

    /// Skips a damaged block, so that retention still reaches the conversations after it.
    pub fn owners(
        &self,
        table: Table,
        mut after: Option<[u8; 16]>,
        limit: usize,
    ) -> Result<Vec<[u8; 16]>> {
        let (mut owners, mut page, mut stride) = (Vec::new(), limit, FIRST_STRIDE);
        while owners.len() < limit {
            let (span, range) = (Span::of_owners(after), Range::first(page));
            match self.scan(table, &span, &range, self.clock.now_ms()) {
                Err(Error::Unreadable(_)) if page > 1 => page = 1,
                Err(Error::Unreadable(_)) => {
                    let beyond = after.map_or(0, u128::from_be_bytes).checked_add(stride);
                    let Some(beyond) = beyond else { break };
                    (after, stride) =
                        (Some(beyond.to_be_bytes()), stride.saturating_add(stride / 8));
                }
                rows => {
                    let rows = rows?;
                    let is_last = rows.len() < page;
                    owners.extend(
                        rows.into_iter().filter_map(|(owner, _)| <[u8; 16]>::from_part(owner)),
                    );
                    if is_last {
                        break;
                    }
                    after = owners.last().copied();
                }
            }
        }
        Ok(owners)
    }

    pub fn scan(
        &self,
        table: Table,
        span: &Span,
        range: &Range,
        now_ms: u64,
    ) -> Result<Vec<(Part, Bytes)>> {
        let unflushed = self.memtables.read().scan(table, span, range, now_ms);
        let scan_error = ScanError::default();
        let flushed = self.trees.of(table).scan(span, range.descending, &scan_error);
        let rows = merge(unflushed.into_iter(), flushed, range.descending)
            .filter_map(|(key, stored)| Some((key, codec::live_value(stored?, now_ms)?)))
            .take(range.limit)
            .map(|(key, value)| Ok((span.item(&key).ok_or(Unreadable::Damaged)?, value)))
            .collect();
        scan_error.take().map_or(rows, |cause| Err(self.read_error(table, &cause)))
    }
}

fn is_next(key: &Key, next: &Key) -> bool {
    matches!((&key.item, &next.item), (Part::Number(a), Part::Number(b)) if a + 1 == *b)
        && key.partition == next.partition
}

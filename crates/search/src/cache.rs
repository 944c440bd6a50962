//! The results of recent lookups in one version of a shard's files.

use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;
use tidings_schema::{format::encode, ids::digest};
use tokio::sync::OnceCell;

use crate::lookup::{Candidates, Lookup, Rank, ScopeList};

/// All shards together.
pub const CACHE_BYTES: usize = 16 << 20;
/// What an entry takes beside its ranks.
const ENTRY_BYTES: usize = 256;

/// Equal lookups share one cell, so the first fills it while the others wait.
type Entry = Arc<OnceCell<Candidates>>;

pub struct QueryCache {
    capacity: usize,
    entries: Mutex<Entries>,
}

struct Entries {
    /// The key is a hash, so no query's text is kept.
    recent: LruCache<[u8; 16], (Entry, usize)>,
    bytes: usize,
}

impl QueryCache {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, entries: Mutex::new(Entries { recent: LruCache::unbounded(), bytes: 0 }) }
    }

    pub fn entry(&self, lookup: &Lookup, scope: &ScopeList) -> Entry {
        let key = digest(&[&encode(&(lookup, scope))]);
        let mut entries = self.entries.lock();
        if let Some((entry, _)) = entries.recent.get(&key) {
            return entry.clone();
        }
        let (entry, bytes) = (Entry::default(), ENTRY_BYTES + lookup.count * size_of::<Rank>());
        entries.recent.put(key, (entry.clone(), bytes));
        entries.bytes += bytes;
        while entries.bytes > self.capacity
            && let Some((_, (_, freed))) = entries.recent.pop_lru()
        {
            entries.bytes -= freed;
        }
        entry
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::query::Query;

    #[test]
    fn only_an_equal_recent_lookup_shares_an_entry() {
        let cache = QueryCache::new(2 * (ENTRY_BYTES + size_of::<Rank>()));
        let entry = |query, hidden| {
            let (query, order) = (Query::parse(query), Default::default());
            let lookup = Lookup {
                query,
                sender: None,
                has: None,
                times: 0..9,
                order,
                below: None,
                count: 1,
                is_strict: false,
            };
            cache.entry(&lookup, &vec![(1, hidden)])
        };
        let first = entry("a", 0);
        assert!(!Arc::ptr_eq(&first, &entry("a", 1)));
        assert!(Arc::ptr_eq(&first, &entry(" Á", 0)));
        drop([entry("b", 0), entry("c", 0)]);
        assert!(!Arc::ptr_eq(&first, &entry("a", 0)));
    }
}

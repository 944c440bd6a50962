//! The settled rows: one fjall keyspace per table.

use std::{path::Path, sync::Arc};

use bytes::Bytes;
use fjall::{
    Database, Keyspace, KeyspaceCreateOptions,
    compaction::filter::{
        CompactionFilter, CompactionFilterResult, Context, Factory, ItemAccessor, Verdict,
    },
};
use tidings_idgen::Clock;
use tidings_schema::tables::Table;

use super::{
    codec::{self, RawKey, Span},
    recent::{Recent, Written, in_order},
};

const CACHE_BYTES: u64 = 64 << 20;
/// Every read looks in each uncompacted run, so writing waits when there are this many.
const UNCOMPACTED_RUNS: usize = 24;

pub struct Trees {
    keyspaces: Vec<Keyspace>,
    _database: Database,
}

impl Trees {
    pub fn open(path: &Path, clock: Clock) -> fjall::Result<Self> {
        let expiry: Arc<dyn Factory> = Arc::new(Expiry(clock));
        let database = Database::builder(path)
            .cache_size(CACHE_BYTES)
            .with_compaction_filter_factories(Arc::new(move |_| Some(expiry.clone())))
            .open()?;
        let keyspaces = Table::ALL
            .iter()
            .map(|table| database.keyspace(table.shape().name, KeyspaceCreateOptions::default));
        Ok(Self { keyspaces: keyspaces.collect::<fjall::Result<_>>()?, _database: database })
    }

    pub fn get(&self, table: Table, key: &[u8]) -> fjall::Result<Option<Bytes>> {
        Ok(self.keyspaces[table as usize].get(key)?.map(|value| Bytes::copy_from_slice(&value)))
    }

    pub fn scan(
        &self,
        table: Table,
        span: &Span,
        descending: bool,
    ) -> impl Iterator<Item = fjall::Result<Written>> {
        in_order(self.keyspaces[table as usize].range::<&[u8], _>(span.bounds()), descending).map(
            |row| {
                let (key, value) = row.into_inner()?;
                Ok((RawKey::from_slice(&key), Some(Bytes::copy_from_slice(&value))))
            },
        )
    }

    /// Writes the rows as sorted runs, which are on disk when this returns.
    pub fn ingest(&self, recent: &Recent) -> fjall::Result<()> {
        for (table, keyspace) in Table::ALL.iter().zip(&self.keyspaces) {
            let rows = recent.table(*table);
            if rows.is_empty() {
                continue;
            }
            let mut run = keyspace.start_ingestion()?;
            for (key, value) in rows {
                match value {
                    Some(value) => run.write(&key[..], &value[..])?,
                    None => run.write_tombstone(&key[..])?,
                }
            }
            run.finish()?;
        }
        Ok(())
    }

    /// fjall holds back only the writes that go through its journal.
    pub fn compaction_is_behind(&self) -> bool {
        self.keyspaces.iter().any(|keyspace| keyspace.l0_table_count() >= UNCOMPACTED_RUNS)
    }
}

struct Expiry(Clock);

struct ExpiredBy(u64);

impl Factory for Expiry {
    fn name(&self) -> &str {
        "expiry"
    }

    fn make_filter(&self, _: &Context) -> Box<dyn CompactionFilter> {
        Box::new(ExpiredBy(self.0.now_ms()))
    }
}

impl CompactionFilter for ExpiredBy {
    fn filter_item(&mut self, item: ItemAccessor<'_>, _: &Context) -> CompactionFilterResult {
        Ok(if codec::has_expired(&item.value()?, self.0) { Verdict::Remove } else { Verdict::Keep })
    }
}

//! The simulated database, with only a cluster's guarantees: each partition's write is atomic but
//! independent, it may be applied long after its writer gave up, and the higher stamp wins.

use std::collections::BTreeMap;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::try_join_all;
use tidings_protocol::admin::Disk;
use tidings_schema::{
    row::{Key, Part, PartitionKey, Range, Row},
    tables::Table,
};
use tidings_store::{Backend, Error, Result};
use tokio::sync::mpsc;

use crate::world::Link;

/// A stamp and a value, which is `None` once deleted. No run is long enough for a row to expire.
type Cell = (u64, Option<Bytes>);

#[derive(Default)]
pub struct Tables(BTreeMap<PartitionKey, BTreeMap<Part, Cell>>);

impl Tables {
    pub fn write(&mut self, Row { key, value, .. }: Row, stamp: u64) {
        let cell = self.0.entry(key.partition).or_default().entry(key.item).or_default();
        if stamp >= cell.0 {
            *cell = (stamp, value);
        }
    }

    fn get(&self, key: &Key) -> Option<Bytes> {
        self.0.get(&key.partition)?.get(&key.item)?.1.clone()
    }

    fn scan(&self, partition: &PartitionKey, range: Range) -> Vec<(Part, Bytes)> {
        let Some(cells) = self.0.get(partition) else { return Vec::new() };
        let rows = (cells.range((range.low, range.high)))
            .filter_map(|(item, (_, value))| Some((item.clone(), value.clone()?)));
        if range.descending {
            rows.rev().take(range.limit).collect()
        } else {
            rows.take(range.limit).collect()
        }
    }
}

impl Link {
    async fn query<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Tables) -> T + Send + 'static,
    ) -> Result<T> {
        let answer = self.ask(|world| query(&mut world.tables.lock())).await;
        answer.ok_or_else(|| Error::Unavailable("the database did not answer".into()))
    }
}

fn not_simulated<T>() -> Result<T> {
    Err(Error::Unavailable("only retention and backups list a table".into()))
}

#[async_trait]
impl Backend for Link {
    async fn get(&self, keys: Vec<Key>) -> Result<Vec<Option<Bytes>>> {
        // Sorted, here and below, since the callers' order comes from addresses in memory.
        let mut sorted = keys.clone();
        sorted.sort();
        let reads = sorted.chunk_by(|a, b| a.partition == b.partition).map(|keys| {
            let keys = keys.to_vec();
            self.query(move |tables| Vec::from_iter(keys.iter().map(|key| tables.get(key))))
        });
        let values = try_join_all(reads.collect::<Vec<_>>()).await?.concat();
        let found: BTreeMap<_, _> = sorted.into_iter().zip(values).collect();
        Ok(keys.iter().map(|key| found[key].clone()).collect())
    }

    async fn scan(&self, partition: PartitionKey, range: Range) -> Result<Vec<(Part, Bytes)>> {
        self.query(move |tables| tables.scan(&partition, range)).await
    }

    async fn apply(&self, rows: &[&Row], stamp: u64) -> Result<()> {
        let stage = Row::stage;
        let mut rows: Vec<_> = rows.iter().copied().cloned().collect();
        rows.sort_by_cached_key(|row| (stage(row), row.key.clone()));
        for rows in rows.chunk_by(|a, b| stage(a) == stage(b)) {
            let writes = rows.chunk_by(|a, b| a.key.partition == b.key.partition).map(|rows| {
                let rows = rows.to_vec();
                self.query(move |tables| rows.into_iter().for_each(|row| tables.write(row, stamp)))
            });
            try_join_all(writes.collect::<Vec<_>>()).await?;
        }
        Ok(())
    }

    async fn owners(&self, _: Table, _: Option<[u8; 16]>, _: usize) -> Result<Vec<[u8; 16]>> {
        not_simulated()
    }

    async fn scan_table(
        &self,
        _: Table,
        _: Option<Bytes>,
        _: usize,
    ) -> Result<tidings_store::TablePage> {
        not_simulated()
    }

    async fn export(&self, _: mpsc::Sender<Vec<Row>>) -> Result<()> {
        not_simulated()
    }

    async fn disk(&self) -> Option<Disk> {
        None
    }

    fn name(&self) -> &'static str {
        "database"
    }

    async fn probe(&self) -> Result<String> {
        self.query(|_| String::new()).await
    }
}

//! The [`Backend`] interface over PostgreSQL.

use std::{sync::atomic::Ordering, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use tidings_protocol::admin::{Disk, Problem};
use tidings_schema::{
    format::Unreadable,
    row::{Key, Part, PartitionKey, Range, Row},
    tables::{Table, is_backed_up},
};
use tokio::{sync::mpsc, time::timeout};

use super::{
    client::Postgres, error::Failure, read::PAGE_ROWS, server::Server, statement::Statement,
};
use crate::{Backend, Error, Result, TablePage, database::export_order};

const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

#[async_trait]
impl Backend for Postgres {
    async fn get(&self, keys: Vec<Key>) -> Result<Vec<Option<Bytes>>> {
        if keys.is_empty() { Ok(Vec::new()) } else { self.read_keys(&keys).await }
    }

    async fn scan(&self, partition: PartitionKey, range: Range) -> Result<Vec<(Part, Bytes)>> {
        self.read_range(&partition, &range).await
    }

    async fn owners(
        &self,
        table: Table,
        after: Option<[u8; 16]>,
        limit: usize,
    ) -> Result<Vec<[u8; 16]>> {
        let (mut owners, mut position) = (Vec::new(), after.map(Bytes::from_owner));
        while owners.len() < limit {
            let page = self.read_undamaged_page(table, position).await?;
            owners.extend(page.rows.into_iter().filter_map(|row| match row.key.partition.owner {
                Part::Id(id) => Some(id),
                _ => None,
            }));
            let Some(next) = page.next else { break };
            position = Some(next);
        }
        owners.truncate(limit);
        Ok(owners)
    }

    async fn scan_table(
        &self,
        table: Table,
        position: Option<Bytes>,
        limit: usize,
    ) -> Result<TablePage> {
        self.read_page(table, position, limit).await
    }

    async fn apply(&self, rows: &[&Row], stamp: u64) -> Result<()> {
        self.write(rows, stamp).await
    }

    fn is_atomic(&self) -> bool {
        true
    }

    fn ignore_rows_before(&self, stamp: u64) {
        self.oldest_stamp.store(stamp, Ordering::Relaxed);
    }

    /// This takes no snapshot, because one would keep vacuum from its work for as long.
    async fn export(&self, pages: mpsc::Sender<Vec<Row>>) -> Result<()> {
        for table in export_order() {
            let mut position = None;
            while !pages.is_closed() {
                let mut page = self.read_undamaged_page(table, position).await?;
                page.rows.retain(|row| is_backed_up(&row.key));
                drop(pages.send(page.rows).await);
                let Some(next) = page.next else { break };
                position = Some(next);
            }
        }
        Ok(())
    }

    async fn disk(&self) -> Option<Disk> {
        None
    }

    fn name(&self) -> &'static str {
        "postgres"
    }

    async fn probe(&self) -> Result<String> {
        let read = async {
            let server = Server::read(&self.shared.pool, PROBE_TIMEOUT).await;
            let server = server.map_err(|cause| self.failed(cause))?;
            let dataset = self.shared.schema.table(Table::Dataset);
            self.run(Statement::new(format!("SELECT FROM {dataset}"))).await?;
            server.stalled().map_or(Ok(server), |cause| Err(Error::Unavailable(cause)))
        };
        let server = timeout(PROBE_TIMEOUT, read).await;
        let server = server.map_err(|_| self.failed(Failure::Timeout(PROBE_TIMEOUT)))??;
        let line = format!(
            "PostgreSQL {} at {}, schema {}, {} synchronous replica",
            server.version,
            server.address,
            self.shared.keyspace,
            if server.waits_for_replica { "with a" } else { "no" }
        );
        *self.shared.server.lock() = server;
        Ok(line)
    }

    fn problems(&self) -> Vec<Problem> {
        self.shared.server.lock().problems()
    }
}

impl Postgres {
    async fn read_undamaged_page(&self, table: Table, after: Option<Bytes>) -> Result<TablePage> {
        let page = self.read_page(table, after, PAGE_ROWS).await?;
        if page.damaged == 0 { Ok(page) } else { Err(Error::Unreadable(Unreadable::Damaged)) }
    }
}

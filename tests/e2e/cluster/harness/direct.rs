//! Direct access to a cluster's servers, for faults that no request can cause.

use async_nats::jetstream;
use scylla::client::session_builder::SessionBuilder;
use tidings_schema::{Dataset, row::Row, tables};
use tidings_store::Store;
use tokio::sync::mpsc;

use super::Cluster;
use crate::support::app::finish;

impl Cluster {
    pub fn store(&self) -> Store {
        finish(self.keyspace.store())
    }

    pub fn jetstream(&self) -> jetstream::Context {
        let servers: Vec<_> = self.keyspace.nats.split(',').collect();
        finish(async { jetstream::new(async_nats::connect(servers).await.unwrap()) })
    }

    /// `ALTER TABLE` for a table of the cluster's keyspace.
    pub fn alter(&self, table_and_change: &str) {
        let statement = format!("ALTER TABLE {}.{table_and_change}", self.keyspace.name);
        finish(async {
            let session = SessionBuilder::new().known_nodes(self.keyspace.scylla());
            let session = session.keyspaces_to_fetch([&self.keyspace.name]).build().await.unwrap();
            session.query_unpaged(statement, ()).await.unwrap();
        });
    }
}

pub fn dataset(store: &Store) -> Dataset {
    finish(store.get(tables::dataset())).unwrap().unwrap()
}

pub fn all_rows(store: &Store) -> Vec<Row> {
    let ((pages, mut read), mut rows) = (mpsc::channel(1), Vec::new());
    let collect = async {
        while let Some(page) = read.recv().await {
            rows.extend(page);
        }
    };
    finish(async { tokio::join!(store.backend().export(pages), collect).0 }).unwrap();
    rows
}

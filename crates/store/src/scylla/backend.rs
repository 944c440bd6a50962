//! The [`Backend`] interface over a cluster.

use std::sync::atomic::Ordering;

use async_trait::async_trait;
use bytes::Bytes;
use scylla::client::session::Session;
use tidings_protocol::admin::{Disk, Problem};
use tidings_schema::{
    row::{Key, Part, PartitionKey, Range, Row},
    tables::Table,
};
use tokio::sync::mpsc;

use super::{
    client::Scylla,
    connection::Connection,
    replication,
    topology::{self, Nodes},
};
use crate::{Backend, Result, TablePage, database::export_order};

#[async_trait]
impl Backend for Scylla {
    async fn get(&self, keys: Vec<Key>) -> Result<Vec<Option<Bytes>>> {
        self.read_keys(&*self.session()?, &keys).await
    }

    async fn scan(&self, partition: PartitionKey, range: Range) -> Result<Vec<(Part, Bytes)>> {
        self.read_range(&*self.session()?, &partition, &range).await
    }

    async fn owners(
        &self,
        table: Table,
        after: Option<[u8; 16]>,
        limit: usize,
    ) -> Result<Vec<[u8; 16]>> {
        self.read_owners(&*self.session()?, table, after, limit).await
    }

    async fn scan_table(
        &self,
        table: Table,
        position: Option<Bytes>,
        limit: usize,
    ) -> Result<TablePage> {
        self.read_table_page(&*self.session()?, table, position, limit).await
    }

    async fn apply(&self, rows: &[&Row], stamp: u64) -> Result<()> {
        self.write(&*self.session()?, rows, stamp.cast_signed()).await
    }

    fn ignore_rows_before(&self, stamp: u64) {
        self.oldest_stamp.store(stamp, Ordering::Relaxed);
    }

    async fn export(&self, pages: mpsc::Sender<Vec<Row>>) -> Result<()> {
        for table in export_order() {
            self.export_table(&*self.session()?, table, &pages).await?;
        }
        Ok(())
    }

    async fn disk(&self) -> Option<Disk> {
        None
    }

    fn name(&self) -> &'static str {
        "scylla"
    }

    async fn probe(&self) -> Result<String> {
        let session = self.session()?;
        self.ping(&session).await?;
        self.describe(&session)
    }

    fn problems(&self) -> Vec<Problem> {
        let Connection { options, datacenter, .. } = &*self.connection;
        let cluster = self.connection.session().get_cluster_state();
        let nodes = topology::nodes(&cluster, datacenter).all;
        let replicas = topology::replication(&cluster, &options.keyspace, datacenter);
        let mut problems = self.durability.problems();
        problems.extend(replicas.and_then(|have| replication::shortfall(options, have, nodes)));
        problems
    }
}

impl Scylla {
    /// Describes the cluster, or fails if some rows lack a quorum. A successful ping proves a
    /// quorum for every partition only if every node has a replica of everything.
    fn describe(&self, session: &Session) -> Result<String> {
        let (cluster, Connection { options, datacenter, .. }) =
            (session.get_cluster_state(), &*self.connection);
        let keyspace = &options.keyspace;
        let Nodes { up, all } = topology::nodes(&cluster, datacenter);
        let copies = topology::replication(&cluster, keyspace, datacenter);
        let nodes = format!(
            "{up} of {all} nodes up in {datacenter}, keyspace {keyspace}, replication {}",
            copies.map_or("unknown".into(), |copies| copies.to_string())
        );
        let inbox = Table::Inbox.shape().name;
        if up < all
            && copies < Some(all)
            && topology::lacks_quorum(&cluster, keyspace, inbox, datacenter)
        {
            return Err(self.failed(format_args!("some rows have no quorum, with {nodes}")));
        }
        Ok(format!("{}, {nodes}", self.product))
    }
}

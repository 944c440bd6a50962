//! The backend for a cluster: ScyllaDB, or Apache Cassandra.

mod cell;
mod damage;
mod durability;
mod error;
mod export;
mod link;
mod options;
mod product;
mod read;
mod replication;
mod setup;
mod statements;
mod table_scan;
mod topology;
mod write;

use std::{
    fmt::Display,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use scylla::{client::session::Session, errors::ExecutionError};
use tidings_idgen::Clock;
use tidings_protocol::admin::{Disk, Problem};
use tidings_schema::{
    row::{Key, Part, PartitionKey, Range, Row},
    tables::Table,
};
use tokio::{
    sync::{Semaphore, mpsc},
    time::{Instant, timeout},
};

use self::{
    durability::Durability,
    link::{Link, REQUEST_TIMEOUT},
    product::Product,
    statements::Statements,
    topology::Nodes,
};
pub use self::{error::ScyllaError, options::ScyllaOptions, setup::ScyllaSetup};
use crate::{Backend, Error, Result, TablePage};

/// Requests in flight for the whole backend, and for one call so that it cannot take them all.
const REQUESTS: usize = 1024;
const REQUESTS_PER_CALL: usize = 128;
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

type Answer<T> = std::result::Result<T, ExecutionError>;

/// Made by [`ScyllaSetup::open`].
pub struct Scylla {
    link: Arc<Link>,
    product: Product,
    durability: Arc<Durability>,
    statements: Statements,
    clock: Clock,
    requests: Semaphore,
    damage_logged_at: Mutex<Option<Instant>>,
    /// Reads ignore rows with a lower stamp.
    oldest_stamp: AtomicU64,
}

impl Scylla {
    /// With no node connected, the driver would wait for its second try before it fails.
    fn session(&self) -> Result<Arc<Session>> {
        Some(self.link.session())
            .filter(|session| self.link.reaches_a_node(session))
            .ok_or_else(|| self.failed("no node can be reached"))
    }

    async fn request<T>(&self, request: impl Future<Output = Answer<T>>) -> Result<T> {
        self.attempt(request).await?.map_err(|cause| self.failed(error::explained(&cause)))
    }

    /// Gives the database's own answer. The wait for a turn counts towards the timeout.
    async fn attempt<T>(&self, request: impl Future<Output = T>) -> Result<T> {
        let admitted = async {
            let _turn = self.requests.acquire().await;
            request.await
        };
        self.within(REQUEST_TIMEOUT, admitted).await
    }

    async fn within<T>(&self, limit: Duration, request: impl Future<Output = T>) -> Result<T> {
        let answer = timeout(limit, request).await;
        answer.map_err(|_| self.failed(format_args!("no answer in {limit:?}")))
    }

    /// Reads a row that is always there.
    async fn ping(&self, session: &Session) -> Result<()> {
        let read = session.execute_unpaged(&self.statements.probe, ());
        self.within(PROBE_TIMEOUT, read).await?.map(drop).map_err(|cause| self.failed(cause))
    }

    fn failed(&self, cause: impl Display) -> Error {
        Error::Unavailable(format!("cannot use {}: {cause}", self.link.options.server()))
    }

    /// A read shows a quorum for one partition, which speaks for all only if every node has all.
    fn describe(&self, session: &Session) -> Result<String> {
        let (cluster, Link { options, datacenter, .. }) =
            (session.get_cluster_state(), &*self.link);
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
        for table in Table::ALL {
            self.export_table(&*self.session()?, *table, &pages).await?;
        }
        Ok(())
    }

    async fn export_only(&self, table: Table, pages: mpsc::Sender<Vec<Row>>) -> Result<()> {
        self.export_table(&*self.session()?, table, &pages).await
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
        let Link { options, datacenter, .. } = &*self.link;
        let cluster = self.link.session().get_cluster_state();
        let nodes = topology::nodes(&cluster, datacenter).all;
        let replicas = topology::replication(&cluster, &options.keyspace, datacenter);
        let mut problems = self.durability.problems();
        problems.extend(replicas.and_then(|have| replication::shortfall(options, have, nodes)));
        problems
    }
}

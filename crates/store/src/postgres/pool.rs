//! The connections to PostgreSQL, and the timeouts that apply to every statement.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use deadpool::managed::{self, Metrics, Object, PoolError, RecycleError, RecycleResult};
use tokio::{
    task::AbortHandle,
    time::{Instant, timeout, timeout_at},
};
use tokio_postgres::{Client, Config, NoTls, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{error::Failure, options::Target, statement::Statement};

/// One for each lane of a cluster of default size. Six nodes fit into PostgreSQL's default limit.
const DEFAULT_CONNECTIONS: usize = 16;
const HOST_TIMEOUT: Duration = Duration::from_secs(3);
/// Connections are replaced in time, so that a changed address or certificate takes effect.
const LIFETIME: Duration = Duration::from_secs(600);

pub struct Pool(managed::Pool<Connector>);

struct Connection {
    client: Client,
    socket_task: AbortHandle,
}

impl Drop for Connection {
    fn drop(&mut self) {
        // An idle connection says goodbye by itself, but one that waits for an answer would stay.
        let task = self.socket_task.clone();
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                tokio::time::sleep(HOST_TIMEOUT).await;
                task.abort();
            });
        }
    }
}

struct Connector {
    hosts: Vec<Config>,
    tls: Option<MakeRustlsConnect>,
    /// The host to try first, which is the last that worked.
    preferred: AtomicUsize,
}

impl Connector {
    async fn connect(&self, host: &Config) -> Result<Connection, Failure> {
        let (client, task) = match self.tls.clone() {
            Some(tls) => host.connect(tls).await.map(|(client, io)| (client, tokio::spawn(io))),
            None => host.connect(NoTls).await.map(|(client, io)| (client, tokio::spawn(io))),
        }?;
        Ok(Connection { client, socket_task: task.abort_handle() })
    }

    /// Otherwise statements that wait for a lock, or for a replica, would use up the server's connections.
    async fn cancel(&self, client: &Client) {
        let token = client.cancel_token();
        let cancel = async {
            match self.tls.clone() {
                Some(tls) => token.cancel_query(tls).await,
                None => token.cancel_query(NoTls).await,
            }
        };
        drop(timeout(HOST_TIMEOUT, cancel).await);
    }
}

impl managed::Manager for Connector {
    type Type = Connection;
    type Error = Failure;

    async fn create(&self) -> Result<Connection, Failure> {
        let (first, count) = (self.preferred.load(Ordering::Relaxed), self.hosts.len());
        let mut failures = Vec::new();
        for at in (first..first + count).map(|at| at % count) {
            let attempt = timeout(HOST_TIMEOUT, self.connect(&self.hosts[at])).await;
            let attempt = attempt.unwrap_or(Err(Failure::Timeout(HOST_TIMEOUT)));
            // The caller may give up before the last host, so the next call must not start over.
            self.preferred.store((at + usize::from(attempt.is_err())) % count, Ordering::Relaxed);
            match attempt {
                Ok(connection) => return Ok(connection),
                Err(cause) => failures.push((at, cause)),
            }
        }
        // The same outage gives the same error, whichever host came first.
        let telling = failures.into_iter().min_by_key(|(at, cause)| (!cause.is_refusal(), *at));
        Err(telling.map_or(Failure::Closed, |(_, cause)| cause))
    }

    async fn recycle(&self, one: &mut Connection, metrics: &Metrics) -> RecycleResult<Failure> {
        let is_usable = !one.client.is_closed() && metrics.age() < LIFETIME;
        if is_usable { Ok(()) } else { Err(RecycleError::Backend(Failure::Closed)) }
    }
}

impl Pool {
    pub fn new(target: &Target, connections: Option<usize>) -> Result<Arc<Self>, Failure> {
        let connector = Connector {
            hosts: target.hosts.clone(),
            tls: target.tls.clone().map(MakeRustlsConnect::new),
            preferred: AtomicUsize::new(0),
        };
        let pool = managed::Pool::builder(connector)
            .max_size(connections.unwrap_or(DEFAULT_CONNECTIONS))
            // The connection that was used last has the warmest caches.
            .queue_mode(managed::QueueMode::Lifo)
            .build();
        pool.map(|pool| Arc::new(Self(pool))).map_err(|_| Failure::Closed)
    }

    /// Waiting for a connection counts towards the limit.
    pub async fn query(
        self: &Arc<Self>,
        statement: Statement,
        limit: Duration,
    ) -> Result<Vec<Row>, Failure> {
        let (pool, deadline) = (self.clone(), Instant::now() + limit);
        let connection = timeout_at(deadline, self.get()).await;
        let connection = connection.map_err(|_| Failure::Timeout(limit))??;
        // A task sees the statement through, so that a caller who leaves returns no busy connection.
        let run = async move {
            let values = statement.values();
            let answer = connection.client.query_typed(&statement.sql, &values);
            if let Ok(rows) = timeout_at(deadline, answer).await {
                return Ok(rows?);
            }
            let connection = Object::take(connection);
            pool.close_idle();
            tokio::spawn(async move { pool.0.manager().cancel(&connection.client).await });
            Err(Failure::Timeout(limit))
        };
        tokio::spawn(run).await.unwrap_or(Err(Failure::Closed))
    }

    /// Runs statements that have no values, all in one transaction.
    pub async fn run_script(&self, sql: &str, limit: Duration) -> Result<(), Failure> {
        let run = async { Ok(Object::take(self.get().await?).client.batch_execute(sql).await?) };
        timeout(limit, run).await.unwrap_or(Err(Failure::Timeout(limit)))
    }

    /// For when they may lead to a server that is gone, or is no longer the primary.
    pub fn close_idle(&self) {
        self.0.retain(|_, _| false);
    }

    pub fn host_count(&self) -> usize {
        self.0.manager().hosts.len()
    }

    /// New connections then begin with the host after the one that was used last.
    pub fn try_next_host(&self) {
        self.0.manager().preferred.fetch_add(1, Ordering::Relaxed);
    }

    async fn get(&self) -> Result<Object<Connector>, Failure> {
        self.0.get().await.map_err(|error| match error {
            PoolError::Backend(cause) => cause,
            _ => Failure::Closed,
        })
    }
}

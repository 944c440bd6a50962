//! A test's own part of a cluster's storage: a keyspace, the streams that are named after it, and
//! a folder for its search index.

use std::{env, error::Error, mem::take, path::PathBuf, sync::Mutex, thread};

use async_nats::jetstream;
use futures_util::{TryStreamExt, future::try_join_all};
use scylla::client::{session::Session, session_builder::SessionBuilder};
use tempfile::TempDir;
use tidings_store::Store;

use super::{
    app::finish,
    database::{Database, drop_schema},
};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

pub const SEARCH_CACHE: &str = "TIDINGS_SEARCH_CACHE";

/// Emptying tables costs a fraction of creating and dropping them, so tests reuse ScyllaDB's keyspaces.
static POOL: Mutex<Pool> = Mutex::new(Pool { in_use: 0, spare: Vec::new() });

struct Pool {
    in_use: usize,
    spare: Vec<String>,
}

pub fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("this test needs {name}, which tests/run sets"))
}

pub struct Keyspace {
    pub name: String,
    /// As `--nats` takes it.
    pub nats: String,
    pub database: Database,
    search_cache: TempDir,
    /// Whether it is on the shared test servers, where nothing may be left behind.
    is_shared: bool,
}

impl Keyspace {
    /// A keyspace that holds no rows, but may have its tables.
    pub fn empty() -> Self {
        let mut keyspace = Self::unused();
        if let Some(name) = POOL.lock().unwrap().spare.pop() {
            keyspace.name = name;
        }
        keyspace
    }

    /// A keyspace that does not exist yet.
    pub fn unused() -> Self {
        let mut keyspace = Self::on(variable("TIDINGS_TEST_NATS"), Database::shared());
        keyspace.is_shared = true;
        POOL.lock().unwrap().in_use += 1;
        keyspace
    }

    /// A keyspace on servers that are thrown away afterwards.
    pub fn on(nats: String, database: Database) -> Self {
        Self {
            name: format!("test_{:016x}", rand::random::<u64>()),
            nats,
            database,
            search_cache: TempDir::new().unwrap(),
            is_shared: false,
        }
    }

    /// The settings that make a command use it.
    pub fn variables(&self) -> [(&str, &str); 4] {
        [
            ("TIDINGS_KEYSPACE", &self.name),
            ("TIDINGS_NATS", &self.nats),
            self.database.variable(),
            (SEARCH_CACHE, self.search_cache.path().to_str().unwrap()),
        ]
    }

    /// The nodes, for a test that is only for ScyllaDB.
    pub fn scylla(&self) -> Vec<&str> {
        let Database::Scylla(nodes) = &self.database else { panic!("this test needs ScyllaDB") };
        nodes.split(',').collect()
    }

    pub async fn store(&self) -> Store {
        self.database.open(&self.name).await
    }

    /// Holds the search folders of all nodes.
    pub fn search_caches(&self) -> PathBuf {
        self.search_cache.path().join("nodes")
    }

    /// A folder that is one node's own, and outlasts its restarts.
    pub fn search_cache(&self, node: usize) -> PathBuf {
        self.search_caches().join(node.to_string())
    }

    pub async fn delete_streams(&self) -> Outcome {
        let nats = async_nats::connect(self.nats.split(',').collect::<Vec<_>>()).await?;
        let nats = jetstream::new(nats);
        let mut streams: Vec<_> = nats.stream_names().try_collect().await?;
        streams.retain(|stream| stream.contains(&self.name));
        try_join_all(streams.iter().map(|stream| nats.delete_stream(stream))).await?;
        Ok(())
    }

    /// Returns the keyspace to the pool. The last test to end drops all that are left.
    async fn release(&self) -> Outcome {
        let streams = self.delete_streams().await;
        if let Database::Postgres(url) = &self.database {
            POOL.lock().unwrap().in_use -= 1;
            return drop_schema(url, &self.name).await.and(streams);
        }
        let session = SessionBuilder::new().known_nodes(self.scylla());
        let session = session.keyspaces_to_fetch([&self.name]).build().await?;
        let is_wanted = POOL.lock().unwrap().in_use > 1;
        let is_spare = is_wanted && streams.is_ok() && self.truncate(&session).await.is_ok();
        let mut unwanted = Vec::new();
        {
            let mut pool = POOL.lock().unwrap();
            if is_spare { &mut pool.spare } else { &mut unwanted }.push(self.name.clone());
            pool.in_use -= 1;
            if pool.in_use == 0 {
                unwanted.extend(take(&mut pool.spare));
            }
        }
        for name in unwanted {
            session.query_unpaged(format!("DROP KEYSPACE IF EXISTS {name}"), ()).await?;
        }
        streams
    }

    pub async fn truncate(&self, session: &Session) -> Outcome {
        let cluster = session.get_cluster_state();
        let tables = cluster.get_keyspace(&self.name).ok_or("never created")?.tables.keys();
        // Looking costs far less than a truncation, and most tests leave most tables empty.
        let truncate = async |table| -> Outcome {
            let ask = |verb, rest| {
                session.query_unpaged(format!("{verb} {}.{table} {rest}", self.name), ())
            };
            if ask("SELECT * FROM", "LIMIT 1").await?.into_rows_result()?.rows_num() > 0 {
                ask("TRUNCATE", "").await?;
            }
            Ok(())
        };
        try_join_all(tables.filter(|table| *table != "migrations").map(truncate)).await?;
        Ok(())
    }
}

impl Drop for Keyspace {
    fn drop(&mut self) {
        if self.is_shared
            && let Err(cause) = finish(self.release())
        {
            assert!(thread::panicking(), "cannot clear away {}: {cause}", self.name);
        }
    }
}

//! The database under a test's cluster.

use std::{env, error::Error};

use tidings_idgen::Clock;
use tidings_store::{
    Database as _, PostgresOptions, PostgresSetup, ScyllaOptions, ScyllaSetup, Store,
};

use super::variable;

#[derive(Clone)]
pub enum Database {
    /// As `--scylla` takes it.
    Scylla(String),
    /// As `--postgres` takes it.
    Postgres(String),
}

impl Database {
    /// The shared test server that `TIDINGS_TEST_DATABASE` chooses.
    pub fn shared() -> Self {
        match env::var("TIDINGS_TEST_DATABASE").as_deref() {
            Ok("postgres") => Self::Postgres(variable("TIDINGS_TEST_POSTGRES")),
            Ok("scylla") | Err(_) => Self::Scylla(variable("TIDINGS_TEST_SCYLLA")),
            Ok(other) => panic!("TIDINGS_TEST_DATABASE is `scylla` or `postgres`, not {other:?}"),
        }
    }

    /// The setting that makes a command use it.
    pub fn variable(&self) -> (&str, &str) {
        match self {
            Self::Scylla(nodes) => ("TIDINGS_SCYLLA", nodes),
            Self::Postgres(url) => ("TIDINGS_POSTGRES", url),
        }
    }

    pub async fn open(&self, keyspace: &str) -> Store {
        let (keyspace, clock) = (keyspace.to_owned(), Clock::default());
        let store = match self.clone() {
            Self::Scylla(nodes) => {
                let nodes = nodes.split(',').map(Into::into).collect();
                let options = ScyllaOptions { nodes, keyspace, ..Default::default() };
                ScyllaSetup::connect(options).await.unwrap().open(clock).await
            }
            Self::Postgres(url) => {
                let options = PostgresOptions { url, keyspace, ..Default::default() };
                PostgresSetup::connect(options).await.unwrap().open(clock).await
            }
        };
        store.unwrap()
    }
}

pub async fn drop_schema(url: &str, name: &str) -> Result<(), Box<dyn Error>> {
    let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await?;
    tokio::spawn(connection);
    Ok(client.batch_execute(&format!("DROP SCHEMA IF EXISTS {name} CASCADE")).await?)
}

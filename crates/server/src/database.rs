//! The settings of a cluster's database, which is PostgreSQL, ScyllaDB or Cassandra.

use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use tidings_store::{Database, PostgresOptions, PostgresSetup, ScyllaOptions, ScyllaSetup};

use crate::{
    exit::{Exit, database_error},
    parse::listed,
};

#[derive(clap::Args)]
pub struct DatabaseArgs {
    /// The PostgreSQL database, as postgres://USER@HOST:5432/DATABASE. Beyond this machine it needs TLS, unless the URL has ?sslmode=disable
    #[arg(long, env = "TIDINGS_POSTGRES", value_name = "URL", hide_env_values = true)]
    postgres: Option<String>,
    /// The password of its user
    #[arg(
        long,
        env = "TIDINGS_POSTGRES_PASSWORD",
        value_name = "PASSWORD",
        hide_env_values = true
    )]
    postgres_password: Option<String>,
    /// Use TLS to PostgreSQL and trust this authority, in place of the system's
    #[arg(long, env = "TIDINGS_POSTGRES_CA", value_name = "PEM")]
    postgres_ca: Option<PathBuf>,
    /// A client certificate for PostgreSQL
    #[arg(long, env = "TIDINGS_POSTGRES_CERT", value_name = "PEM")]
    postgres_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, env = "TIDINGS_POSTGRES_KEY", value_name = "PEM")]
    postgres_key: Option<PathBuf>,
    /// The most connections that this node holds to PostgreSQL [default: 16]
    #[arg(long, env = "TIDINGS_POSTGRES_CONNECTIONS", value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    postgres_connections: Option<u16>,

    /// Nodes of ScyllaDB or Cassandra, in place of --postgres
    #[arg(long, env = "TIDINGS_SCYLLA", value_name = "HOST:PORT,…", value_delimiter = ',')]
    scylla: Vec<String>,
    /// Copies of each row in a new ScyllaDB keyspace [default: 3, or every node of a smaller database on loopback]
    #[arg(long, env = "TIDINGS_REPLICATION", value_name = "N")]
    replication: Option<usize>,
    /// ScyllaDB's local data center, if there are several
    #[arg(long, env = "TIDINGS_SCYLLA_DATACENTER", value_name = "NAME")]
    scylla_datacenter: Option<String>,
    /// Use a ScyllaDB that acknowledges writes before it syncs them. A power cut can then lose accepted messages
    #[arg(long, env = "TIDINGS_SCYLLA_ALLOW_UNSYNCED", value_parser = BoolishValueParser::new())]
    scylla_allow_unsynced: bool,
    /// The user for ScyllaDB
    #[arg(long, env = "TIDINGS_SCYLLA_USER", value_name = "USER")]
    scylla_user: Option<String>,
    /// Its password
    #[arg(long, env = "TIDINGS_SCYLLA_PASSWORD", value_name = "PASSWORD", hide_env_values = true)]
    scylla_password: Option<String>,
    /// Use TLS to ScyllaDB and trust the system's authorities
    #[arg(long, env = "TIDINGS_SCYLLA_TLS", value_parser = BoolishValueParser::new())]
    scylla_tls: bool,
    /// Use TLS to ScyllaDB and trust this authority
    #[arg(long, env = "TIDINGS_SCYLLA_CA", value_name = "PEM")]
    scylla_ca: Option<PathBuf>,
    /// A client certificate for ScyllaDB
    #[arg(long, env = "TIDINGS_SCYLLA_CERT", value_name = "PEM")]
    scylla_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, env = "TIDINGS_SCYLLA_KEY", value_name = "PEM")]
    scylla_key: Option<PathBuf>,
}

impl DatabaseArgs {
    pub fn is_given(&self) -> anyhow::Result<bool> {
        match (self.postgres_url().is_some(), !listed(&self.scylla).is_empty()) {
            (true, true) => Err(Exit::Usage.because("give --postgres or --scylla, but not both")),
            (postgres, scylla) => Ok(postgres || scylla),
        }
    }

    /// Checks what needs no connection.
    pub fn verify(&self, keyspace: &str) -> anyhow::Result<()> {
        match self.postgres_options(keyspace) {
            Some(postgres) => postgres.verify(),
            None => self.scylla_options(keyspace).verify(),
        }
        .map_err(database_error)
    }

    /// Changes nothing.
    pub async fn connect(&self, keyspace: &str) -> anyhow::Result<Box<dyn Database>> {
        Ok(match self.postgres_options(keyspace) {
            Some(options) => {
                Box::new(PostgresSetup::connect(options).await.map_err(database_error)?)
            }
            None => {
                let options = self.scylla_options(keyspace);
                Box::new(ScyllaSetup::connect(options).await.map_err(database_error)?)
            }
        })
    }

    fn postgres_url(&self) -> Option<&str> {
        self.postgres.as_deref().filter(|url| !url.trim().is_empty())
    }

    fn postgres_options(&self, keyspace: &str) -> Option<PostgresOptions> {
        Some(PostgresOptions {
            url: self.postgres_url()?.into(),
            keyspace: keyspace.into(),
            password: self.postgres_password.clone(),
            ca: self.postgres_ca.clone(),
            cert: self.postgres_cert.clone(),
            key: self.postgres_key.clone(),
            connections: self.postgres_connections.map(usize::from),
        })
    }

    fn scylla_options(&self, keyspace: &str) -> ScyllaOptions {
        ScyllaOptions {
            nodes: listed(&self.scylla),
            keyspace: keyspace.into(),
            user: self.scylla_user.clone(),
            password: self.scylla_password.clone(),
            tls: self.scylla_tls,
            ca: self.scylla_ca.clone(),
            cert: self.scylla_cert.clone(),
            key: self.scylla_key.clone(),
            datacenter: self.scylla_datacenter.clone(),
            replication: self.replication,
            allow_unsynced: self.scylla_allow_unsynced,
        }
    }
}

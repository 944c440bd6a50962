//! Where the server under test keeps its data: a temporary folder, or a fresh keyspace.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tempfile::TempDir;
use tidings_idgen::Clock;
use tidings_store::{
    Database, Embedded, PostgresOptions, PostgresSetup, ScyllaOptions, ScyllaSetup, Store,
};

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Where to make the temporary data folder; use a real disk [default: this program's folder]
    #[arg(long, global = true, conflicts_with = "nats")]
    dir: Option<PathBuf>,
    /// With --postgres or --scylla, run the server as a cluster node, in a fresh keyspace that is left behind
    #[arg(long, global = true, value_name = "URL,…")]
    nats: Option<String>,
    /// Nodes of ScyllaDB or Cassandra
    #[arg(
        long,
        global = true,
        value_name = "HOST:PORT,…",
        requires = "nats",
        conflicts_with = "postgres"
    )]
    scylla: Option<String>,
    /// A PostgreSQL database
    #[arg(long, global = true, value_name = "URL", requires = "nats")]
    postgres: Option<String>,
}

impl Options {
    pub fn is_cluster(&self) -> bool {
        self.nats.is_some()
    }
}

pub enum Address {
    Scylla(String),
    Postgres(String),
}

pub enum Storage {
    /// Dropping it removes the data.
    Folder(TempDir),
    Cluster {
        nats: String,
        database: Address,
        keyspace: String,
        search_cache: TempDir,
    },
}

impl Storage {
    pub fn create(options: &Options, home: &Path) -> Result<Self> {
        let parent = options.dir.as_deref().unwrap_or(home);
        let folder = TempDir::with_prefix_in("bench-data-", parent)
            .with_context(|| format!("cannot make a data folder in {}", parent.display()))?;
        if let Some(nats) = options.nats.clone() {
            let postgres = options.postgres.clone().map(Address::Postgres);
            let database = postgres.or(options.scylla.clone().map(Address::Scylla));
            let database = database.context("--nats needs --postgres or --scylla")?;
            let keyspace = format!("bench_{:016x}", rand::random::<u64>());
            return Ok(Self::Cluster { nats, database, keyspace, search_cache: folder });
        }
        Ok(Self::Folder(folder))
    }

    /// The settings that point `tidings serve` here.
    pub fn variables(&self) -> Vec<(&'static str, &std::ffi::OsStr)> {
        match self {
            Self::Folder(folder) => vec![("TIDINGS_DATA", folder.path().as_ref())],
            Self::Cluster { nats, database, keyspace, search_cache } => vec![
                ("TIDINGS_NATS", nats.as_ref()),
                match database {
                    Address::Scylla(nodes) => ("TIDINGS_SCYLLA", nodes.as_ref()),
                    Address::Postgres(url) => ("TIDINGS_POSTGRES", url.as_ref()),
                },
                ("TIDINGS_KEYSPACE", keyspace.as_ref()),
                ("TIDINGS_SEARCH_CACHE", search_cache.path().as_ref()),
            ],
        }
    }

    /// Opens the store directly. The server must have run, and be stopped.
    pub async fn open(&self) -> Result<Store> {
        Ok(match self {
            Self::Folder(folder) => Store::new(Embedded::open(folder.path(), Clock::default())?),
            Self::Cluster { database: Address::Postgres(url), keyspace, .. } => {
                let (url, keyspace) = (url.clone(), keyspace.clone());
                let options = PostgresOptions { url, keyspace, ..Default::default() };
                PostgresSetup::connect(options).await?.open(Clock::default()).await?
            }
            Self::Cluster { database: Address::Scylla(scylla), keyspace, .. } => {
                let nodes = scylla.split(',').map(|node| node.trim().to_owned()).collect();
                // The server has already checked the database's sync setting, under its own flags.
                let (keyspace, allow_unsynced) = (keyspace.clone(), true);
                let options =
                    ScyllaOptions { nodes, keyspace, allow_unsynced, ..Default::default() };
                ScyllaSetup::connect(options).await?.open(Clock::default()).await?
            }
        })
    }

    /// `None` in a cluster, whose disks belong to other processes.
    pub fn disk_bytes(&self) -> Result<Option<u64>> {
        let Self::Folder(folder) = self else { return Ok(None) };
        allocated_bytes(folder.path()).map(Some).context("cannot measure the data folder")
    }
}

/// Blocks in use, not lengths: a journal starts as a long, sparse file.
fn allocated_bytes(path: &Path) -> io::Result<u64> {
    let measured = fs::symlink_metadata(path).and_then(|metadata| {
        if !metadata.is_dir() {
            return Ok(metadata.blocks() * 512);
        }
        fs::read_dir(path)?.map(|entry| allocated_bytes(&entry?.path())).sum()
    });
    match measured {
        // Compaction removes files at any time.
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(0),
        other => other,
    }
}

//! The settings of a cluster, and connecting to its two servers.

use std::path::PathBuf;

use anyhow::Context;
use clap::builder::BoolishValueParser;
use tidings_bus::{Nats, NatsOptions};
use tidings_idgen::{Clock, MAX_LANES};
use tidings_schema::{
    Dataset, Fence, Lanes,
    migrations::{self, Migration},
    tables,
};
use tidings_store::{Database, Store};

use crate::{
    database::DatabaseArgs,
    exit::{Exit, database_error, nats_error},
    fence,
    parse::listed,
};

const DEFAULT_LANES: u16 = 16;

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterArgs {
    /// The NATS servers. With --postgres or --scylla, this node is part of a cluster, and its data folder holds only the search index
    #[arg(
        long,
        env = "TIDINGS_NATS",
        value_name = "URL,…",
        value_delimiter = ',',
        hide_env_values = true
    )]
    nats: Vec<String>,
    /// The keyspace, or in PostgreSQL the schema, which also prefixes every name in NATS
    #[arg(long, env = "TIDINGS_KEYSPACE", default_value = "tidings", value_name = "NAME")]
    pub keyspace: String,
    /// Writers that work side by side, fixed when the keyspace is created [default: 16]
    #[arg(long, env = "TIDINGS_LANES", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=i64::from(MAX_LANES)))]
    lanes: Option<u16>,
    /// Copies of each stream [default: 3 if NATS is clustered, else 1]
    #[arg(long, env = "TIDINGS_NATS_REPLICAS", value_name = "N")]
    nats_replicas: Option<usize>,
    /// The HTTP monitoring port of every NATS server, to check that it syncs each write
    #[arg(long, env = "TIDINGS_NATS_MONITOR", value_name = "URL,…", value_delimiter = ',')]
    nats_monitor: Vec<String>,
    /// Use a NATS that may acknowledge writes before it syncs them. A power cut can then stop the lanes until the journals are reset
    #[arg(long, env = "TIDINGS_NATS_ALLOW_UNSYNCED", value_parser = BoolishValueParser::new())]
    nats_allow_unsynced: bool,

    /// The user for NATS
    #[arg(long, env = "TIDINGS_NATS_USER", value_name = "USER")]
    nats_user: Option<String>,
    /// Its password
    #[arg(long, env = "TIDINGS_NATS_PASSWORD", value_name = "PASSWORD", hide_env_values = true)]
    nats_password: Option<String>,
    /// A token for NATS, in place of a user
    #[arg(long, env = "TIDINGS_NATS_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    nats_token: Option<String>,
    /// A NATS credentials file, in place of a user
    #[arg(long, env = "TIDINGS_NATS_CREDS", value_name = "FILE")]
    nats_creds: Option<PathBuf>,
    /// Use TLS to NATS and trust this authority. A tls:// URL trusts the system's
    #[arg(long, env = "TIDINGS_NATS_CA", value_name = "PEM")]
    nats_ca: Option<PathBuf>,
    /// A client certificate for NATS
    #[arg(long, env = "TIDINGS_NATS_CERT", value_name = "PEM")]
    nats_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, env = "TIDINGS_NATS_KEY", value_name = "PEM")]
    nats_key: Option<PathBuf>,

    #[command(flatten)]
    database: DatabaseArgs,
}

/// Both servers, with the keyspace ready for use.
pub struct Servers {
    pub nats: Nats,
    pub database: Box<dyn Database>,
    pub store: Store,
    pub dataset: Dataset,
    pub fence: Fence,
    /// What this process had to apply to get there.
    pub applied: &'static [Migration],
}

impl ClusterArgs {
    pub fn is_cluster(&self) -> anyhow::Result<bool> {
        match (listed(&self.nats).is_empty(), !self.database.is_given()?) {
            (true, true) if self.lanes.is_some() => Err(Exit::Usage
                .because("--lanes is for a cluster: give --nats, and --postgres or --scylla")),
            (true, true) => Ok(false),
            (false, false) => Ok(true),
            _ => Err(Exit::Usage
                .because("a cluster needs both --nats and a database: --postgres or --scylla")),
        }
    }

    /// Checks what needs no connection.
    pub fn verify(&self) -> anyhow::Result<()> {
        self.nats_options().verify().map_err(nats_error)?;
        self.database.verify(&self.keyspace)
    }

    /// For restoring a backup that has these lanes.
    pub fn lanes_for(&self, backup: Lanes) -> anyhow::Result<Lanes> {
        let least = backup.count();
        let wanted = self.lanes.unwrap_or(if least == 1 { DEFAULT_LANES } else { least });
        Lanes::new(wanted).filter(|_| wanted >= least).ok_or_else(|| {
            Exit::Usage.because(format!(
                "the backup has {least} lanes, so --lanes can be more but not fewer"
            ))
        })
    }

    /// Changes nothing.
    pub async fn reach(&self) -> anyhow::Result<(Nats, Box<dyn Database>)> {
        let (nats, database) =
            tokio::join!(Nats::connect(self.nats_options()), self.database.connect(&self.keyspace));
        Ok((nats.map_err(nats_error)?, database?))
    }

    /// Sets up an empty keyspace. An older one is migrated only if `may_upgrade`, since nodes of the
    /// earlier release may be using it.
    pub async fn connect(&self, clock: Clock, may_upgrade: bool) -> anyhow::Result<Servers> {
        let (nats, database) = self.reach().await?;
        let prepare = async {
            let pending = database.pending().await.map_err(database_error)?;
            let is_empty = pending.first().is_some_and(|next| next.version == 1);
            if may_upgrade && !is_empty && migrations::lock_out_running_builds(pending) {
                nats.check_that_no_node_runs().await.map_err(nats_error)?;
            }
            let applied = if is_empty || may_upgrade {
                database.migrate().await.map_err(database_error)?
            } else {
                &[]
            };
            let store = database.open(clock).await.map_err(database_error)?;
            anyhow::ensure!(
                store.get(tables::restoring()).await?.is_none(),
                "a restore into the keyspace {} was not finished; run `tidings restore` again",
                self.keyspace
            );
            let dataset = match store.get(tables::dataset()).await? {
                Some(dataset) if may_upgrade => dataset,
                Some(dataset) => {
                    if let Some(step) = tidings_migrations::pending(&store).await?.names.first() {
                        anyhow::bail!(
                            "the keyspace {} lacks data migration {step}. Run `tidings migrate`",
                            self.keyspace
                        );
                    }
                    dataset
                }
                None => self.create_dataset(&nats, &store, clock).await?,
            };
            anyhow::Ok((store.fence().await?, store, dataset, applied))
        };
        // Nodes that start together take turns, so one creates and the others find.
        let (fence, store, dataset, applied) =
            nats.exclusively(prepare).await.map_err(nats_error)??;
        let lanes = dataset.lanes.count();
        if self.lanes.is_some_and(|wanted| wanted != lanes) {
            return Err(Exit::Usage.because(format!("the keyspace was created with {lanes} lanes, which cannot change; leave out --lanes")));
        }
        Ok(Servers { nats, database, store, dataset, fence, applied })
    }

    async fn create_dataset(
        &self,
        nats: &Nats,
        store: &Store,
        clock: Clock,
    ) -> anyhow::Result<Dataset> {
        let lanes = Lanes::new(self.lanes.unwrap_or(DEFAULT_LANES)).unwrap_or(Lanes::ONE);
        // The journals of a keyspace that was dropped would be replayed into its successor.
        let cleared = fence::renew_journals(nats, store, clock).await;
        cleared.context("the keyspace is empty, so NATS must start afresh too; if it should not be, check --postgres or --scylla")?;
        tidings_migrations::mark_new_data(store, clock.now_ms()).await?;
        Ok(store.open_epoch(lanes, clock.now_ms()).await?)
    }

    fn nats_options(&self) -> NatsOptions {
        NatsOptions {
            urls: listed(&self.nats),
            namespace: self.keyspace.clone(),
            user: self.nats_user.clone(),
            password: self.nats_password.clone(),
            token: self.nats_token.clone(),
            creds: self.nats_creds.clone(),
            ca: self.nats_ca.clone(),
            cert: self.nats_cert.clone(),
            key: self.nats_key.clone(),
            replicas: self.nats_replicas,
            monitors: listed(&self.nats_monitor),
            allow_unsynced: self.nats_allow_unsynced,
        }
    }
}

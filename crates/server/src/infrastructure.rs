//! Opens the bus and the store that the services run on, from a data folder or a cluster's servers.
//! The services cannot tell the two apart.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use tidings_auth::{ClaimRules, PublicKeys, Tokens};
use tidings_bus::{Bus, Node, Role};
use tidings_idgen::Clock;
use tidings_migrations::Migrator;
use tidings_reload::{Live, Reloader};
use tidings_schema::{Dataset, Lanes, tables};
use tidings_store::{Embedded, Rollback, Store};

use crate::{
    cluster::Servers,
    exit::{Exit, nats_error},
    failover::Journals,
    http_client::SharedClient,
    keys::{self, Key},
    reload,
    settings::ServeArgs,
    tenancy,
};

pub struct Infrastructure {
    pub bus: Bus,
    pub store: Store,
    pub dataset: Arc<Dataset>,
    pub clock: Clock,
}

pub struct Secrets {
    pub tokens: Tokens,
    /// Each of these keys gives access to the admin and backend APIs.
    pub api_keys: Live<Vec<String>>,
}

/// The storage of a node that has not joined the cluster yet, so no other node knows of it.
pub enum Opened {
    Folder(Store),
    Cluster(Servers),
}

/// The keys from the settings, which are checked before anything is opened. Those that are `None`
/// come from the data folder.
pub struct Credentials {
    jwt_secrets: Option<Live<tidings_auth::Secrets>>,
    api_keys: Option<Live<Vec<String>>>,
    public_keys: Option<PublicKeys>,
}

fn follow_jwt_secrets(
    in_folder: Option<PathBuf>,
    reloader: &Reloader,
) -> anyhow::Result<Live<tidings_auth::Secrets>> {
    keys::follow(Key::JwtSecret, in_folder, reloader, |keys| {
        tidings_auth::Secrets::new(&keys).map_err(|cause| cause.to_string())
    })
}

pub fn check(
    args: &ServeArgs,
    http_client: &SharedClient,
    reloader: &Reloader,
) -> anyhow::Result<Credentials> {
    args.logins.claims.check()?;
    let public_keys = args.logins.public_keys(http_client, reloader)?;
    // With public keys, no secret is generated: it would be a second way to log in that nobody asked for.
    let needs_secret = public_keys.is_none() || args.demo;
    let jwt_secrets = (args.keys.is_given(Key::JwtSecret) || !needs_secret)
        .then(|| follow_jwt_secrets(None, reloader))
        .transpose()?;
    let api_keys = (args.keys.is_given(Key::ApiKey))
        .then(|| keys::follow(Key::ApiKey, None, reloader, Ok))
        .transpose()?;
    if args.cluster.is_cluster()? {
        let missing = [(Key::JwtSecret, jwt_secrets.is_none()), (Key::ApiKey, api_keys.is_none())];
        if let Some((key, _)) = missing.into_iter().find(|(_, is_missing)| *is_missing) {
            return Err(Exit::Usage.because(format!(
                "all nodes of a cluster need the same keys: {}",
                key.how_to_give()
            )));
        }
        args.cluster.verify()?;
        reload::watch_cluster_files(reloader)?;
    } else if args.roles() != Role::ALL {
        return Err(Exit::Usage
            .because("--roles is for a cluster: give --nats, and --postgres or --scylla"));
    }
    Ok(Credentials { jwt_secrets, api_keys, public_keys })
}

impl Credentials {
    /// Takes the keys that were not given from the data folder, whose lock the caller must hold.
    fn complete(self, args: &ServeArgs, reloader: &Reloader) -> anyhow::Result<Secrets> {
        let in_folder = |key| args.keys.ensure_file(key).map(Some);
        let jwt_secrets = match self.jwt_secrets {
            Some(given) => given,
            None => follow_jwt_secrets(in_folder(Key::JwtSecret)?, reloader)?,
        };
        let api_keys = match self.api_keys {
            Some(given) => given,
            None => keys::follow(Key::ApiKey, in_folder(Key::ApiKey)?, reloader, Ok)?,
        };
        let rules =
            ClaimRules { reads_profile: args.profile_from_token, ..args.logins.claims.rules() };
        Ok(Secrets { tokens: Tokens::new(jwt_secrets, self.public_keys, rules), api_keys })
    }
}

pub async fn open(
    args: &ServeArgs,
    credentials: Credentials,
    reloader: &Reloader,
    clock: Clock,
) -> anyhow::Result<(Opened, Secrets)> {
    if args.cluster.is_cluster()? {
        let secrets = credentials.complete(args, reloader)?;
        return Ok((Opened::Cluster(args.cluster.connect(clock, false).await?), secrets));
    }
    let folder = Embedded::open(&args.keys.folder.data, clock)?;
    folder.compact_every(args.compact_every);
    let store = Store::new(folder);
    let secret_file = args.keys.file(Key::JwtSecret);
    if credentials.jwt_secrets.as_ref().is_some_and(|all| all.get().is_empty())
        && secret_file.exists()
    {
        tracing::warn!(
            "{} is not used beside public keys, so HS256 tokens are refused; to accept them too, {}",
            secret_file.display(),
            Key::JwtSecret.how_to_give()
        );
    }
    let secrets = credentials.complete(args, reloader)?;
    migrate_folder(&store, &args.keys.folder.data, clock).await?;
    Ok((Opened::Folder(store), secrets))
}

async fn migrate_folder(store: &Store, folder: &Path, clock: Clock) -> anyhow::Result<()> {
    let dataset = store.get(tables::dataset()).await.with_context(|| cannot_start(folder))?;
    let migrated = match dataset {
        Some(dataset) => {
            Migrator::new(store, &dataset, clock, |line| tracing::info!("{line}")).run().await
        }
        None => tidings_migrations::mark_new_data(store, clock.now_ms()).await,
    };
    match migrated {
        Err(tidings_migrations::Error::Store(cause)) => Err(cause).context(cannot_start(folder)),
        other => other.with_context(|| format!("cannot start on {}", folder.display())),
    }
}

fn cannot_start(folder: &Path) -> String {
    format!("cannot start on {0}; run `tidings check --data {0}`", folder.display())
}

impl Opened {
    pub async fn join(
        self,
        args: &ServeArgs,
        admin_at: SocketAddr,
        clock: Clock,
    ) -> anyhow::Result<Infrastructure> {
        let node = Node {
            id: rand::random(),
            name: args.node_name.clone().unwrap_or_else(|| admin_at.to_string()),
            version: env!("CARGO_PKG_VERSION").into(),
            roles: args.roles(),
            started_at: clock.now_ms(),
            history_retention_ms: args.history_retention.map(|period| period.as_millis() as u64),
            search: None,
            database_timeline: None,
        };
        let claim = args.logins.claims.tenant_claim.as_deref();
        let (bus, dataset, store) = match self {
            Self::Folder(store) => {
                let dataset = open_epoch(&store, &args.keys.folder.data, clock).await?;
                (
                    Bus::in_process(node),
                    tenancy::record(&store, dataset, claim, clock.now_ms()).await?,
                    store,
                )
            }
            Self::Cluster(Servers { nats, database, store, dataset, fence, .. }) => {
                let dataset = tenancy::record(&store, dataset, claim, clock.now_ms()).await?;
                let bus = nats.join(node, dataset.lanes, fence.generation, clock).await;
                let store = store.fenced(Arc::new(dataset.clone()), &fence);
                let bus = bus.map_err(nats_error)?;
                let journals =
                    Journals { bus: bus.clone(), dataset: Arc::new(dataset.clone()), fence };
                journals.guard(database, clock).await?;
                (bus, dataset, store)
            }
        };
        let peers = bus.clone();
        let store = store.gated(move || peers.common_format());
        Ok(Infrastructure { bus, store, dataset: Arc::new(dataset), clock })
    }
}

/// Starts a new epoch. If the folder was rolled back, this also invalidates the cursors saved in it.
async fn open_epoch(store: &Store, folder: &Path, clock: Clock) -> anyhow::Result<Dataset> {
    let mut dataset =
        store.open_epoch(Lanes::ONE, clock.now_ms()).await.with_context(|| cannot_start(folder))?;
    if let Some(rollback) = Rollback::of(folder) {
        dataset.mark_restored();
        if rollback == Rollback::PossibleCopy {
            // The original may still be using the same bucket.
            dataset.copy = Some(rand::random());
        }
        store.write(&[tables::dataset().put(&dataset)], clock.now_ms()).await?;
        Rollback::forget(folder)?;
        tracing::warn!("the data may be older than what clients have seen, so they get `reset`");
    }
    Ok(dataset)
}

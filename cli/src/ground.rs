//! What the services stand on: a data folder, or a cluster's servers. Nothing above it tells them apart.

use std::{net::SocketAddr, sync::Arc};

use tidings_bus::{Bus, Node, Role};
use tidings_gateway::Tokens;
use tidings_idgen::Clock;
use tidings_schema::{Dataset, Lanes};
use tidings_store::{Embedded, Store};

use crate::{
    cluster::{Servers, nats_error},
    exit::Exit,
    keys::Key,
    settings::ServeArgs,
};

pub struct Ground {
    pub bus: Bus,
    pub store: Store,
    pub dataset: Arc<Dataset>,
    pub clock: Clock,
}

pub struct Secrets {
    pub tokens: Tokens,
    /// Any of them opens the admin and backend APIs.
    pub api_keys: Vec<String>,
}

/// As far as a node can get without being seen by others.
pub enum Opened {
    Folder(Store),
    Cluster(Servers),
}

pub async fn open(args: &ServeArgs, clock: Clock) -> anyhow::Result<(Opened, Secrets)> {
    let (jwt, api_key) = (args.keys.given(Key::JwtSecret)?, args.keys.given(Key::ApiKey)?);
    if args.cluster.is_cluster()? {
        let required = |value: Option<String>, key: Key| {
            value.ok_or_else(|| {
                Exit::Usage.because(format!(
                    "all nodes of a cluster need the same keys: {}",
                    key.how_to_give()
                ))
            })
        };
        let secrets = Secrets {
            tokens: Tokens::new(&required(jwt, Key::JwtSecret)?)?,
            api_keys: vec![required(api_key, Key::ApiKey)?],
        };
        return Ok((Opened::Cluster(args.cluster.connect(clock, false).await?), secrets));
    }
    if args.roles() != Role::ALL {
        return Err(Exit::Usage.because("--roles is for a cluster: give --nats and --scylla too"));
    }
    let folder = Embedded::open(&args.keys.data, clock)?;
    folder.compact_every(args.compact_every);
    let store = Store::new(folder);
    let secrets = Secrets {
        tokens: Tokens::new(&args.keys.get_or_generate(Key::JwtSecret)?)?,
        api_keys: vec![args.keys.get_or_generate(Key::ApiKey)?],
    };
    Ok((Opened::Folder(store), secrets))
}

impl Opened {
    pub async fn join(
        self,
        args: &ServeArgs,
        admin_at: SocketAddr,
        clock: Clock,
    ) -> anyhow::Result<Ground> {
        let node = Node {
            id: rand::random(),
            name: args.node_name.clone().unwrap_or_else(|| admin_at.to_string()),
            version: env!("CARGO_PKG_VERSION").into(),
            roles: args.roles(),
            started_at: clock.now_ms(),
            connections: 0,
        };
        let (bus, dataset, store) = match self {
            Self::Folder(store) => {
                (Bus::in_process(node), store.open_epoch(Lanes::ONE, clock.now_ms()).await?, store)
            }
            Self::Cluster(Servers { nats, store, dataset, .. }) => {
                (nats.join(node, dataset.lanes, clock).await.map_err(nats_error)?, dataset, store)
            }
        };
        Ok(Ground { bus, store, dataset: Arc::new(dataset), clock })
    }
}

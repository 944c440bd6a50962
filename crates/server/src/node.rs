//! Wires the services of one node together.

use std::{sync::Arc, time::Duration};

use prometheus_client::registry::Registry;
use tidings_auth::Tokens;
use tidings_bus::{Bus, Role};
use tidings_delivery::{BackupHold, Delivery, Metrics};
use tidings_edge::Tls;
use tidings_gateway::{Gateway, Parts, Settings};
use tidings_limiter::{Agent, Quotas};
use tidings_presence::Presence;
use tidings_protocol::webhook;
use tidings_schema::Dataset;
use tidings_store::Store;
use tidings_webhooks::Webhooks;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{backend::Backend, infrastructure::Infrastructure, settings::ServeArgs};

/// For the store's files, the admin listener, and calls to a cluster's and the app's servers.
const RESERVED_DESCRIPTORS: usize = 1536;
/// Sockets that are not connections yet, or are being turned away.
const SPARE_SOCKETS: usize = 8192;
const BETWEEN_CHECKS: Duration = Duration::from_secs(1);

pub struct Node {
    pub gateway: Arc<Gateway>,
    bus: Bus,
    store: Store,
    dataset: Arc<Dataset>,
    owners: TaskTracker,
    stop: CancellationToken,
}

impl Node {
    pub async fn start(
        infrastructure: Infrastructure,
        tokens: Tokens,
        tls: Option<Tls>,
        Backend { denied, before_send, webhooks, interests }: Backend,
        args: &ServeArgs,
        registry: &mut Registry,
    ) -> anyhow::Result<Self> {
        let Infrastructure { bus, store, dataset, clock } = infrastructure;
        let (lanes, checkpoints) = (dataset.lanes, store.checkpoints(&dataset).await?);
        store.register(registry);
        let roles = args.roles();
        let (owners, stop) = (TaskTracker::new(), CancellationToken::new());

        // Whatever follows commits starts before this node's lanes do.
        let quotas =
            Quotas::load(args.quotas(), store.clone(), clock, bus.follow(&checkpoints)).await?;
        let limiter = Arc::new(Agent::new(bus.clone(), lanes, quotas.clone()));
        let ServeArgs { hello_timeout, heartbeat, idle_timeout, .. } = *args;
        let (max_connections, max_sockets) = socket_limits(args.max_connections);
        let gateway = Gateway::start(
            Parts {
                bus: bus.clone(),
                store: store.clone(),
                dataset: dataset.clone(),
                clock,
                limiter,
            },
            Settings {
                tokens,
                tls,
                denied,
                before_send,
                hello_timeout,
                heartbeat,
                idle_timeout,
                max_connections,
                max_sockets,
            },
            &checkpoints,
            registry,
        );
        if roles.contains(&Role::Presence) {
            let presence = Presence::start(
                bus.clone(),
                store.clone(),
                lanes,
                clock,
                tidings_presence::Settings {
                    grace: args.presence_grace,
                    announces: interests.has(webhook::PRESENCE),
                },
                bus.follow(&checkpoints),
            );
            let limiter_bus = bus.clone();
            owners.spawn(
                bus.own(Role::Presence, lanes, stop.clone(), move |lease| presence.serve(lease)),
            );
            owners.spawn(bus.own(Role::Presence, lanes, stop.clone(), move |lease| {
                quotas.serve(&limiter_bus, lease)
            }));
        }
        if roles.contains(&Role::Delivery) {
            if let Some(settings) = webhooks {
                let parts = (&bus, store.clone(), dataset.clone(), clock);
                let webhooks = Webhooks::start(parts, settings, &checkpoints, registry);
                owners.spawn(
                    bus.own(Role::Delivery, lanes, stop.clone(), move |lease| {
                        webhooks.serve(lease)
                    }),
                );
            }
            let (retention, metrics) = (args.inbox_retention, Metrics::register(registry));
            let delivery = Arc::new(Delivery {
                bus: bus.clone(),
                store: store.clone(),
                dataset: dataset.clone(),
                clock,
                retention,
                history_retention: args.history_retention,
                interests,
                backup_hold: BackupHold::start(&bus),
                metrics,
            });
            owners.spawn(
                bus.own(Role::Delivery, lanes, stop.clone(), move |lease| delivery.serve(lease)),
            );
        }
        Ok(Self { gateway, bus, store, dataset, owners, stop })
    }

    /// A node that is paused or cut off does not stop a restore or an upgrade, and must not go on after it.
    pub async fn outlives_its_data(&self) {
        if self.bus.network().is_none() {
            return std::future::pending().await;
        }
        while !self.store.has_replaced(&self.dataset).await.unwrap_or(false) {
            tokio::time::sleep(BETWEEN_CHECKS).await;
        }
    }

    /// Connections go first, since their last requests need the lanes.
    pub async fn shut_down(&self, drain_time: Duration) {
        self.gateway.shut_down(drain_time).await;
        self.bus.resign();
        self.stop.cancel();
        self.owners.close();
        self.owners.wait().await;
        self.store.backend().close().await;
        self.bus.leave().await;
    }
}

/// The most connections and sockets that the descriptor limit allows, once raised as far as it may be.
fn socket_limits(wanted: usize) -> (usize, usize) {
    let descriptors = rlimit::increase_nofile_limit(u64::MAX).map_or(1024, |limit| limit as usize);
    let sockets = (descriptors - RESERVED_DESCRIPTORS.min(descriptors / 2))
        .min(wanted.saturating_add(SPARE_SOCKETS));
    let connections = wanted.min(sockets - SPARE_SOCKETS.min(sockets / 32));
    if connections < wanted {
        tracing::warn!(
            "the limit of {descriptors} open files allows only {connections} connections; raise it with `ulimit -n`"
        );
    }
    (connections, sockets)
}

//! Starts the services for a node's roles, and stops them in the right order.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use prometheus_client::registry::Registry;
use tidings_bus::{
    Bus, Role,
    messages::lane::{HoldJournals, ListUpkeep},
};
use tidings_changelog::ChangeLog;
use tidings_delivery::{BackupHold, DeliveryService, ListTriggers, Metrics};
use tidings_files::FileJanitor;
use tidings_idgen::Clock;
use tidings_limiter::{LimiterClient, Quotas};
use tidings_presence::Presence;
use tidings_protocol::{Action, Quota};
use tidings_schema::{Dataset, changes::ChangeKind};
use tidings_search::SearchService;
use tidings_store::Store;
use tidings_webhooks::Webhooks;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::frontend::{Frontend, FrontendSettings};

const DATASET_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// Requests for the upkeep of lists that wait for the bus. More are dropped.
const WAITING_UPKEEP: usize = 1024;

pub struct NodeSettings {
    pub roles: Vec<Role>,
    pub frontend: FrontendSettings,
    /// The default quotas, which stored ones override.
    pub quotas: BTreeMap<Action, Quota>,
    pub presence_grace: Duration,
    pub inbox_retention: Duration,
    pub history_retention: Option<Duration>,
    pub stream_timeout: Duration,
    pub webhooks: Option<tidings_webhooks::Settings>,
}

pub struct Node {
    pub frontend: Arc<Frontend>,
    bus: Bus,
    store: Store,
    dataset: Arc<Dataset>,
    owners: TaskTracker,
    stop: CancellationToken,
}

impl Node {
    pub async fn start(
        bus: Bus,
        store: Store,
        dataset: Arc<Dataset>,
        clock: Clock,
        settings: NodeSettings,
        registry: &mut Registry,
    ) -> tidings_store::Result<Self> {
        let roles = settings.roles;
        let webhook_interests = settings.webhooks.iter().flat_map(|one| one.interests());
        let search = settings.frontend.search.clone();
        let search_interest = search.as_ref().map(|_| tidings_search::interest());
        let interests: Vec<_> =
            webhook_interests.chain([tidings_push::interest()]).chain(search_interest).collect();
        let (lanes, checkpoints) = (dataset.lanes, store.checkpoints(&dataset).await?);
        store.register(registry);
        let store = with_list_snapshots(store, &bus, &dataset, clock);
        let (owners, stop) = (TaskTracker::new(), CancellationToken::new());

        // Every service that follows commits starts before this node's lanes, so that it misses none.
        let quotas =
            Quotas::load(settings.quotas, store.clone(), clock, bus.follow(&checkpoints)).await?;
        let limiter = LimiterClient::start(bus.clone(), lanes, quotas.clone());
        let frontend = Frontend::start(
            (&bus, &store, &dataset, clock),
            limiter,
            settings.frontend,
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
                    grace: settings.presence_grace,
                    announces: interests.iter().any(|one| one.kinds.contains(ChangeKind::Presence)),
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
            let parts = (&bus, store.clone(), dataset.clone(), clock);
            let log = Arc::new(ChangeLog::start(parts, &checkpoints, registry));
            let (push, push_log) = (frontend.push.clone(), log.clone());
            owners.spawn(bus.own(Role::Delivery, lanes, stop.clone(), move |lease| {
                tidings_push::serve(push.clone(), push_log.clone(), lease)
            }));
            if let Some(settings) = search {
                let parts = (&bus, store.clone(), dataset.clone(), clock);
                owners.spawn(SearchService::start(
                    parts,
                    log.clone(),
                    settings,
                    stop.clone(),
                    registry,
                ));
            }
            if let Some(settings) = settings.webhooks {
                let parts = (store.clone(), dataset.clone(), clock);
                let webhooks = Webhooks::new(log, parts, settings, registry);
                owners.spawn(
                    bus.own(Role::Delivery, lanes, stop.clone(), move |lease| {
                        webhooks.serve(lease)
                    }),
                );
            }
            let janitor = FileJanitor::new(frontend.files.clone(), &bus);
            owners.spawn(
                bus.own(Role::Delivery, lanes, stop.clone(), move |lease| janitor.serve(lease)),
            );
            let (retention, metrics) = (settings.inbox_retention, Metrics::register(registry));
            let delivery = Arc::new(DeliveryService {
                bus: bus.clone(),
                store: store.clone(),
                dataset: dataset.clone(),
                clock,
                retention,
                history_retention: settings.history_retention,
                stream_timeout: settings.stream_timeout,
                interests,
                backup_hold: BackupHold::start::<HoldJournals>(&bus),
                list_triggers: ListTriggers::default(),
                metrics,
            });
            owners.spawn(
                bus.own(Role::Delivery, lanes, stop.clone(), move |lease| delivery.serve(lease)),
            );
        }
        Ok(Self { frontend, bus, store, dataset, owners, stop })
    }

    /// Returns if the cluster's data has been replaced. A node that was paused or cut off does not
    /// block a restore or an upgrade, and must stop once it notices one.
    pub async fn outlives_its_data(&self) {
        if self.bus.network().is_none() {
            return std::future::pending().await;
        }
        while !self.store.has_replaced(&self.dataset).await.unwrap_or(false) {
            tokio::time::sleep(DATASET_CHECK_INTERVAL).await;
        }
    }

    /// Connections are closed first, because their last requests need the lanes.
    pub async fn shut_down(&self, drain_time: Duration) {
        self.frontend.gateway.shut_down(drain_time).await;
        self.bus.resign();
        self.stop.cancel();
        self.owners.close();
        self.owners.wait().await;
        self.store.backend().close().await;
        self.bus.leave().await;
    }
}

/// Passes the store's requests for the upkeep of lists on to the janitors.
fn with_list_snapshots(store: Store, bus: &Bus, dataset: &Arc<Dataset>, clock: Clock) -> Store {
    let (bus, (sender, mut requests)) = (bus.clone(), tokio::sync::mpsc::channel(WAITING_UPKEEP));
    tokio::spawn(async move {
        while let Some((user, upkeep)) = requests.recv().await {
            bus.publish(ListUpkeep { user, upkeep }).await;
        }
    });
    store.with_list_snapshots(dataset.clone(), clock, sender)
}

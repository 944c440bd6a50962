//! Wires the services that answer requests: queries, the API, the gateway and admin.

use std::{sync::Arc, time::Duration};

use prometheus_client::registry::Registry;
use tidings_admin::{Admin, Traffic};
use tidings_api::{
    Api, BackendApi, BeforeSend, CHANNEL_BROWSE, DenyList, QuotaMeter, SignerClock, WatchRules,
};
use tidings_auth::Tokens;
use tidings_bus::{Bus, messages::limiter::Limiter};
use tidings_delivery::command::LaneClient;
use tidings_discovery::Discovery;
use tidings_files::{Files, StorageSettings};
use tidings_gateway::{Gateway, Occupancies, Presences};
use tidings_idgen::Clock;
use tidings_protocol::UserId;
use tidings_push::Push;
use tidings_queries::{ChannelCache, NodePosition, ProfileReader, Queries};
use tidings_reload::Reloader;
use tidings_schema::{Checkpoint, Dataset, invite::InviteUrl};
use tidings_search::Search;
use tidings_store::Store;

pub struct FrontendSettings {
    pub tokens: Tokens,
    /// Tells `tidings health` of unusable keys, and of the certificates' dates.
    pub keys: Reloader,
    pub deny: DenyList,
    pub before_send: Option<BeforeSend>,
    pub gateway: tidings_gateway::Settings,
    pub invite_url: Option<InviteUrl>,
    pub report_retention: Duration,
    /// Whether every user may find every other of their tenant.
    pub opens_user_directory: bool,
    pub files: tidings_files::Settings,
    pub file_storage: StorageSettings,
    pub push: tidings_push::Settings,
    /// `None` if search is off.
    pub search: Option<tidings_search::Settings>,
}

/// Every node has one, because the admin listener needs all of it. Only a node with the gateway
/// role also serves clients.
pub struct Frontend {
    pub gateway: Gateway,
    pub admin: Admin,
    pub discovery: Arc<Discovery>,
    pub files: Arc<Files>,
    pub push: Arc<Push>,
}

impl Frontend {
    /// Call this before the node's lanes start, so that it misses none of their commits.
    pub fn start(
        (bus, store, dataset, clock): (&Bus, &Store, &Arc<Dataset>, Clock),
        limiter: Arc<dyn Limiter>,
        settings: FrontendSettings,
        checkpoints: &[Checkpoint],
        registry: &mut Registry,
    ) -> Arc<Self> {
        let position = Arc::new(NodePosition::new(store.clone(), dataset.clone(), checkpoints));
        let channels = Arc::new(ChannelCache::new(store.clone(), position.clone(), registry));
        let presences = Presences::start(bus, dataset.lanes, clock);
        let profiles = ProfileReader {
            store: store.clone(),
            is_directory_open: settings.opens_user_directory,
            may_browse: !settings.deny.names().contains(&CHANNEL_BROWSE),
        };
        let queries = Arc::new(Queries {
            store: store.clone(),
            dataset: dataset.clone(),
            channels: channels.clone(),
            presence: presences.clone(),
            profiles: profiles.clone(),
            invite_url: settings.invite_url,
            clock,
        });
        let discovery = Arc::new(Discovery::new(queries.clone(), &position));
        let watch_rules = WatchRules { store: store.clone(), deny: settings.deny.clone() };
        let occupancies = Occupancies::new(bus, presences.clone(), watch_rules);
        let (lanes, signer_clock) = (LaneClient::new(bus, dataset.lanes), SignerClock::start(bus));
        let parts = tidings_files::Parts {
            store: store.clone(),
            dataset: dataset.clone(),
            clock,
            lanes: lanes.clone(),
            limiter: limiter.clone(),
        };
        let files = Files::start(parts, settings.file_storage, settings.files, registry);
        let parts = tidings_push::Parts {
            bus: bus.clone(),
            lanes: lanes.clone(),
            queries: queries.clone(),
        };
        let push = Arc::new(Push::new(parts, settings.push, registry));
        let traffic = Arc::<Traffic>::default();
        let on_count = {
            let traffic = traffic.clone();
            move |board, user: &UserId, count| traffic.count(board, user, count, clock.now_ms())
        };
        let parts = tidings_api::Parts {
            bus: bus.clone(),
            store: store.clone(),
            clock,
            lanes: lanes.clone(),
            queries: queries.clone(),
            discovery: discovery.clone(),
            files: files.clone(),
            push: push.clone(),
            search: Search {
                bus: bus.clone(),
                store: store.clone(),
                lanes: dataset.lanes,
                fields: settings.search.map(|search| search.fields),
            },
            occupancy: Arc::new(occupancies.clone()),
            quotas: QuotaMeter::new(limiter.clone(), on_count, registry),
            deny: settings.deny,
            before_send: settings.before_send,
            report_retention: settings.report_retention,
        };
        let api = Arc::new(Api::new(parts, registry));

        let parts = tidings_gateway::Parts {
            bus: bus.clone(),
            store: store.clone(),
            dataset: dataset.clone(),
            clock,
            api: api.clone(),
            tokens: Arc::new(settings.tokens),
            signer_clock: signer_clock.clone(),
            position: position.clone(),
            channels,
            presences: presences.clone(),
            occupancies,
            profiles,
        };
        let gateway = Gateway::start(parts, settings.gateway, checkpoints, registry);

        let backend_api = BackendApi {
            api,
            queries: queries.clone(),
            presence: presences.clone(),
            store: store.clone(),
            lanes,
            clock,
            signer_clock,
        };
        let parts = tidings_admin::Parts {
            bus: bus.clone(),
            store: store.clone(),
            dataset: dataset.clone(),
            clock,
            limiter,
            backend_api,
            queries,
            position,
            presence: presences,
            connections: gateway.connections(),
            acks: gateway.acks(),
            events: gateway.event_reader(),
            traffic,
            keys: settings.keys,
        };
        let frontend = Arc::new(Self {
            gateway,
            admin: Admin::start(parts, registry),
            discovery,
            files,
            push,
        });
        frontend.follow_commits(bus, checkpoints);
        frontend
    }

    fn follow_commits(self: &Arc<Self>, bus: &Bus, checkpoints: &[Checkpoint]) {
        let (frontend, mut commits) = (self.clone(), bus.follow(checkpoints));
        tokio::spawn(async move {
            while let Some(commit) = commits.next().await {
                // The gateway advances the node's position, which tells readers that the copies are current.
                frontend.discovery.on_commit(&commit);
                frontend.gateway.on_commit(&commit);
                frontend.admin.on_commit(&commit);
            }
        });
    }
}

//! Starts the operator's commands, and answers the other nodes' questions about this one.

use std::sync::Arc;

use axum::Router;
use prometheus_client::registry::Registry;
use tidings_api::{
    BackendApi,
    import::{self, Importer},
};
use tidings_bus::{
    Bus, CommitNotification,
    messages::{
        limiter::Limiter,
        node::{BeginDraining, GetConnected, GetConnections, GetCounts, GetStatus},
    },
};
use tidings_delivery::command::LaneClient;
use tidings_gateway::{Acks, Connections, catch_up::EventReader};
use tidings_idgen::Clock;
use tidings_queries::{NodePosition, PresenceLookup, Queries};
use tidings_reload::Reloader;
use tidings_schema::Dataset;
use tidings_store::Store;

use crate::{
    backup::Backups,
    departures::Departures,
    drain,
    health::{NodeCollector, NodeHealth, Watchdog},
    listener::AdminListener,
    nodes::serve,
    quota::QuotaAdmin,
    routes,
    top::TopReports,
    trace::Tracer,
    traffic::Traffic,
    user::{self, UserReports},
};

/// What an [`Admin`] is built from.
pub struct Parts {
    pub bus: Bus,
    pub store: Store,
    pub dataset: Arc<Dataset>,
    pub clock: Clock,
    pub limiter: Arc<dyn Limiter>,
    pub backend_api: BackendApi,
    pub queries: Arc<Queries>,
    pub position: Arc<NodePosition>,
    pub presence: Arc<dyn PresenceLookup>,
    pub connections: Arc<Connections>,
    pub acks: Arc<Acks>,
    pub events: Arc<EventReader>,
    pub traffic: Arc<Traffic>,
    /// The certificate whose dates `tidings health` checks.
    pub keys: Reloader,
}

pub struct Admin {
    health: Arc<NodeHealth>,
    traffic: Arc<Traffic>,
    clock: Clock,
    /// The routes that need an API key.
    routes: Router,
}

impl Admin {
    /// The caller must pass every commit to [`Admin::on_commit`].
    pub fn start(parts: Parts, registry: &mut Registry) -> Self {
        let Parts { bus, store, dataset, clock, limiter, connections, acks, traffic, .. } = parts;
        let files = parts.backend_api.api.files().clone();
        let push = parts.backend_api.api.push().clone();
        let health = Arc::new(NodeHealth {
            watchdog: Watchdog::start(&bus, &store, dataset.lanes),
            bus: bus.clone(),
            store: store.clone(),
            dataset: dataset.clone(),
            connections: connections.clone(),
            keys: parts.keys,
            files: files.clone(),
            clock,
        });
        registry.register_collector(Box::new(NodeCollector(Arc::downgrade(&health))));
        answer_other_nodes(&bus, health.clone(), connections, traffic.clone());

        let lane_client = LaneClient::new(&bus, dataset.lanes);
        let quotas = Arc::new(QuotaAdmin {
            bus: bus.clone(),
            border: tidings_api::Border { has_tenants: dataset.has_tenants() },
            lanes: dataset.lanes,
            lane_client,
            limiter,
            clock,
        });
        let users = UserReports {
            bus: bus.clone(),
            store: store.clone(),
            queries: parts.queries,
            position: parts.position,
            presence: parts.presence,
            events: parts.events,
            push: push.clone(),
            acks: acks.clone(),
            quotas: quotas.clone(),
            clock,
        };
        let departures = Departures::watch(&bus, clock);
        let top = TopReports { bus: bus.clone(), store: store.clone(), departures, clock };
        let importer = Importer {
            api: parts.backend_api.api.clone(),
            lanes: parts.backend_api.lanes.clone(),
            bus: bus.clone(),
            store: store.clone(),
            clock,
        };
        let routes = tidings_api::routes::calls(parts.backend_api, registry)
            .merge(import::routes(importer))
            .merge(routes::health(health.clone()))
            .merge(routes::top(top))
            .merge(routes::user(users))
            .merge(routes::trace(Tracer {
                store: store.clone(),
                dataset: dataset.clone(),
                clock,
                acks,
                push: push.clone(),
            }))
            .merge(routes::push(push))
            .merge(routes::drain(bus.clone()))
            .merge(routes::backup(Backups::new(bus, store, files, dataset, clock)))
            .merge(routes::quota(quotas));
        Self { health, traffic, clock, routes }
    }

    pub fn on_commit(&self, commit: &CommitNotification) {
        let now_ms = self.clock.now_ms();
        self.health.watchdog.record_lag(&commit.events, now_ms);
        self.traffic.on_commit(commit, now_ms);
    }

    pub fn health(&self) -> Arc<NodeHealth> {
        self.health.clone()
    }

    pub fn serve(&self, listener: AdminListener) -> impl Future<Output = ()> + use<> {
        listener.serve(self.routes.clone(), self.health())
    }
}

fn answer_other_nodes(
    bus: &Bus,
    health: Arc<NodeHealth>,
    connections: Arc<Connections>,
    traffic: Arc<Traffic>,
) {
    serve(bus, health, |_, health, GetStatus| health.status());
    serve(bus, connections.clone(), |bus, connections, GetConnections(user)| {
        user::connections_here(bus, connections, &user)
    });
    serve(bus, connections.clone(), |_, connections, GetConnected(mut users)| {
        users.retain(|user| !connections.of_user(user).is_empty());
        users
    });
    serve(bus, connections, |bus, connections, BeginDraining(time)| {
        drain::begin_here(bus, connections, time)
    });
    serve(bus, traffic, |_, traffic, request: GetCounts| {
        tokio::task::block_in_place(|| traffic.counts(request))
    });
}

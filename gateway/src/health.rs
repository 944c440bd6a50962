//! Whether this node can do its job, and if not, why. Asking costs nothing: it is kept up to date.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tidings_bus::{
    Role, Roster,
    messages::lane::{Committed, Stalled},
};
use tidings_protocol::admin::{Dependency, Health, Node};
use tidings_schema::Lanes;
use tokio::time::Instant;

use crate::Gateway;

const PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// Longer than a failover, which would otherwise take every gateway out of its load balancer.
const LANE_SILENCE: Duration = Duration::from_secs(10);

pub struct Watchdog {
    lanes: Mutex<Vec<Lane>>,
    dependencies: Mutex<Option<Vec<Dependency>>>,
}

#[derive(Clone)]
enum Lane {
    Unheard,
    Heard(Instant),
    Stalled(String),
}

impl Watchdog {
    pub fn new(lanes: Lanes) -> Self {
        Self {
            lanes: Mutex::new(vec![Lane::Unheard; lanes.count().into()]),
            dependencies: Mutex::new(None),
        }
    }

    fn lane_problems(&self, now: Instant) -> Vec<String> {
        let mut by_cause = BTreeMap::<String, Vec<String>>::new();
        for (index, lane) in self.lanes.lock().iter().enumerate() {
            let cause = match lane {
                Lane::Heard(at) if now < *at + LANE_SILENCE => continue,
                Lane::Heard(_) => "the owner has gone silent",
                Lane::Unheard => "no owner has been heard from yet",
                Lane::Stalled(reason) => reason,
            };
            by_cause.entry(cause.to_owned()).or_default().push(index.to_string());
        }
        by_cause
            .into_iter()
            .map(|(cause, lanes)| format!("lane {}: {cause}", lanes.join(", ")))
            .collect()
    }
}

pub fn start(gateway: &Arc<Gateway>) {
    let (mut commits, mut stalls) =
        (gateway.bus.subscribe::<Committed>(), gateway.bus.subscribe::<Stalled>());
    let listener = gateway.clone();
    tokio::spawn(async move {
        loop {
            let (lane, state) = tokio::select! {
                Some(commit) = commits.recv() => (commit.lane, Lane::Heard(Instant::now())),
                Some(stall) = stalls.recv() => (stall.lane, Lane::Stalled(stall.reason.clone())),
                else => return,
            };
            if let Some(known) = listener.watchdog.lanes.lock().get_mut(usize::from(lane)) {
                *known = state;
            }
        }
    });
    tokio::spawn(keep_probing(gateway.clone()));
}

async fn keep_probing(gateway: Arc<Gateway>) {
    let dependency = |name: &str, probe: Result<String, String>| Dependency {
        name: name.into(),
        ok: probe.is_ok(),
        detail: probe.unwrap_or_else(|problem| problem),
    };
    loop {
        gateway.bus.report_connections(gateway.metrics.connections.get() as u64);
        let backend = gateway.store.backend();
        let network = async { Some(dependency("nats", gateway.bus.network()?.probe().await)) };
        let (store, network) = tokio::join!(backend.probe(), network);
        let probed: Vec<_> = [dependency(backend.name(), store.map_err(|cause| cause.to_string()))]
            .into_iter()
            .chain(network)
            .collect();
        let before =
            gateway.watchdog.dependencies.lock().replace(probed.clone()).unwrap_or_default();
        for (now, _) in probed.iter().zip(before).filter(|(now, before)| now.ok != before.ok) {
            if now.ok {
                tracing::info!("{} works again", now.name);
            } else {
                tracing::warn!("{}: {}", now.name, now.detail);
            }
        }
        tokio::time::sleep(PROBE_INTERVAL).await;
    }
}

impl Gateway {
    pub fn health(&self) -> Health {
        self.bus.report_connections(self.metrics.connections.get() as u64);
        let (roster, dependencies) = (self.bus.roster(), self.watchdog.dependencies.lock().clone());
        let mut problems = Vec::new();
        problems
            .extend(self.draining.is_cancelled().then(|| "this node is shutting down".to_owned()));
        problems.extend(dependencies.is_none().then(|| "this node is starting".to_owned()));
        let dependencies = dependencies.unwrap_or_default();
        problems.extend(
            dependencies
                .iter()
                .filter(|one| !one.ok)
                .map(|one| format!("{}: {}", one.name, one.detail)),
        );
        for role in [Role::Delivery, Role::Presence]
            .into_iter()
            .filter(|role| roster.with(*role).next().is_none())
        {
            problems.push(format!(
                "no node has the {0} role; start one with `--roles {0}`",
                role.as_str()
            ));
        }
        problems.extend(self.watchdog.lane_problems(Instant::now()));
        let mode = if self.bus.network().is_some() { "cluster" } else { "embedded" }.into();
        Health {
            ready: problems.is_empty(),
            problems,
            mode,
            nodes: nodes(&roster, self.dataset.lanes),
            dependencies,
        }
    }
}

fn nodes(roster: &Roster, lanes: Lanes) -> Vec<Node> {
    let mut nodes: Vec<_> = (roster.nodes.iter())
        .map(|node| {
            let owned = |role| {
                lanes
                    .all()
                    .filter(|shard| {
                        roster.owner(role, *shard).is_some_and(|owner| owner.id == node.id)
                    })
                    .collect()
            };
            Node {
                name: node.name.clone(),
                version: node.version.clone(),
                roles: node.roles.iter().map(|role| role.as_str().to_owned()).collect(),
                started_at: node.started_at,
                connections: node.connections,
                lanes: owned(Role::Delivery),
                shards: owned(Role::Presence),
            }
        })
        .collect();
    nodes.sort_by(|a, b| a.name.cmp(&b.name));
    nodes
}

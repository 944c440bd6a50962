//! Whether this node can do its job, and if not, why. Asking costs nothing: it is kept up to date.

pub mod problems;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tidings_bus::{
    Role,
    messages::{
        lane::{Committed, Stalled},
        node::Status,
    },
};
use tidings_protocol::admin::{Dependency, Disk, NodeState, Problem, Severity};
use tidings_schema::{CommitEvents, IdParts, Lanes};
use tokio::time::Instant;

use crate::Gateway;

const PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// Longer than a failover, which would otherwise take every gateway out of its load balancer.
const LANE_SILENCE: Duration = Duration::from_secs(10);
const LAG_SECONDS: usize = 10;

pub struct Watchdog {
    lanes: Mutex<Vec<Lane>>,
    dependencies: Mutex<Option<Vec<Dependency>>>,
    disk: Mutex<Option<Disk>>,
    /// Recent Unix seconds, each with its worst lag.
    lags: Mutex<[(u64, u64); LAG_SECONDS]>,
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
            disk: Mutex::new(None),
            lags: Mutex::default(),
        }
    }

    pub fn time_arrival(&self, events: &CommitEvents, now_ms: u64) {
        let (second, lag_ms) = (now_ms / 1000, now_ms.saturating_sub(events.last_id.unix_ms()));
        let worst = &mut self.lags.lock()[second as usize % LAG_SECONDS];
        *worst = (second, if worst.0 == second { lag_ms.max(worst.1) } else { lag_ms });
    }

    fn lag_ms(&self, now_ms: u64) -> u64 {
        let is_recent = |second: u64| second.abs_diff(now_ms / 1000) < LAG_SECONDS as u64;
        let lags = *self.lags.lock();
        lags.into_iter()
            .filter(|(second, _)| is_recent(*second))
            .map(|(_, lag)| lag)
            .max()
            .unwrap_or(0)
    }

    /// Empty until the first probe.
    pub fn dependencies(&self) -> Vec<Dependency> {
        self.dependencies.lock().clone().unwrap_or_default()
    }

    fn lane_problems(&self, now: Instant) -> Vec<Problem> {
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
        by_cause.into_iter().map(|(cause, lanes)| problems::lanes(&lanes, &cause)).collect()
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
        let backend = gateway.store.backend();
        let network = async { Some(dependency("nats", gateway.bus.network()?.probe().await)) };
        let (store, network, disk) = tokio::join!(backend.probe(), network, backend.disk());
        *gateway.watchdog.disk.lock() = disk;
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
    /// What keeps this node from being ready.
    pub fn obstacles(&self) -> Vec<Problem> {
        let (roster, dependencies) = (self.bus.roster(), self.watchdog.dependencies());
        let mut found = Vec::from_iter(self.draining.is_cancelled().then(problems::draining));
        found.extend(dependencies.is_empty().then(problems::starting));
        found.extend(dependencies.iter().filter(|one| !one.ok).map(problems::dependency));
        let roles = [Role::Delivery, Role::Presence].into_iter();
        found.extend(roles.filter(|role| roster.with(*role).next().is_none()).map(problems::role));
        found.extend(self.watchdog.lane_problems(Instant::now()));
        found
    }

    pub(crate) fn status(&self) -> Status {
        let mut problems = self.obstacles();
        let state = if problems.iter().any(|problem| problem.severity == Severity::Error) {
            NodeState::NotReady
        } else if problems.is_empty() {
            NodeState::Ready
        } else {
            NodeState::Draining
        };
        let (connections, disk) =
            (self.metrics.connections.get() as u64, *self.watchdog.disk.lock());
        let lag_ms = self.watchdog.lag_ms(self.clock.now_ms());
        problems.extend(self.store.problems());
        problems.extend(self.bus.network().into_iter().flat_map(|network| network.problems()));
        problems.extend(disk.and_then(problems::low_disk));
        problems.extend(problems::lag(lag_ms));
        problems.extend(self.settings.tls.as_ref().and_then(problems::certificate));
        problems.extend(problems::nearly_full(connections, self.settings.max_connections as u64));
        Status { state, problems, connections, lag_ms, disk }
    }
}

#[cfg(test)]
mod tests {
    use tidings_schema::ids::first_id_at;

    use super::*;

    #[test]
    fn the_lag_is_the_worst_of_ten_seconds() {
        const NOW: u64 = 1_798_200_000_000;
        let watchdog = Watchdog::new(Lanes::ONE);
        for (heard, lag) in [(0, 700), (500, 3), (4000, 20)] {
            let events =
                CommitEvents { last_id: first_id_at(NOW + heard - lag), ..CommitEvents::default() };
            watchdog.time_arrival(&events, NOW + heard);
        }
        assert_eq!([9999, 10_000, 14_000].map(|ms| watchdog.lag_ms(NOW + ms)), [700, 20, 0]);
    }
}

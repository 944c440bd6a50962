//! Watches the lanes and probes the dependencies in the background, so health checks need no I/O.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tidings_bus::{
    Bus,
    messages::lane::{Committed, Stalled},
};
use tidings_protocol::admin::{Dependency, Disk, Problem};
use tidings_schema::{CommitEvents, IdParts, Lanes};
use tidings_store::Store;
use tokio::time::Instant;

use super::problems;

const PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// How long a lane may be silent. It exceeds a failover, which would otherwise take every gateway
/// out of its load balancer.
const LANE_TIMEOUT: Duration = Duration::from_secs(10);
const LAG_SECONDS: usize = 10;

pub struct Watchdog {
    lanes: Mutex<Vec<LaneState>>,
    dependencies: Mutex<Option<Vec<Dependency>>>,
    disk: Mutex<Option<Disk>>,
    /// Recent Unix seconds, each with its worst lag.
    lags: Mutex<[(u64, u64); LAG_SECONDS]>,
}

#[derive(Clone)]
enum LaneState {
    Unknown,
    Active(Instant),
    Stalled(String),
}

impl Watchdog {
    pub fn start(bus: &Bus, store: &Store, lanes: Lanes) -> Arc<Self> {
        let watchdog = Arc::new(Self::new(lanes));
        watch_lanes(bus, watchdog.clone());
        tokio::spawn(keep_probing(bus.clone(), store.clone(), watchdog.clone()));
        watchdog
    }

    fn new(lanes: Lanes) -> Self {
        Self {
            lanes: Mutex::new(vec![LaneState::Unknown; lanes.count().into()]),
            dependencies: Mutex::new(None),
            disk: Mutex::new(None),
            lags: Mutex::default(),
        }
    }

    pub fn record_lag(&self, events: &CommitEvents, now_ms: u64) {
        let (second, lag_ms) = (now_ms / 1000, now_ms.saturating_sub(events.last_id.unix_ms()));
        let worst = &mut self.lags.lock()[second as usize % LAG_SECONDS];
        *worst = (second, if worst.0 == second { lag_ms.max(worst.1) } else { lag_ms });
    }

    pub fn lag_ms(&self, now_ms: u64) -> u64 {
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

    pub fn disk(&self) -> Option<Disk> {
        *self.disk.lock()
    }

    pub fn lane_problems(&self, now: Instant) -> Vec<Problem> {
        let mut by_cause = BTreeMap::<String, Vec<String>>::new();
        for (index, lane) in self.lanes.lock().iter().enumerate() {
            let cause = match lane {
                LaneState::Active(at) if now < *at + LANE_TIMEOUT => continue,
                LaneState::Active(_) => "the owner has gone silent",
                LaneState::Unknown => "no owner has been heard from yet",
                LaneState::Stalled(reason) => reason,
            };
            by_cause.entry(cause.to_owned()).or_default().push(index.to_string());
        }
        by_cause.into_iter().map(|(cause, lanes)| problems::lanes(&lanes, &cause)).collect()
    }
}

fn watch_lanes(bus: &Bus, watchdog: Arc<Watchdog>) {
    let (mut commits, mut stalls) = (bus.subscribe::<Committed>(), bus.subscribe::<Stalled>());
    tokio::spawn(async move {
        loop {
            let (lane, state) = tokio::select! {
                Some(commit) = commits.recv() => (commit.lane, LaneState::Active(Instant::now())),
                Some(stall) = stalls.recv() => (stall.lane, LaneState::Stalled(stall.reason.clone())),
                else => return,
            };
            if let Some(known) = watchdog.lanes.lock().get_mut(usize::from(lane)) {
                *known = state;
            }
        }
    });
}

async fn keep_probing(bus: Bus, store: Store, watchdog: Arc<Watchdog>) {
    let dependency = |name: &str, probe: Result<String, String>| Dependency {
        name: name.into(),
        ok: probe.is_ok(),
        detail: probe.unwrap_or_else(|problem| problem),
    };
    loop {
        let backend = store.backend();
        let network = async { Some(dependency("nats", bus.network()?.probe().await)) };
        let (store, network, disk) = tokio::join!(backend.probe(), network, backend.disk());
        *watchdog.disk.lock() = disk;
        let probed: Vec<_> = [dependency(backend.name(), store.map_err(|cause| cause.to_string()))]
            .into_iter()
            .chain(network)
            .collect();
        let before = watchdog.dependencies.lock().replace(probed.clone()).unwrap_or_default();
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

#[cfg(test)]
mod tests {
    use tidings_schema::ids::first_id_at;

    use super::*;

    #[test]
    fn the_lag_is_the_worst_of_ten_seconds() {
        const NOW: u64 = 1_798_200_000_000;
        let watchdog = Watchdog::new(Lanes::ONE);
        for (arrived, lag) in [(0, 700), (500, 3), (4000, 20)] {
            let events = CommitEvents {
                last_id: first_id_at(NOW + arrived - lag),
                ..CommitEvents::default()
            };
            watchdog.record_lag(&events, NOW + arrived);
        }
        assert_eq!([9999, 10_000, 14_000].map(|ms| watchdog.lag_ms(NOW + ms)), [700, 20, 0]);
    }
}

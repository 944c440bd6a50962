//! This node's readiness and status.

use std::sync::Arc;

use tidings_bus::{Bus, Role, messages::node::Status};
use tidings_files::Files;
use tidings_gateway::Connections;
use tidings_idgen::Clock;
use tidings_protocol::admin::{NodeState, Problem, Severity};
use tidings_reload::Reloader;
use tidings_schema::Dataset;
use tidings_store::Store;
use tokio::time::Instant;

use super::{problems, watchdog::Watchdog};

pub struct NodeHealth {
    pub(crate) bus: Bus,
    pub(crate) store: Store,
    pub(crate) dataset: Arc<Dataset>,
    pub(crate) clock: Clock,
    pub(crate) watchdog: Arc<Watchdog>,
    pub(crate) connections: Arc<Connections>,
    pub(crate) keys: Reloader,
    pub(crate) files: Arc<Files>,
}

impl NodeHealth {
    /// Describes what keeps this node from being ready, as `/readyz` shows it.
    pub fn reasons_not_ready(&self) -> Vec<String> {
        self.readiness_problems().into_iter().map(|problem| problem.what).collect()
    }

    pub(crate) fn readiness_problems(&self) -> Vec<Problem> {
        let (roster, dependencies) = (self.bus.roster(), self.watchdog.dependencies());
        let mut found = Vec::from_iter(self.connections.is_draining().then(problems::draining));
        found.extend(dependencies.is_empty().then(problems::starting));
        found.extend(dependencies.iter().filter(|one| !one.ok).map(problems::dependency));
        let roles = [Role::Delivery, Role::Presence].into_iter();
        found.extend(roles.filter(|role| roster.with(*role).next().is_none()).map(problems::role));
        found.extend(self.watchdog.lane_problems(Instant::now()));
        found
    }

    pub(crate) fn status(&self) -> Status {
        let mut problems = self.readiness_problems();
        let state = if problems.iter().any(|problem| problem.severity == Severity::Error) {
            NodeState::NotReady
        } else if problems.is_empty() {
            NodeState::Ready
        } else {
            NodeState::Draining
        };
        let (connections, disk) = (self.connections.count(), self.watchdog.disk());
        let lag_ms = self.watchdog.lag_ms(self.clock.now_ms());
        problems.extend(self.store.problems());
        problems.extend(self.files.problems());
        problems.extend(self.bus.network().into_iter().flat_map(|network| network.problems()));
        problems.extend(disk.and_then(problems::low_disk));
        problems.extend(problems::lag(lag_ms));
        problems.extend(problems::keys(&self.keys.status(), self.clock.now_ms() / 1000));
        problems.extend(problems::nearly_full(connections, self.connections.max()));
        Status { state, problems, connections, lag_ms, disk }
    }
}

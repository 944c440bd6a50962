//! Whether each database node syncs a write before it acknowledges it.

use std::{
    collections::BTreeMap,
    net::IpAddr,
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::future::join_all;
use parking_lot::Mutex;
use scylla::{
    client::session::Session,
    cluster::Node,
    policies::load_balancing::{NodeIdentifier, SingleTargetLoadBalancingPolicy},
    statement::{Consistency, Statement},
};
use tidings_protocol::admin::{Problem, Severity};
use tidings_schema::migrations::Dialect;
use tokio::time::sleep;

use super::connection::{Connection, PROBE_TIMEOUT};
use crate::DatabaseError;

/// The check repeats, because nodes join and restart with other settings.
const CHECK_INTERVAL: Duration = Duration::from_secs(10);
const OR_ALLOW: &str = "or give --scylla-allow-unsynced to accept that a power cut can lose \
                        accepted messages";

/// For each node, whether it syncs before it acknowledges, or `None` if it has never answered.
type Readings = BTreeMap<IpAddr, Option<bool>>;

pub struct Durability {
    connection: Arc<Connection>,
    dialect: Dialect,
    readings: Mutex<Readings>,
}

impl Durability {
    /// Refuses a database with a node that does not sync, and keeps watching one that it accepts.
    pub async fn check(
        connection: Arc<Connection>,
        dialect: Dialect,
    ) -> Result<Arc<Self>, DatabaseError> {
        let this = Arc::new(Self { connection, dialect, readings: Mutex::default() });
        if !this.connection.options.allow_unsynced {
            this.read_all().await;
            refuse(unsynced(&this.readings.lock()))?;
            tokio::spawn(watch(Arc::downgrade(&this)));
        }
        Ok(this)
    }

    /// Checks `durable_writes`. Call it once the keyspace exists.
    pub fn check_keyspace(&self) -> Result<(), DatabaseError> {
        refuse(self.skips_the_commit_log())
    }

    pub fn problems(&self) -> Vec<Problem> {
        let readings = self.readings.lock();
        let found = [unsynced(&readings), self.skips_the_commit_log(), unknown(&readings)];
        found.into_iter().flatten().collect()
    }

    fn skips_the_commit_log(&self) -> Option<Problem> {
        let (options, cluster) =
            (&self.connection.options, self.connection.session().get_cluster_state());
        let keyspace = &options.keyspace;
        (!options.allow_unsynced && !cluster.get_keyspace(keyspace)?.durable_writes).then(|| {
            problem(
                Severity::Error,
                format!("the keyspace {keyspace} has durable_writes off"),
                format!("Run `ALTER KEYSPACE {keyspace} WITH durable_writes = true`, {OR_ALLOW}."),
            )
        })
    }

    /// Reads the setting of each local node, since only those count towards `LOCAL_QUORUM`. A node
    /// that is down keeps its last reading.
    async fn read_all(&self) {
        let session = self.connection.session();
        let cluster = session.get_cluster_state();
        let reads = (cluster.get_nodes_info().iter())
            .filter(|node| node.datacenter.as_ref() == Some(&self.connection.datacenter))
            .map(async |node| (node.address.ip(), self.read(&session, node).await));
        let answers = join_all(Vec::from_iter(reads)).await;
        let mut readings = self.readings.lock();
        *readings = (answers.into_iter())
            .map(|(node, syncs)| (node, syncs.or_else(|| *readings.get(&node)?)))
            .collect();
    }

    async fn read(&self, session: &Session, node: &Arc<Node>) -> Option<bool> {
        let table = match self.dialect {
            Dialect::Scylla => "system.config",
            Dialect::Cassandra => "system_views.settings",
        };
        let mut statement =
            Statement::new(format!("SELECT value FROM {table} WHERE name = 'commitlog_sync'"));
        let only = SingleTargetLoadBalancingPolicy::new(NodeIdentifier::Node(node.clone()), None);
        statement.set_load_balancing_policy(Some(only));
        statement.set_consistency(Consistency::One);
        statement.set_request_timeout(Some(PROBE_TIMEOUT));
        let rows = session.query_unpaged(statement, ()).await.ok()?.into_rows_result().ok()?;
        let (value,) = rows.first_row::<(&str,)>().ok()?;
        Some(syncs_first(self.dialect, value))
    }
}

async fn watch(durability: Weak<Durability>) {
    loop {
        sleep(CHECK_INTERVAL).await;
        let Some(durability) = durability.upgrade() else { return };
        durability.read_all().await;
    }
}

/// ScyllaDB gives the value as JSON, and takes any but `batch` to mean `periodic`.
fn syncs_first(dialect: Dialect, commitlog_sync: &str) -> bool {
    matches!(
        (commitlog_sync.trim_matches('"'), dialect),
        ("batch", _) | ("group", Dialect::Cassandra)
    )
}

fn unsynced(readings: &Readings) -> Option<Problem> {
    let nodes = nodes_with(readings, Some(false))?;
    Some(problem(
        Severity::Error,
        format!("the database acknowledges writes before it syncs them, on {nodes}"),
        format!("Set `commitlog_sync: batch` there and restart the database node, {OR_ALLOW}."),
    ))
}

fn unknown(readings: &Readings) -> Option<Problem> {
    let nodes = nodes_with(readings, None)?;
    Some(problem(
        Severity::Warning,
        format!("the database's commitlog_sync cannot be read on {nodes}"),
        "Unless it is `batch`, a power cut can lose accepted messages. If the node is up, grant \
         --scylla-user SELECT on system.config (ScyllaDB) or system_views.settings (Cassandra)."
            .into(),
    ))
}

fn nodes_with(readings: &Readings, wanted: Option<bool>) -> Option<String> {
    let nodes = readings.iter().filter(|(_, reading)| **reading == wanted);
    let nodes: Vec<_> = nodes.map(|(node, _)| node.to_string()).collect();
    (!nodes.is_empty()).then(|| nodes.join(", "))
}

fn problem(severity: Severity, what: String, remedy: String) -> Problem {
    Problem { severity, nodes: Vec::new(), what, remedy }
}

fn refuse(problem: Option<Problem>) -> Result<(), DatabaseError> {
    problem.map_or(Ok(()), |Problem { what, remedy, .. }| {
        Err(DatabaseError::Misconfigured(format!("{what}. {}", remedy.trim_end_matches('.'))))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_modes_that_wait_for_the_sync_count() {
        let on = |dialect, values: [&str; 3]| values.map(|value| syncs_first(dialect, value));
        assert_eq!(on(Dialect::Cassandra, ["batch", "group", "periodic"]), [true, true, false]);
        let as_json = [r#""batch""#, r#""group""#, r#""periodic""#];
        assert_eq!(on(Dialect::Scylla, as_json), [true, false, false]);
    }

    #[test]
    fn a_node_that_does_not_sync_is_an_error_and_one_that_does_not_say_a_warning() {
        let node = |last| IpAddr::from([127, 0, 0, last]);
        let mut readings = Readings::from([(node(1), Some(true))]);
        assert_eq!((unsynced(&readings), unknown(&readings)), (None, None));
        readings.extend([(node(2), Some(false)), (node(3), None)]);
        let (error, warning) = (unsynced(&readings).unwrap(), unknown(&readings).unwrap());
        assert!(error.severity == Severity::Error && error.what.ends_with("on 127.0.0.2"));
        assert!(warning.severity == Severity::Warning && warning.what.ends_with("on 127.0.0.3"));
    }
}

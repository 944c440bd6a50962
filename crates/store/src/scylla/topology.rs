//! The cluster's nodes and replicas, as the driver sees them.

use std::collections::BTreeSet;

use scylla::cluster::{ClusterState, Node, metadata::Strategy};

use super::ScyllaOptions;
use crate::DatabaseError;

pub struct Nodes {
    pub up: usize,
    pub all: usize,
}

/// Several data centers need an explicit choice. If Tidings nodes guessed differently, their
/// quorums would not overlap.
pub fn local_datacenter(
    cluster: &ClusterState,
    options: &ScyllaOptions,
) -> Result<String, DatabaseError> {
    let names: BTreeSet<_> =
        cluster.get_nodes_info().iter().filter_map(|node| node.datacenter.as_ref()).collect();
    match (&options.datacenter, names.first()) {
        (_, None) => Err(DatabaseError::unreachable(options, "it does not list its nodes")),
        (None, Some(only)) if names.len() == 1 => Ok((*only).clone()),
        (Some(given), _) if names.contains(given) => Ok(given.clone()),
        _ => Err(DatabaseError::Misconfigured(format!(
            "{} has the data centers {names:?}. Name one of them with --scylla-datacenter",
            options.server()
        ))),
    }
}

pub fn nodes(cluster: &ClusterState, datacenter: &str) -> Nodes {
    count(cluster.get_nodes_info().iter().map(|node| &**node), datacenter)
}

/// Whether the whole database is on this machine, as for a trial or a test.
pub fn is_on_loopback(cluster: &ClusterState) -> bool {
    cluster.get_nodes_info().iter().all(|node| node.address.ip().to_canonical().is_loopback())
}

/// The copies that a keyspace keeps in a data center.
pub fn replication(cluster: &ClusterState, keyspace: &str, datacenter: &str) -> Option<usize> {
    match &cluster.get_keyspace(keyspace)?.strategy {
        Strategy::SimpleStrategy { replication_factor } => Some(*replication_factor),
        Strategy::NetworkTopologyStrategy { datacenter_repfactors } => {
            Some(datacenter_repfactors.get(datacenter).copied().unwrap_or(0))
        }
        _ => None,
    }
}

/// Whether half or more of the replicas of some part of a table are down.
pub fn lacks_quorum(cluster: &ClusterState, keyspace: &str, table: &str, datacenter: &str) -> bool {
    cluster.replica_locator().ring().iter().any(|(token, _)| {
        let replicas = cluster.get_token_endpoints(keyspace, table, *token);
        let Nodes { up, all } = count(replicas.iter().map(|(node, _)| &**node), datacenter);
        // The replicas of a tablet are unknown until it has been used.
        all > 0 && up * 2 <= all
    })
}

fn count<'a>(nodes: impl Iterator<Item = &'a Node> + Clone, datacenter: &str) -> Nodes {
    let local = nodes.filter(|node| node.datacenter.as_deref() == Some(datacenter));
    Nodes { up: local.clone().filter(|node| node.is_connected()).count(), all: local.count() }
}

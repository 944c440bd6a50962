//! All nodes' states and problems in one answer.

use tidings_bus::{
    Role, Roster,
    messages::node::{GetStatus, Status},
};
use tidings_protocol::admin::{Health, Node, NodeState, Problem, Severity};
use tokio::time::timeout;

use super::{NODE_PATIENCE, id_of, nodes};
use crate::{Gateway, health::problems};

pub async fn show(gateway: &Gateway) -> Health {
    let (cards, roster) = (nodes(gateway), gateway.bus.roster());
    let (statuses, webhooks) = tokio::join!(
        gateway.bus.ask(&cards, GetStatus, NODE_PATIENCE),
        timeout(NODE_PATIENCE, gateway.store.webhooks(&gateway.dataset)),
    );
    let webhooks = webhooks.ok().and_then(Result::ok);
    let mut found = Vec::from_iter(problems::versions(&cards));
    found.extend(webhooks.as_ref().and_then(problems::webhooks));
    for (node_info, status) in cards.iter().zip(&statuses) {
        let own = status
            .as_ref()
            .map_or_else(|| vec![problems::silent()], |status| status.problems.clone());
        own.into_iter().for_each(|problem| add(&mut found, problem, &node_info.name));
    }
    found.sort_by_key(|problem| problem.severity);
    Health {
        ready: gateway.obstacles().is_empty(),
        healthy: found.iter().all(|problem| problem.severity != Severity::Error),
        problems: found,
        mode: if gateway.bus.network().is_some() { "cluster" } else { "embedded" }.into(),
        nodes: cards
            .into_iter()
            .zip(statuses)
            .map(|(node_info, status)| node(gateway, &roster, node_info, status))
            .collect(),
        dependencies: gateway.watchdog.dependencies(),
        webhooks,
    }
}

/// What several nodes say is shown once.
fn add(found: &mut Vec<Problem>, problem: Problem, node: &str) {
    match found.iter_mut().find(|known| known.what == problem.what) {
        Some(known) => known.nodes.push(node.into()),
        None => found.push(Problem { nodes: vec![node.into()], ..problem }),
    }
}

fn node(
    gateway: &Gateway,
    roster: &Roster,
    node_info: tidings_bus::Node,
    status: Option<Status>,
) -> Node {
    let owned = |role: Role| {
        gateway
            .dataset
            .lanes
            .all()
            .filter(|shard| roster.owns(node_info.id, role, *shard))
            .collect()
    };
    Node {
        id: id_of(&node_info),
        is_this: node_info.id == gateway.bus.node_id(),
        roles: node_info.roles.iter().map(|role| role.as_str().to_owned()).collect(),
        started_at: node_info.started_at,
        lanes: owned(Role::Delivery),
        shards: owned(Role::Presence),
        connections: status.as_ref().map(|status| status.connections),
        state: status.as_ref().map_or(NodeState::Silent, |status| status.state),
        lag_ms: status.as_ref().map(|status| status.lag_ms),
        disk: status.and_then(|status| status.disk),
        name: node_info.name,
        version: node_info.version,
    }
}

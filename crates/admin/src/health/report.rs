//! `tidings health`: the states and problems of all nodes in one answer.

use tidings_bus::{
    Role, Roster,
    messages::node::{GetStatus, Status},
};
use tidings_protocol::admin::{Health, Node, NodeState, Problem, Severity};
use tokio::time::timeout;

use super::{node::NodeHealth, problems};
use crate::nodes::{NODE_TIMEOUT, id_of, nodes};

/// After a node's start, its shards have this long to open before they are a warning.
const SEARCH_START_MS: u64 = 5000;

pub async fn report(local: &NodeHealth) -> Health {
    let (node_infos, roster) = (nodes(&local.bus), local.bus.roster());
    let (statuses, webhooks, push, consumers, (search, search_failures)) = tokio::join!(
        local.bus.ask(&node_infos, GetStatus, NODE_TIMEOUT),
        timeout(NODE_TIMEOUT, local.store.webhooks(&local.dataset)),
        timeout(NODE_TIMEOUT, local.store.push_backlog(&local.dataset)),
        timeout(NODE_TIMEOUT, local.store.consumers(&local.dataset, local.clock.now_ms())),
        tidings_search::health(&local.bus, &node_infos, local.dataset.lanes, NODE_TIMEOUT),
    );
    let webhooks = webhooks.ok().and_then(Result::ok);
    let push = push.ok().and_then(Result::ok);
    let consumers = consumers.ok().and_then(Result::ok);
    let mut found = Vec::from_iter(problems::versions(&node_infos));
    found.extend(webhooks.as_ref().and_then(problems::webhooks));
    found.extend(push.iter().flat_map(|push| &push.services).filter_map(problems::push));
    found.extend(consumers.iter().flatten().filter_map(problems::consumer));
    let now_ms = local.clock.now_ms();
    let is_settled = node_infos.iter().all(|node| node.started_at + SEARCH_START_MS <= now_ms);
    found.extend(search.as_ref().filter(|_| is_settled).and_then(problems::search));
    for (node, cause) in search_failures {
        add(&mut found, problems::search_failure(&cause), &node);
    }
    for (node_info, status) in node_infos.iter().zip(&statuses) {
        let own = status
            .as_ref()
            .map_or_else(|| vec![problems::silent()], |status| status.problems.clone());
        own.into_iter().for_each(|problem| add(&mut found, problem, &node_info.name));
    }
    found.sort_by_key(|problem| problem.severity);
    Health {
        ready: local.readiness_problems().is_empty(),
        healthy: found.iter().all(|problem| problem.severity != Severity::Error),
        problems: found,
        mode: if local.bus.network().is_some() { "cluster" } else { "embedded" }.into(),
        nodes: node_infos
            .into_iter()
            .zip(statuses)
            .map(|(node_info, status)| node(local, &roster, node_info, status))
            .collect(),
        dependencies: local.watchdog.dependencies(),
        webhooks,
        push,
        consumers,
        search,
    }
}

/// A problem that several nodes report is listed once, with all their names.
fn add(found: &mut Vec<Problem>, problem: Problem, node: &str) {
    match found.iter_mut().find(|known| known.what == problem.what) {
        Some(known) => known.nodes.push(node.into()),
        None => found.push(Problem { nodes: vec![node.into()], ..problem }),
    }
}

fn node(
    local: &NodeHealth,
    roster: &Roster,
    node_info: tidings_bus::Node,
    status: Option<Status>,
) -> Node {
    let owned = |role: Role| {
        local.dataset.lanes.all().filter(|shard| roster.owns(node_info.id, role, *shard)).collect()
    };
    Node {
        id: id_of(&node_info),
        is_this: node_info.id == local.bus.node_id(),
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

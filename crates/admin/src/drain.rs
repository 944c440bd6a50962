//! `tidings drain`: takes a node out of service without stopping its process.

use std::{sync::Arc, time::Duration};

use tidings_bus::{Bus, Node, Role, messages::node::BeginDraining};
use tidings_gateway::Connections;
use tidings_protocol::{
    Error, ErrorCode,
    admin::{Drain, Draining},
};

use crate::nodes::{NODE_TIMEOUT, id_of, nodes};

const DEFAULT_MS: u64 = 30_000;
const MAX_MS: u64 = 3_600_000;

/// Validates a request, and finds the node that it names.
pub fn plan(bus: &Bus, Drain { node, over_ms }: Drain) -> Result<(Node, Duration), Error> {
    let over_ms = Some(over_ms.unwrap_or(DEFAULT_MS)).filter(|ms| *ms <= MAX_MS);
    let time = Duration::from_millis(
        over_ms.ok_or_else(|| Error::bad_field("over_ms", "a drain takes at most an hour"))?,
    );
    let Some(name) = node else { return Ok((bus.node_info(), time)) };
    let mut named = nodes(bus);
    named.retain(|node| node.name == name || id_of(node) == name);
    match named.as_slice() {
        [only] => Ok((only.clone(), time)),
        [] => Err(ErrorCode::NotFound
            .because("no node has this name; `tidings health` lists them")
            .at("node")),
        several => {
            let ids = several.iter().map(id_of).collect::<Vec<_>>().join(", ");
            Err(ErrorCode::Conflict
                .because(format!("several nodes have this name; give one of their ids: {ids}"))
                .at("node"))
        }
    }
}

pub async fn begin(bus: &Bus, node: Node, time: Duration) -> Result<Draining, Error> {
    let mut replies = bus.ask(std::slice::from_ref(&node), BeginDraining(time), NODE_TIMEOUT).await;
    let keeps = replies.pop().flatten().ok_or_else(|| {
        ErrorCode::Unavailable.because("the node did not answer, and may or may not be draining")
    })?;
    Ok(Draining {
        id: id_of(&node),
        name: node.name,
        keeps: keeps.iter().map(|role| role.as_str().into()).collect(),
    })
}

/// Drains this node. Returns the roles that it keeps, because no other node can take them.
pub fn begin_here(bus: &Bus, connections: &Arc<Connections>, time: Duration) -> Vec<Role> {
    tracing::info!("draining over {time:?}");
    connections.begin_draining(time);
    bus.hand_over()
}

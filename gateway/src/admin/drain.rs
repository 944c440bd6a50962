//! Taking a node out of service while its process goes on.

use std::{sync::Arc, time::Duration};

use tidings_bus::{Node, Role, messages::node::BeginDraining};
use tidings_protocol::{
    Error, ErrorCode,
    admin::{Drain, Draining},
};

use super::{NODE_PATIENCE, id_of, nodes};
use crate::Gateway;

const USUAL_MS: u64 = 30_000;
const LONGEST_MS: u64 = 3_600_000;

pub fn plan(gateway: &Gateway, Drain { node, over_ms }: Drain) -> Result<(Node, Duration), Error> {
    let over_ms = Some(over_ms.unwrap_or(USUAL_MS)).filter(|ms| *ms <= LONGEST_MS);
    let time = Duration::from_millis(
        over_ms.ok_or_else(|| Error::bad_field("over_ms", "a drain takes at most an hour"))?,
    );
    let Some(name) = node else { return Ok((gateway.bus.node_info(), time)) };
    let mut named = nodes(gateway);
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

pub async fn begin(gateway: &Gateway, node: Node, time: Duration) -> Result<Draining, Error> {
    let mut replies =
        gateway.bus.ask(std::slice::from_ref(&node), BeginDraining(time), NODE_PATIENCE).await;
    let keeps = replies.pop().flatten().ok_or_else(|| {
        ErrorCode::Unavailable.because("the node did not answer, and may or may not be draining")
    })?;
    Ok(Draining {
        id: id_of(&node),
        name: node.name,
        keeps: keeps.iter().map(|role| role.as_str().into()).collect(),
    })
}

pub fn begin_here(gateway: &Arc<Gateway>, time: Duration) -> Vec<Role> {
    tracing::info!("draining over {time:?}");
    gateway.draining.cancel();
    let draining = gateway.clone();
    tokio::spawn(async move { draining.close_all(time, time).await });
    gateway.bus.hand_over()
}

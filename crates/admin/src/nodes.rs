//! Lists the cluster's nodes, and answers their requests to this one.

use std::{sync::Arc, time::Duration};

use tidings_bus::{Bus, Node, Request};

/// How long a command waits for another node, or for a read that it can do without.
pub const NODE_TIMEOUT: Duration = Duration::from_secs(2);

/// Answers every `R` that is sent to this node.
pub fn serve<S: Send + Sync + 'static, R: Request>(
    bus: &Bus,
    state: Arc<S>,
    reply: fn(&Bus, &Arc<S>, R) -> R::Reply,
) {
    let (bus, mut requests) = (bus.clone(), bus.serve_node());
    tokio::spawn(async move {
        while let Some((request, responder)) = requests.next().await {
            responder.reply(reply(&bus, &state, request));
        }
    });
}

/// Returns the live nodes, ordered by name. This node is included even if its lease has lapsed.
pub fn nodes(bus: &Bus) -> Vec<Node> {
    let (mut nodes, own) = (bus.roster().nodes, bus.node_info());
    if nodes.iter().all(|node| node.id != own.id) {
        nodes.push(own);
    }
    nodes.sort_by(|a, b| (&a.name, a.id).cmp(&(&b.name, b.id)));
    nodes
}

pub fn id_of(node: &Node) -> String {
    format!("{:016x}", node.id)
}

//! What the operator's commands do. Any node takes them, and asks the others what only they know.

pub mod audit;
pub mod backup;
pub mod drain;
pub mod health;
pub mod quota;
pub mod top;
pub mod trace;
pub mod user;

use std::{sync::Arc, time::Duration};

use tidings_bus::{
    Node, Request,
    messages::node::{BeginDraining, GetConnections, GetCounts, GetStatus},
};

use crate::Gateway;

const NODE_PATIENCE: Duration = Duration::from_secs(2);

pub fn start_answering(gateway: &Arc<Gateway>) {
    answer(gateway, |gateway, GetStatus| gateway.status());
    answer(gateway, |gateway, GetConnections(user)| user::connections_here(gateway, &user));
    answer(gateway, |gateway, BeginDraining(time)| drain::begin_here(gateway, time));
    answer(gateway, |gateway, request: GetCounts| {
        tokio::task::block_in_place(|| gateway.traffic.counts(request))
    });
}

fn answer<R: Request>(gateway: &Arc<Gateway>, reply: fn(&Arc<Gateway>, R) -> R::Reply) {
    let (gateway, mut inbox) = (gateway.clone(), gateway.bus.serve_node());
    tokio::spawn(async move {
        while let Some((request, responder)) = inbox.next().await {
            responder.reply(reply(&gateway, request));
        }
    });
}

/// By name. This node is among them even while its lease has lapsed.
fn nodes(gateway: &Gateway) -> Vec<Node> {
    let (mut nodes, own) = (gateway.bus.roster().nodes, gateway.bus.node_info());
    if nodes.iter().all(|node| node.id != own.id) {
        nodes.push(own);
    }
    nodes.sort_by(|a, b| (&a.name, a.id).cmp(&(&b.name, b.id)));
    nodes
}

fn id_of(node: &Node) -> String {
    format!("{:016x}", node.id)
}

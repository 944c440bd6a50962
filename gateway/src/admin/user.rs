//! How one user stands: connections, devices, backlog and quotas.

use std::slice;

use futures_util::{StreamExt, TryStreamExt, stream, try_join};
use tidings_bus::messages::node::GetConnections;
use tidings_protocol::{
    Error, UserId,
    admin::{Backlog, Connection, Device, UserReport},
};
use tidings_schema::{IdParts, tables};
use tidings_store::Result;
use tokio::time::timeout;

use super::{NODE_PATIENCE, nodes, quota};
use crate::{Gateway, acks, catch_up, dispatch, unavailable};

const DEVICES_AT_ONCE: usize = 8;

pub async fn show(gateway: &Gateway, user: UserId) -> std::result::Result<UserReport, Error> {
    let stored = async {
        try_join!(
            gateway.store.get(tables::access(&user)),
            devices(gateway, &user),
            dispatch::unread_total(gateway, &user)
        )
    };
    let nodes = nodes(gateway);
    let (stored, replies, presence, quotas) = tokio::join!(
        stored,
        gateway.bus.ask(&nodes, GetConnections(user.clone()), NODE_PATIENCE),
        timeout(NODE_PATIENCE, gateway.presences.look(None, slice::from_ref(&user))),
        quota::get(gateway, user.clone(), None),
    );
    let (access, (devices, backlog), unread_total) = stored.map_err(unavailable)?;
    let silent = nodes.into_iter().zip(&replies).filter(|(_, reply)| reply.is_none());
    Ok(UserReport {
        standing: access.unwrap_or_default().to_wire(user, gateway.clock.now_ms()),
        presence: presence.ok().and_then(|presence| presence.ok()?.pop()),
        silent_nodes: silent.map(|(node, _)| node.name).collect(),
        connections: replies.into_iter().flatten().flatten().collect(),
        devices,
        backlog,
        unread_total,
        quotas,
    })
}

pub fn connections_here(gateway: &Gateway, user: &UserId) -> Vec<Connection> {
    let node = gateway.bus.node_info().name;
    let outboxes = gateway.hub.outboxes_of(user).into_iter();
    outboxes
        .map(|one| Connection { node: node.clone(), device: one.device.clone(), since: one.since })
        .collect()
}

async fn devices(gateway: &Gateway, user: &UserId) -> Result<(Vec<Device>, Backlog)> {
    let (saved, goal) = try_join!(acks::saved(gateway, user), gateway.committed())?;
    let floor = gateway.hub.floor(&goal, gateway.clock.now_ms());
    let mut furthest = gateway.dataset.origin();
    furthest.merge(&floor);
    saved.iter().filter(|one| !one.is_void).for_each(|one| furthest.merge(&one.cursor));
    let (goal, floor) = (&goal, &floor);
    let devices = stream::iter(saved).map(|acks::Saved { device, cursor, is_void }| async move {
        let acknowledged_until = cursor.highest().unix_ms();
        let mut backlog = None;
        if !is_void && cursor.covers(floor) {
            backlog = Some(catch_up::backlog(gateway, user, cursor, goal.clone()).await?);
        }
        Result::Ok(Device { device, acknowledged_until, backlog })
    });
    let devices = devices.buffered(DEVICES_AT_ONCE).try_collect().await?;
    Ok((devices, catch_up::backlog(gateway, user, furthest, goal.clone()).await?))
}

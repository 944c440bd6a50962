//! `tidings user show`: one user's status, connections, devices, backlog and quotas.

use std::{slice, sync::Arc};

use futures_util::{StreamExt, TryStreamExt, stream, try_join};
use tidings_bus::{Bus, messages::node::GetConnections};
use tidings_gateway::{Acks, Connections, DeviceCursor, catch_up::EventReader};
use tidings_idgen::Clock;
use tidings_protocol::{
    Error, UserId,
    admin::{Backlog, Connection, Device, UserReport},
};
use tidings_push::Push;
use tidings_queries::{NodePosition, PresenceLookup, Queries, unavailable};
use tidings_schema::{IdParts, tables};
use tidings_store::{Result, Store};
use tokio::time::timeout;

use crate::{
    nodes::{NODE_TIMEOUT, nodes},
    quota::QuotaAdmin,
};

const CONCURRENT_DEVICES: usize = 8;

pub struct UserReports {
    pub bus: Bus,
    pub store: Store,
    pub clock: Clock,
    pub queries: Arc<Queries>,
    pub position: Arc<NodePosition>,
    pub presence: Arc<dyn PresenceLookup>,
    pub acks: Arc<Acks>,
    pub events: Arc<EventReader>,
    pub quotas: Arc<QuotaAdmin>,
    pub push: Arc<Push>,
}

impl UserReports {
    pub async fn show(&self, user: UserId) -> std::result::Result<UserReport, Error> {
        let stored = async {
            try_join!(
                self.store.get(tables::access(&user)),
                self.devices(&user),
                self.store.get(tables::settings(&user)),
                self.queries.totals(&user)
            )
        };
        let nodes = nodes(&self.bus);
        let (stored, replies, presence, quotas) = tokio::join!(
            stored,
            self.bus.ask(&nodes, GetConnections(user.clone()), NODE_TIMEOUT),
            timeout(NODE_TIMEOUT, self.presence.lookup(None, slice::from_ref(&user))),
            self.quotas.get(user.clone(), None),
        );
        let (access, (devices, backlog), settings, totals) = stored.map_err(unavailable)?;
        let silent = nodes.into_iter().zip(&replies).filter(|(_, reply)| reply.is_none());
        Ok(UserReport {
            push_devices: self.push.devices(&user).await?,
            settings: settings.unwrap_or_default().to_wire(),
            status: access.unwrap_or_default().to_wire(user, self.clock.now_ms()),
            presence: presence.ok().and_then(|presence| presence.ok()?.pop()),
            silent_nodes: silent.map(|(node, _)| node.name).collect(),
            connections: replies.into_iter().flatten().flatten().collect(),
            devices,
            backlog,
            unread_total: totals.unread,
            quotas,
        })
    }

    /// Returns each device with its backlog, and the backlog that no device has acknowledged.
    async fn devices(&self, user: &UserId) -> Result<(Vec<Device>, Backlog)> {
        let (saved, goal) = try_join!(self.acks.saved(user), self.position.committed())?;
        let mut furthest = self.events.oldest(&goal);
        saved.iter().filter(|one| !one.is_obsolete).for_each(|one| furthest.merge(&one.cursor));
        let goal = &goal;
        let devices =
            stream::iter(saved).map(|DeviceCursor { device, cursor, is_obsolete }| async move {
                let acknowledged_until = cursor.highest().unix_ms();
                let mut backlog = None;
                if !is_obsolete && !self.events.has_expired(&cursor, goal) {
                    backlog = Some(self.events.backlog(user, cursor, goal.clone()).await?);
                }
                Result::Ok(Device { device, acknowledged_until, backlog })
            });
        let devices = devices.buffered(CONCURRENT_DEVICES).try_collect().await?;
        Ok((devices, self.events.backlog(user, furthest, goal.clone()).await?))
    }
}

pub fn connections_here(bus: &Bus, connections: &Connections, user: &UserId) -> Vec<Connection> {
    let node = bus.node_info().name;
    let own = connections.of_user(user).into_iter();
    own.map(|(device, since)| Connection { node: node.clone(), device, since }).collect()
}

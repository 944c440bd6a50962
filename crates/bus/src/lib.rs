//! Connects the services: typed requests, broadcasts, leases and the lanes' journals.
//!
//! In one process messages are passed as they are. A [`Network`] carries them between processes.

mod broadcast;
mod encoding;
mod follow;
mod journal;
mod lease;
pub mod messages;
mod nats;
mod network;
mod request;
mod roster;

use std::sync::Arc;

pub use encoding::{Request, Topic};
pub use follow::{CommitNotification, Follower};
pub use journal::{Journal, JournalError};
pub use lease::Lease;
pub use nats::{Nats, NatsCreds, NatsError, NatsOptions};
pub use network::{Address, Network, Replier, Unanswered};
pub use request::{RequestQueue, Responder};
pub use roster::{Node, Role, Roster, SearchCache};
use tidings_schema::format::NEWEST;
use tokio::sync::watch;

#[derive(Clone)]
pub struct Bus(Arc<Inner>);

struct Inner {
    /// This node, as it describes itself to the others.
    node_info: watch::Sender<Node>,
    roster: watch::Receiver<Roster>,
    services: request::Services,
    topics: broadcast::Topics,
    network: Option<Arc<dyn Network>>,
}

impl Bus {
    /// A bus for a node without a cluster, which owns every lane and shard.
    pub fn in_process(node: Node) -> Self {
        let (_, roster) = watch::channel(Roster { nodes: vec![node.clone()], ..Roster::default() });
        Self::new(watch::Sender::new(node), roster, None)
    }

    /// The network must keep `roster` up to date.
    pub fn new(
        node_info: watch::Sender<Node>,
        roster: watch::Receiver<Roster>,
        network: Option<Arc<dyn Network>>,
    ) -> Self {
        Self(Arc::new(Inner {
            node_info,
            roster,
            services: Default::default(),
            topics: Default::default(),
            network,
        }))
    }

    pub fn node_id(&self) -> u64 {
        self.0.node_info.borrow().id
    }

    /// This node, as it describes itself to the others.
    pub fn node_info(&self) -> Node {
        self.0.node_info.borrow().clone()
    }

    /// Tells the other nodes what this one holds of the search index, if that has changed.
    pub fn announce_search(&self, cache: Option<SearchCache>) {
        self.0.node_info.send_if_modified(|node_info| {
            std::mem::replace(&mut node_info.search, cache) != node_info.search
        });
    }

    pub fn announce_database_timeline(&self, timeline: Option<tidings_schema::DatabaseTimeline>) {
        self.0.node_info.send_modify(|node_info| node_info.database_timeline = timeline);
    }

    /// The live nodes, as last seen.
    pub fn roster(&self) -> Roster {
        let (mut roster, node_info) = (self.0.roster.borrow().clone(), self.0.node_info.borrow());
        if self.network().is_none() {
            roster.nodes = vec![node_info.clone()];
        }
        roster
    }

    /// Tells of every change to the roster of a cluster.
    pub fn watch_roster(&self) -> watch::Receiver<Roster> {
        self.0.roster.clone()
    }

    /// The highest format version that every live node reads. It is below this build's own only
    /// during a rolling upgrade.
    pub fn common_format(&self) -> u8 {
        self.0.roster.borrow().common_format.map_or(NEWEST, |common| common.min(NEWEST))
    }

    /// Completes when the node that owns the shard now has dropped off the roster.
    pub async fn owner_lost(&self, role: Role, shard: u16) {
        let mut roster = self.0.roster.clone();
        let owner = roster.borrow().owner(role, shard).map(|node| node.id);
        let is_lost = |roster: &Roster| {
            owner.is_some_and(|owner| roster.nodes.iter().all(|node| node.id != owner))
        };
        if roster.wait_for(is_lost).await.is_err() {
            std::future::pending().await
        }
    }

    pub fn journal(&self, lane: u16) -> Arc<dyn Journal> {
        match &self.0.network {
            Some(network) => network.journal(lane),
            None => Arc::new(journal::NoJournal),
        }
    }

    pub fn network(&self) -> Option<&dyn Network> {
        self.0.network.as_deref()
    }
}

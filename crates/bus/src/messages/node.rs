//! What an operator's command asks of each node.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    ConversationId, UserId,
    admin::{Connection, Disk, NodeState, Problem},
};

use crate::{Request, Role, Topic};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetStatus;

impl Request for GetStatus {
    const SERVICE: &'static str = "status";
    type Reply = Status;
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub state: NodeState,
    pub problems: Vec<Problem>,
    pub connections: u64,
    pub lag_ms: u64,
    pub disk: Option<Disk>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetConnections(pub UserId);

impl Request for GetConnections {
    const SERVICE: &'static str = "connections";
    type Reply = Vec<Connection>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetConnected(pub Vec<UserId>);

impl Request for GetConnected {
    const SERVICE: &'static str = "connected";
    /// Those of the users who have a connection to the node.
    type Reply = Vec<UserId>;
}

/// With the time over which to close the connections.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BeginDraining(#[serde(deserialize_with = "super::bounded")] pub Duration);

impl Request for BeginDraining {
    const SERVICE: &'static str = "drain";
    /// The roles that the node keeps.
    type Reply = Vec<Role>;
}

/// One of `parts` shares of a board's counts. All nodes put a subject in the same share.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct GetCounts {
    pub board: Board,
    pub since_ms: u64,
    pub part: u64,
    pub parts: u64,
}

impl Request for GetCounts {
    const SERVICE: &'static str = "counts";
    /// `None` if the share is too large for a reply.
    type Reply = Option<Counts>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Board {
    Senders,
    Conversations,
    Throttled,
    Storage,
    Reach,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Subject {
    User(UserId),
    Conversation(ConversationId),
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub counts: Vec<(Subject, u64)>,
    /// The most by which any count is too low, listed or not.
    pub shortfall: u64,
    /// Whether the node missed commits in that time.
    pub has_gap: bool,
}

/// From gateway to gateways: the latest `iat` that a token has shown. At most one a second.
#[derive(Debug, Serialize, Deserialize)]
pub struct SignerTime {
    pub issued_at: u64,
}

impl Topic for SignerTime {
    const NAME: &'static str = "signer";
    const BACKLOG: usize = 64;
}

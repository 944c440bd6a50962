//! The state of the nodes, and taking one out of service.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The answer of `GET /v1/admin/health`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Health {
    /// Whether the answering node is ready, as its `/readyz` reports.
    pub ready: bool,
    /// Whether no node has a problem of severity `error`.
    pub healthy: bool,
    pub problems: Vec<Problem>,
    /// `embedded` or `cluster`.
    pub mode: String,
    pub nodes: Vec<Node>,
    /// The dependencies, as the answering node sees them.
    pub dependencies: Vec<Dependency>,
    /// `null` if the store cannot be read.
    pub webhooks: Option<Webhooks>,
    /// `null` if the store cannot be read.
    pub push: Option<Push>,
    /// The consumers of the change log that are switched on. `null` if the store cannot be read.
    pub consumers: Option<Vec<Consumer>>,
    /// `null` if search is off on every node.
    pub search: Option<Search>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub severity: Severity,
    /// The nodes that have the problem. Empty if it belongs to no particular node.
    pub nodes: Vec<String>,
    pub what: String,
    pub remedy: String,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Node {
    /// The node's id, which is new at every start.
    pub id: String,
    pub name: String,
    /// Whether it is the node that answers.
    pub is_this: bool,
    pub version: String,
    pub roles: Vec<String>,
    pub started_at: u64,
    pub lanes: Vec<u16>,
    pub shards: Vec<u16>,
    pub state: NodeState,
    /// `null` if the node is silent, as are `lag_ms` and `disk`.
    pub connections: Option<u64>,
    /// The longest delay, in the last ten seconds, between a lane deciding a commit and this node
    /// receiving it.
    pub lag_ms: Option<u64>,
    /// `null` in a cluster, whose data is in the database.
    pub disk: Option<Disk>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NodeState {
    Ready,
    NotReady,
    Draining,
    /// The node holds its lease, but does not answer.
    Silent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Disk {
    /// The size of the data folder.
    pub data_bytes: u64,
    pub free_bytes: u64,
    pub total_bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Dependency {
    pub name: String,
    pub ok: bool,
    pub detail: String,
}

/// A consumer of the change log, over all lanes and at most a second or two old.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Consumer {
    pub name: String,
    /// Changes that it has not read yet.
    pub lag: u64,
    /// The age of the oldest of those.
    pub lag_ms: u64,
    /// How long it leaves each change unread on purpose.
    pub delay_ms: u64,
    /// Changes, ever, that had expired or were damaged before it read them.
    pub missed: u64,
    /// Whether its next change is gone, or it has missed one in the last 15 minutes.
    pub fell_off: bool,
}

/// The answer of `GET /v1/admin/webhooks`, over all nodes and at most a second or two old.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Webhooks {
    /// Webhooks that may be owed, and that the endpoint has not accepted yet.
    pub backlog: u64,
    /// Messages that have not been checked for `message.undelivered` or `message.unread` yet.
    pub unchecked: u64,
    /// The total of events that were dropped because they were too old or too many.
    pub dropped: u64,
    /// Why calls are failing, if they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

/// Push notifications, over all nodes and at most a second or two old.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Push {
    /// Notifications that may be owed, with the members of groups whose turn has not come.
    pub backlog: u64,
    /// The total of those that were dropped because they were too old.
    pub dropped: u64,
    /// The services that have a backlog or are failing.
    pub services: Vec<PushService>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct PushService {
    pub name: String,
    pub backlog: u64,
    /// Why calls are failing, if they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

/// The search index, over all nodes.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Search {
    /// The index has a shard for each lane.
    pub shards: u16,
    /// Those that hold all history and are up to date. Answers from the others are `incomplete`.
    pub ready: u16,
    /// How many messages it holds.
    pub messages: u64,
    /// The size of its files.
    pub bytes: u64,
    /// Left out unless existing history is being indexed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub building: Option<BuildProgress>,
}

/// How far a build has come, in conversations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BuildProgress {
    pub done: u64,
    pub total: u64,
}

/// The body of `POST /v1/admin/drain`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Drain {
    /// The node's name or id. The default is the node that is called.
    pub node: Option<String>,
    /// The time over which its connections are closed: 30 s unless given, and at most an hour.
    pub over_ms: Option<u64>,
}

/// The answer of `drain`, which comes as soon as draining has begun.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Draining {
    pub id: String,
    pub name: String,
    /// The roles that the node keeps, because no other node has them.
    pub keeps: Vec<String>,
}

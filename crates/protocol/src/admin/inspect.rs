//! The busiest users, a user's status, and a message's delivery. Times are Unix milliseconds.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Quotas;
use crate::{
    ConversationId, EventId, Kind, Name, Presence, Settings, UserId,
    backend::UserStatus,
    push::{PushDevice, Silence},
};

/// The body of `POST /v1/admin/top`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TopGet {
    /// The window's length: a minute by default, and at most five.
    pub window_ms: Option<u64>,
}

/// Each list has up to ten entries, the highest first.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Top {
    /// The window's start, rounded down to ten seconds.
    pub since: u64,
    pub until: u64,
    /// False if a bound was reached or a node did not answer. `notes` then says which.
    pub exact: bool,
    pub notes: Vec<String>,
    /// Ranked by messages stored.
    pub senders: Vec<TopUser>,
    /// Ranked by requests that a quota refused.
    pub throttled: Vec<TopUser>,
    /// Ranked by bytes charged to the `storage` quota.
    pub storage: Vec<TopUser>,
    /// Ranked by people reached for the first time.
    pub reach: Vec<TopUser>,
    /// Ranked by messages stored.
    pub conversations: Vec<TopConversation>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TopUser {
    pub user: UserId,
    pub count: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TopConversation {
    pub conversation: ConversationId,
    pub count: u64,
    pub kind: Kind,
    pub title: Option<String>,
    /// The users, if it is a direct conversation.
    pub users: Vec<UserId>,
}

/// The body of `POST /v1/admin/user`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UserShow {
    pub user: UserId,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct UserReport {
    #[serde(flatten)]
    pub status: UserStatus,
    /// The user's true presence, whatever their privacy settings. `null` if it is currently
    /// unknown.
    pub presence: Option<Presence>,
    pub connections: Vec<Connection>,
    /// The nodes that did not answer, whose connections are missing.
    pub silent_nodes: Vec<String>,
    /// The devices that have acknowledged something.
    pub devices: Vec<Device>,
    /// The devices that get push notifications.
    pub push_devices: Vec<PushDevice>,
    pub settings: Settings,
    /// The events that no device has acknowledged.
    pub backlog: Backlog,
    pub unread_total: u64,
    pub quotas: Quotas,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Connection {
    pub node: String,
    pub device: Option<Name>,
    pub since: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Device {
    /// `null` stands for all connections that give no device name.
    pub device: Option<Name>,
    /// The time up to which it has acknowledged.
    pub acknowledged_until: u64,
    /// `null` if the device will get `reset`.
    pub backlog: Option<Backlog>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Backlog {
    pub events: u64,
    /// Whether there are more events than were counted.
    pub more: bool,
}

/// The answer of `POST /v1/admin/push.test`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PushTest {
    /// Each has the test's outcome as its `last`.
    pub devices: Vec<PushDevice>,
}

/// The body of `POST /v1/admin/trace`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TraceGet {
    pub id: EventId,
    /// Limits the trace to this user, who may have left since.
    pub user: Option<UserId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Trace {
    pub id: EventId,
    pub stored_at: u64,
    pub conversation: ConversationId,
    pub kind: Kind,
    pub seq: u64,
    /// `null` for the system, and if the sender was erased or the message is gone.
    pub from: Option<UserId>,
    pub state: MessageState,
    /// The number of inboxes that got the message, including the sender's. `null` in a channel,
    /// whose followers share one log.
    pub stored_for: Option<u64>,
    /// The recipients who are still members. For a channel, only the first hundred.
    pub recipients: Vec<Recipient>,
    /// Whether it was stored for more users than are listed.
    pub more: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MessageState {
    Stored,
    Edited,
    Deleted,
    /// It has expired, or its conversation was deleted.
    Gone,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Recipient {
    pub user: UserId,
    /// Receipts belong to the user, not to a device.
    pub marked_delivered: bool,
    pub marked_read: bool,
    pub devices: Vec<Acknowledgement>,
    /// The devices that get push notifications, each with its last outcome.
    pub push_devices: Vec<PushDevice>,
    /// Why the message would not notify the user now. `null` if it would.
    pub silence: Option<Silence>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Acknowledgement {
    pub device: Option<Name>,
    /// `null` if it has acknowledged nothing since a restore.
    pub acknowledged: Option<bool>,
}

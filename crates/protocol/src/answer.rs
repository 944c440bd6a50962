//! The fields of an `ok`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Channel, Conversation, ConversationId, EventId, HistoryChange, Invitation, Member, Presence,
    Quota, Settings, UserId, encoding::is_default, event::Message,
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Done {}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Welcome {
    pub user: UserId,
    pub resumed: Resumed,
    pub expires_at: u64,
    /// The time left until `expires_at`, for a device whose clock is wrong.
    #[serde(default)]
    pub expires_in_ms: u64,
    pub heartbeat_ms: u64,
    pub limits: Limits,
    /// How long the server keeps a message, from its `at`. Absent if history does not expire.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history_retention_ms: Option<u64>,
    /// The request types that this server denies to clients. It may also list `direct.start` and
    /// `channel.browse`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub denied: Vec<String>,
}

/// Where a connection's events start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Resumed {
    Cursor,
    Device,
    New,
    Now,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Limits {
    pub body_bytes: usize,
    pub frame_bytes: usize,
    pub page_items: usize,
    /// The users whose presence one connection may watch.
    pub watches: usize,
    /// The conversations that one connection may watch. Zero from a server that cannot watch any.
    #[serde(default)]
    pub conversation_watches: usize,
    /// The quotas by action. The keys are plain text, so that an old client can ignore a new
    /// action.
    pub quotas: BTreeMap<String, Quota>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Refreshed {
    pub expires_at: u64,
    #[serde(default)]
    pub expires_in_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sent {
    pub id: EventId,
    pub conversation: ConversationId,
    pub seq: u64,
    pub at: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Messages {
    /// Oldest first.
    pub messages: Vec<Message>,
    /// Whether there are more messages in the requested direction.
    pub more: bool,
    /// With `around_seq`: whether there are earlier messages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub more_before: Option<bool>,
    /// With `around_seq`: whether there are later messages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub more_after: Option<bool>,
    /// With `changes`: who joined, left or renamed among these messages, oldest first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<HistoryChange>>,
    /// Whether some of the oldest changes did not fit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub more_changes: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FoundMessages {
    /// Those that the user may read, oldest first.
    pub messages: Vec<Message>,
    /// Whether the later ones did not fit. Ask for them again.
    pub more: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Invitations {
    pub invitations: Vec<Invitation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Presences {
    pub users: Vec<Presence>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Contacts {
    pub contacts: Vec<Presence>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CurrentSettings {
    pub settings: Settings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Revised {
    pub rev: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Marked {
    pub delivered_seq: u64,
    pub read_seq: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Created {
    pub conversation: ConversationId,
    /// With an `external_id`: whether this call made the group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Conversations {
    /// Latest first.
    pub conversations: Vec<Conversation>,
    /// The unread messages in all conversations that are not muted, not only those of this page.
    pub unread_total: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

/// A watch of a conversation has begun.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Watching {}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Members {
    pub members: Vec<Member>,
    /// The members on all pages.
    #[serde(default)]
    pub total: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Channels {
    /// Newest first.
    pub channels: Vec<Channel>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Feed {
    /// Newest first.
    pub messages: Vec<Message>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Blocks {
    pub users: Vec<UserId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

//! Reports, and the timeouts and bans of one conversation.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ConversationId, EventId, UserId, event::Message};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum RestrictionKind {
    /// The user stays, and may read but not write.
    Timeout,
    /// The user is out, and cannot come back.
    Ban,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Restriction {
    pub user: UserId,
    pub restriction: RestrictionKind,
    /// Left out if it lasts until `member.unban`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<u64>,
    pub at: u64,
}

/// A user's complaint about a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub report: EventId,
    pub conversation: ConversationId,
    pub seq: u64,
    /// Who reported it. Left out for the system, for an erased user, and if the reader wrote the message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<UserId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The message as it was when it was reported. It is a tombstone once its sender is erased.
    pub message: Message,
    pub at: u64,
    /// When the report is deleted, with its copy of the message.
    pub expires_at: u64,
    /// Left out while the report is open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolved: Option<Resolution>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Resolution {
    /// Left out for the system, and for an erased user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<UserId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub at: u64,
}

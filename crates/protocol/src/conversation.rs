//! Conversations and their members, as lists show them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ConversationId, JoinRule, Json, Kind, Name, Notify, PostRule, RestrictionKind, Role, UserId,
    encoding::is_default, event::Message,
};

/// A conversation as one user sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Conversation {
    pub conversation: ConversationId,
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The other user of a direct conversation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peer: Option<UserId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Json>,
    /// The backend's own name for this group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub external_id: Option<Name>,
    /// Only the backend changes the members, title and data.
    #[serde(default, skip_serializing_if = "is_default")]
    pub managed: bool,
    /// Left out for `invite`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub join: JoinRule,
    /// Left out for `members`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub post: PostRule,
    /// Whether this group is in the directory.
    #[serde(default, skip_serializing_if = "is_default")]
    pub listed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub category: Option<Name>,
    /// The least time between two messages of a member who is no admin.
    #[serde(default, skip_serializing_if = "is_default")]
    pub slow_mode_ms: u64,
    /// The user is timed out or banned here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restriction: Option<RestrictionKind>,
    /// When that ends. Left out if it has no end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restricted_until: Option<u64>,
    /// For a user who is not in it: how many members or followers it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub members: Option<u64>,
    /// For a user who is not in it: whether they may read its messages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub readable: Option<bool>,
    /// The user has asked to join it, and waits for an answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub requested: bool,
    /// Only the system writes in it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub frozen: bool,
    /// Left out for the system, and for a user who is not in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// The last message, if the user may read it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last: Option<Message>,
    pub read_seq: u64,
    /// Replies are not counted here, but in their threads.
    pub unread: u64,
    /// The unread messages and replies that mention the user.
    #[serde(default)]
    pub unread_mentions: u64,
    pub muted: bool,
    /// A new message ends it, unless the conversation is muted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub archived: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pinned: bool,
    /// The user has cleared it and no message has come since, so lists leave it out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cleared: bool,
    /// Left out until the user sets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notify: Option<Notify>,
    /// Only this user sees it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub private_data: Option<Json>,
    /// The time of the last message or of joining, whichever is later. Lists are sorted by it.
    pub active_at: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Member {
    pub user: UserId,
    pub role: Role,
    pub joined_at: u64,
    pub delivered_seq: u64,
    /// Left out for others if the member has turned read receipts off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub read_seq: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Channel {
    pub conversation: ConversationId,
    pub title: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Json>,
    pub followers: u64,
    pub following: bool,
}

/// A place in a large group that the user can take with `conversation.join`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Invitation {
    pub conversation: ConversationId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub role: Role,
    /// Left out for the system.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<UserId>,
    pub at: u64,
}

//! Groups that users find and enter by themselves: their rules, invite links and join requests.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ConversationId, UserId};

/// How a user gets into a group, besides being added or following an invite link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JoinRule {
    #[default]
    Invite,
    Request,
    Open,
}

/// Who may write in a group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PostRule {
    #[default]
    Members,
    Admins,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JoinRequest {
    pub user: UserId,
    pub at: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JoinRequestState {
    Pending,
    Accepted,
    Declined,
    Withdrawn,
}

/// An invite link.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Invite {
    pub code: String,
    /// Present if the server has `--invite-url`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    pub conversation: ConversationId,
    /// Left out for the system.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<UserId>,
    pub at: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_uses: Option<u64>,
    pub uses: u64,
}

/// Leaves out the code, which must not reach a log.
impl std::fmt::Debug for Invite {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Invite(to {})", self.conversation)
    }
}

/// Who is online in a conversation, without those who hide from the reader.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Occupancy {
    pub conversation: ConversationId,
    /// How many members are `online` or `away`.
    pub online: u64,
    /// The first 100 of them by id. Left out for a reader who may not list the members.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub users: Option<Vec<UserId>>,
}

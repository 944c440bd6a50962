//! The entries of the directory, and suggestions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ConversationId, JoinRule, Json, Kind, Name, PublicProfile, UserId};

/// A listed group or a channel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Listed {
    pub conversation: ConversationId,
    pub kind: Kind,
    pub title: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Json>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub category: Option<Name>,
    /// Left out for a channel, which anybody may follow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub join: Option<JoinRule>,
    /// How many members or followers it has.
    pub members: u64,
    /// How many of them have written or reacted in the past week.
    pub active: u64,
    /// Whether the user is one of them.
    pub joined: bool,
    /// The user has asked to join it, and waits for an answer.
    #[serde(default, skip_serializing_if = "crate::encoding::is_default")]
    pub requested: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DirectoryOrder {
    #[default]
    New,
    Trending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SuggestionKind {
    Users,
    Conversations,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SuggestionReason {
    /// The person is in some of the user's groups.
    SharedConversations,
    /// People in the user's groups have joined it.
    SimilarMembers,
    Popular,
}

/// It has `user` and `profile`, or `conversation` and `listing`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Suggestion {
    pub reason: SuggestionReason,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<UserId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<PublicProfile>,
    /// How many groups the two share, at least.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<ConversationId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listing: Option<Listed>,
}

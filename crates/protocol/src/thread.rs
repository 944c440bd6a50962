//! Threads: the replies to one message.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ConversationId, UserId, event::Message};

/// What a thread's root says about its replies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Thread {
    /// The replies that are not deleted.
    pub count: u64,
    /// The last reply, even if it is deleted.
    pub last_seq: u64,
    /// The first ten users who replied.
    pub users: Vec<UserId>,
}

/// A thread that the user follows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FollowedThread {
    pub conversation: ConversationId,
    pub thread_seq: u64,
    /// Absent if the user may read only later replies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub root: Option<Message>,
    /// The user's read mark in this thread.
    pub read_seq: u64,
    pub unread: u64,
    /// Those of the unread replies that mention the user.
    pub unread_mentions: u64,
    /// The time of the last reply, or else of the root. The list is sorted by it.
    pub active_at: u64,
}

//! Who joined, left or renamed a conversation, as its history shows it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{EventId, Role, UserId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HistoryChangeKind {
    Added,
    Removed,
    Role,
    Renamed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HistoryChange {
    /// The id of the event that told of it.
    pub id: EventId,
    pub change: HistoryChangeKind,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub users: Vec<UserId>,
    /// The users' role from here on, unless they were removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// The new title. Left out if it was removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Left out for the system, and once that user has been erased.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<UserId>,
    /// The last message before the change.
    pub last_seq: u64,
    pub at: u64,
}

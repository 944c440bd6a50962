//! A user's presence and settings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::UserId;

/// A user's state is the highest among their devices, from `offline` through `away` to `online`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum PresenceState {
    #[default]
    Offline,
    Away,
    Online,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Presence {
    pub user: UserId,
    pub state: PresenceState,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_seen: Option<u64>,
}

/// Who sees a user's presence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Visibility {
    #[default]
    Everyone,
    Contacts,
    Nobody,
}

/// Who may start a direct conversation with a user, or add them to a group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReachableBy {
    #[default]
    Everyone,
    Contacts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    pub presence: Visibility,
    pub read_receipts: bool,
    #[serde(default)]
    pub reachable_by: ReachableBy,
    /// Whether push notifications show the sender, the title and the text.
    #[serde(default = "is_on_by_default")]
    pub push_preview: bool,
    /// No message from before this time causes a notification. It may be in the past.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quiet_until: Option<u64>,
}

fn is_on_by_default() -> bool {
    true
}

//! Who may find, enter and write in a group, and who waits to be let in.

use serde::{Deserialize, Serialize};
use tidings_protocol::{EventId, JoinRule, Name, PostRule, UserId};

use crate::IdParts;

/// A channel has only a category.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Room {
    pub join: JoinRule,
    pub post: PostRule,
    pub is_listed: bool,
    pub category: Option<Name>,
    pub slow_mode_ms: u64,
}

/// What a user who is not a member may know of a group or a channel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exposure {
    /// Not even that it exists.
    #[default]
    Hidden,
    /// Its title, data and size.
    Details,
    /// Its history and live events too.
    Messages,
}

/// How long a request to join waits for an answer.
const JOIN_REQUEST_MS: u64 = 30 * 86_400_000;

/// A group's requests to join, oldest first. They share one row that is overwritten, so that reading
/// them meets no tombstones.
pub type JoinRequests = Vec<JoinRequest>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JoinRequest {
    pub id: EventId,
    pub user: UserId,
}

/// When the request to join that has this id stops waiting.
pub fn request_expiry(id: EventId) -> u64 {
    id.unix_ms() + JOIN_REQUEST_MS
}

impl JoinRequest {
    pub fn expires_at(&self) -> u64 {
        request_expiry(self.id)
    }

    /// The group's row drops an expired request only at its next change, or when it expires itself.
    pub fn dropped_by(&self) -> u64 {
        self.expires_at() + JOIN_REQUEST_MS
    }

    pub fn is_waiting(&self, now_ms: u64) -> bool {
        now_ms < self.expires_at()
    }
}

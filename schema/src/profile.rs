//! What is stored of a user's profile.

use serde::{Deserialize, Serialize};
use tidings_protocol::{AttachmentId, Json, PublicProfile, UserId};

use crate::file::FileId;

/// An empty profile has no row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub name: Option<String>,
    pub avatar: Option<String>,
    pub status: Option<String>,
    pub data: Option<Json>,
    /// Set if `avatar` is the path of an uploaded picture.
    pub avatar_attachment: Option<(AttachmentId, FileId)>,
}

impl Profile {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn to_wire(self, user: UserId) -> PublicProfile {
        let Self { name, avatar, status, data, .. } = self;
        PublicProfile { user, name, avatar, status, data }
    }
}

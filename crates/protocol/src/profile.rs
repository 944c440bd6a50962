//! What users show of themselves.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Json, UserId};

/// A field that is not set is left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PublicProfile {
    pub user: UserId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// An HTTP address, or the app's own name for a picture.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub avatar: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Json>,
}

impl PublicProfile {
    pub fn is_empty(&self) -> bool {
        [&self.name, &self.avatar, &self.status].iter().all(|text| text.is_none())
            && self.data.is_none()
    }
}

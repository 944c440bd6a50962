//! Who may see a user's presence.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tidings_protocol::UserId;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Privacy {
    AllBut(BTreeSet<UserId>),
    Only(BTreeSet<UserId>),
}

impl Privacy {
    /// Users always see themselves.
    pub fn shows(&self, owner: &UserId, viewer: &UserId) -> bool {
        owner == viewer
            || match self {
                Self::AllBut(hidden_from) => !hidden_from.contains(viewer),
                Self::Only(shown_to) => shown_to.contains(viewer),
            }
    }

    pub fn bytes(&self) -> usize {
        let (Self::AllBut(users) | Self::Only(users)) = self;
        users.iter().map(|user| user.len() + 2).sum()
    }
}

//! What gateways send one another for users who are online. It is never stored.

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, Json, UserId};

use crate::Topic;

#[derive(Debug, Serialize, Deserialize)]
pub struct Typing {
    pub conversation: ConversationId,
    pub user: UserId,
    /// `None` for all other members of a large group.
    pub recipients: Option<Vec<UserId>>,
}

impl Topic for Typing {
    const NAME: &'static str = "typing";
    const BACKLOG: usize = 1024;
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Signal {
    pub conversation: ConversationId,
    /// `None` for the system.
    pub from: Option<UserId>,
    pub data: Json,
    /// `None` for all others who read the conversation's log.
    pub recipients: Option<Vec<UserId>>,
}

impl Topic for Signal {
    const NAME: &'static str = "signal";
    const BACKLOG: usize = 4096;
}

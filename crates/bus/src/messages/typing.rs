use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, UserId};

use crate::Topic;

/// From gateway to gateways. It is never stored.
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

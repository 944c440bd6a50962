use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, UserId};

use crate::Request;

/// Asks a gateway which members of a large group or a channel have connected to it since `after`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetArrivals {
    pub conversation: ConversationId,
    /// The `until` of this gateway's last reply, or zero for all who are connected.
    pub after: u64,
}

impl Request for GetArrivals {
    const SERVICE: &'static str = "arrivals";
    type Reply = Arrivals;
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Arrivals {
    pub users: Vec<UserId>,
    pub until: u64,
    /// Whether later ones did not fit.
    pub more: bool,
}

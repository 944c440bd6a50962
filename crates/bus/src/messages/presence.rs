//! A gateway has one report in flight to each shard, and gets all presence updates in the replies, so
//! none can arrive out of order. After any failure it starts a new session and resends its full state.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tidings_protocol::{PresenceState, UserId};
use tidings_schema::Privacy;

use crate::{Request, Topic};

/// A gateway reports at least this often.
pub const HEARTBEAT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub gateway: u64,
    /// Rises with each fresh start.
    pub session: u64,
    /// Counts from zero within a session.
    pub number: u64,
    pub changes: Vec<PresenceUpdate>,
    /// True once the gateway has sent its full state.
    pub complete: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PresenceUpdate {
    /// `Offline` means that it has closed.
    Connection {
        user: UserId,
        id: u64,
        state: PresenceState,
        since: u64,
    },
    /// A connection closed then, and the owner may never have heard of it.
    Left {
        user: UserId,
        at: u64,
    },
    Watch {
        user: UserId,
        on: bool,
    },
}

impl Request for Report {
    const SERVICE: &'static str = "presence";
    /// `None` if the owner has not seen the session's earlier reports.
    type Reply = Option<ReportReply>;
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReportReply {
    /// The node that answers. While a shard moves two may, and only the first answer is used.
    pub owner: u64,
    pub presences: Vec<UserPresence>,
    /// Connections to close, because their user has too many.
    pub evictions: Vec<(UserId, u64)>,
    pub more: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UserPresence {
    pub user: UserId,
    pub state: PresenceState,
    pub last_seen: Option<u64>,
    /// The owner is new, and the user's gateway may not have reported yet: keep what is known.
    pub provisional: bool,
    /// Sent for a new watch, and when it changes.
    pub privacy: Option<Arc<Privacy>>,
}

/// Asks a gateway, or all of them, to report now. If it is lost, the heartbeat does the same.
#[derive(Debug, Serialize, Deserialize)]
pub struct ReportNow {
    pub shard: u16,
    pub gateway: Option<u64>,
}

impl Topic for ReportNow {
    const NAME: &'static str = "report-now";
    const BACKLOG: usize = 4096;
}

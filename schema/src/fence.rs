//! What fences off a node whose cluster was reset or restored while it was paused, and a database
//! server that was replaced.

use serde::{Deserialize, Serialize};

/// It belongs to the keyspace, not to the data, so no backup holds it. The first release stored
/// none, and the default describes its keyspaces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fence {
    /// Part of the names of the journals, calls and broadcasts. Random, and new at each reset.
    pub generation: u32,
    /// When the last restore began. A row with an older stamp was written for the data that the
    /// restore replaced, and arrived late.
    pub oldest_stamp: u64,
}

/// A branch of a PostgreSQL database's history. Each promotion of a replica begins the next one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DatabaseTimeline {
    /// The same for a primary and all its replicas.
    pub system: i64,
    pub number: u32,
}

impl DatabaseTimeline {
    pub fn supersedes(self, other: Self) -> bool {
        self.system == other.system && self.number > other.number
    }
}

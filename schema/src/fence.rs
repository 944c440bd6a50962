//! What shuts a node out of a cluster that was reset, restored or upgraded while the node was paused.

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
    /// The version of the messages between the nodes that started last.
    pub message_version: u8,
}

//! The record that fences off a node whose cluster was reset or restored while it was paused.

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

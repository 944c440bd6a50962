//! What lanes broadcast, and what is broadcast to them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidings_protocol::UserId;
use tidings_schema::{CommitEvents, lists::Upkeep};

use crate::Topic;

/// A commit has reached the tables. An idle lane also sends this as a heartbeat, with `previous`
/// equal to `sequence` and no deliveries, so that a follower notices when it missed the last commit.
#[derive(Debug, Serialize, Deserialize)]
pub struct Committed {
    pub lane: u16,
    pub previous: u64,
    pub sequence: u64,
    pub events: Arc<CommitEvents>,
}

impl Topic for Committed {
    const NAME: &'static str = "committed";
    const BACKLOG: usize = 256;
}

/// A backup will need the journals from here on. Repeated for as long as it does.
#[derive(Debug, Serialize, Deserialize)]
pub struct HoldJournals;

impl Topic for HoldJournals {
    const NAME: &'static str = "keep";
    const BACKLOG: usize = 16;
}

/// A backup will need the bytes of the files that exist now. Repeated for as long as it does.
#[derive(Debug, Serialize, Deserialize)]
pub struct HoldFiles;

impl Topic for HoldFiles {
    const NAME: &'static str = "keep-files";
    const BACKLOG: usize = 16;
}

/// A lane has an owner but cannot work. Repeated until it can.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stalled {
    pub lane: u16,
    pub reason: String,
}

impl Topic for Stalled {
    const NAME: &'static str = "stalled";
    const BACKLOG: usize = 64;
}

/// For the janitor of the user's lane.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListUpkeep {
    pub user: UserId,
    pub upkeep: Upkeep,
}

impl Topic for ListUpkeep {
    const NAME: &'static str = "upkeep";
    const BACKLOG: usize = 256;
}

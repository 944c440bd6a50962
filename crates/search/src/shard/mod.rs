//! One lane's share of the index.
//!
//! New messages are first kept in memory, where a search scans them, and are written to the files
//! every few seconds. So they are found at once, while the disk is synced seldom.

mod batch;
mod build;
mod context;
mod indexer;
mod lifecycle;
mod source;
mod state;
mod upkeep;
mod view;

pub use context::Context;
pub use lifecycle::{Assignment, run};
pub use source::interest;
pub use view::{Searchers, Shard, ShardStatus};

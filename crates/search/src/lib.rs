//! `message.search`.
//!
//! Each lane has a shard of the index, which follows the lane's change log. A shard only finds
//! candidates. The gateway reads each from the store, checks that the user may read it, and matches
//! it again.

mod answer;
mod background;
mod cache;
mod document;
mod folder;
mod holdings;
mod index;
mod lookup;
mod metrics;
mod placement;
mod scope;
mod service;
mod shard;
mod status;
mod text;

use std::{path::PathBuf, time::Duration};

pub use answer::Search;
pub use folder::remove as remove_index;
pub use service::SearchService;
pub use shard::interest;
pub use status::health;
pub use text::content::{FieldPath, Fields};

#[derive(Clone)]
pub struct Settings {
    pub fields: Fields,
    /// Where this node keeps its shards.
    pub folder: PathBuf,
    /// The words of a removed message leave the files within this time.
    pub erasure_deadline: Duration,
}

//! A shard's files, which tantivy keeps. Everything here blocks.

mod cursor;
mod files;
mod integrity;
mod layout;
mod open_ends;
mod removals;
mod scan;
#[cfg(test)]
mod tests;
mod yielding;

pub use files::{Index, SegmentId};
pub use layout::VERSION;
pub use removals::Removals;

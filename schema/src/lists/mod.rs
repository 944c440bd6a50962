//! A user's lists at any size.
//!
//! The inbox records every change to a user's lists. So a list is a materialised view: a snapshot
//! at a cursor, corrected by the inbox since. Sending writes nothing for it. Most users have no
//! snapshot, and their rows are scanned. A snapshot may be newer than its cursor, never older.

mod index;
mod row;
mod sets;

pub use index::{Change, Index, Outdated, Page, PageRef, Position};
pub use row::{Class, Entry, Filter, Item, ListRow, Listing, Selection, SortKey, Totals};
use serde::{Deserialize, Serialize};
pub use sets::Sets;

/// A user with more conversations than this is worth an index.
pub const LONG_LIST: usize = 256;

/// What the janitor of a user's lane is asked to do. Losing a request only makes reads slower.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Upkeep {
    /// Bring up to date whatever snapshots the user has. Every other request implies this.
    Fold,
    IndexIfLong,
    /// Index the conversations however few they are, since a scan would meet many tombstones.
    Index,
    /// Replace an index that has a damaged row.
    Rebuild,
    SnapshotSets,
}

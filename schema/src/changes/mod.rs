//! The change log: what each commit of a lane changed, in order.
//!
//! A commit that changes something adds one row, a [`ChangeSet`]. Rows are numbered from one. Each
//! consumer also has its own numbering of the changes that it subscribes to, so its lag is a
//! subtraction, and a gap in its numbers shows exactly how many changes it has missed.
//!
//! A [`Change`] points at rows. It holds no text and no user's name, so an erasure has nothing to
//! remove from the log. What a consumer needs beyond that is a [`Detail`].

mod change;
mod consumer;
mod set;

pub use change::{Change, ChangeKind, ChangeKinds, Detail};
pub use consumer::{Interest, LogEnd, Position, Progress, Subscription};
pub use set::{ChangeSet, Details, Entry, MessageLocation};

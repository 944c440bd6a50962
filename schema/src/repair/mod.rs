//! Makes the rows that were saved from damaged data agree with one another.

mod conversation;
mod history;
mod members;

pub use history::{HistoryRepair, LostMessages};
pub use members::{MemberRepair, Rebuilt, Repaired};

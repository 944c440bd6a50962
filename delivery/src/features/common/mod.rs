//! Steps that several features share.

pub mod admission;
pub mod direct;
pub mod history;
pub mod reachable;
pub mod revision;
pub mod roster;
pub mod unread;
pub mod validate;

//! Steps that several features share.

pub mod admission;
pub mod direct;
pub mod entry;
pub mod history;
pub mod invite_links;
pub mod join_queue;
pub mod listing;
pub mod reachable;
pub mod receipt;
pub mod restricted;
pub mod revision;
pub mod roster;
pub mod slow_mode;
pub mod unread;
pub mod validate;

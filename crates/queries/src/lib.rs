//! Every read that a client or the app's backend can ask for, one module per feature.
//!
//! Nothing here writes, charges a quota or knows how a request arrived.

pub mod budget;
mod channel_cache;
pub mod conversation_access;
mod conversations;
mod directory;
mod dispatch;
mod error;
pub mod export;
mod feed;
mod history;
mod history_changes;
mod invitations;
mod members;
pub mod messages;
mod paging;
pub mod people;
mod position;

pub use channel_cache::{CachedChannel, ChannelCache};
pub use dispatch::Queries;
pub use error::unavailable;
pub use people::PresenceLookup;
pub use position::NodePosition;

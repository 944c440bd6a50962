//! Every read that a client or the app's backend can ask for, one module per feature.
//!
//! Nothing here writes, charges a quota or knows how a request arrived.

mod acquaintance;
pub mod all_conversations;
pub mod budget;
mod channel_cache;
mod channels;
pub mod conversation_access;
mod conversations;

mod dispatch;
mod error;
pub mod export;
mod feed;
mod history;
mod history_changes;
mod history_filter;
mod invitations;
pub mod invites;
mod join_requests;
mod members;
mod mentions;
pub mod messages;
mod own_view;
pub mod paging;
pub mod people;
mod pins;
mod position;
mod profiles;
mod reports;
mod restrictions;
mod threads;

pub use channel_cache::{CachedChannel, ChannelCache};
pub use dispatch::Queries;
pub use error::unavailable;
pub use own_view::OwnView;
pub use people::PresenceLookup;
pub use position::NodePosition;
pub use profiles::ProfileReader;

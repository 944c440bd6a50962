//! The gateway's side of presence. It reports its connections to the owner of each presence shard,
//! and passes changes on to the connections that watch them.

mod link;
mod session;
mod shards;
mod table;

pub use session::PresenceSession;
pub use shards::Presences;

pub use shards::not_known;

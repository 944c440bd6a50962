//! Where each record is stored. The tables themselves are defined in [`catalog`](crate::catalog).

mod conversations;
mod erasure;
mod files;
mod lanes;
mod lists;
mod messages;
mod moderation;
mod places;
mod push;
mod quotas;
mod users;

pub use conversations::*;
pub use erasure::*;
pub use files::*;
pub use lanes::*;
pub use lists::*;
pub use messages::*;
pub use moderation::*;
pub use places::*;
pub use push::*;
pub use quotas::*;
use tidings_protocol::EventId;
pub use users::*;

pub use crate::catalog::{Buckets, Column, Shape, Stage, Table};

/// A bucket spans about six days, so reading a month's inbox takes six queries.
pub fn time_bucket(id: EventId) -> u32 {
    (id.0 >> (22 + 29)) as u32
}

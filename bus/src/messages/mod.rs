//! What the services say to one another. Sent by position, so any change here is a new bus version.

pub mod lane;
pub mod limiter;
pub mod node;
pub mod presence;
pub mod typing;

//! What the client listener and the admin listener share.

mod json;
mod listen;
mod probes;

pub use json::{HttpError, JsonBody, TextBody, wrong_method};
pub use listen::{Listener, SocketInfo};
pub use probes::probes;

//! The public contract: what travels on the WebSocket and the admin API. See `docs/protocol.md`.

pub mod admin;
pub mod answer;
pub mod close;
mod error;
pub mod event;
pub mod frame;
mod json;
pub mod limits;
mod names;
mod quota;
pub mod request;
mod user;

pub use error::{Error, ErrorCode};
pub use json::Json;
pub use names::{ConversationId, EventId, Kind, Name, UserId};
pub use quota::{Action, Quota, Rate};
pub use user::{Presence, PresenceState, Settings, Visibility};

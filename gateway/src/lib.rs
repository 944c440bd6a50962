//! WebSocket connections: the handshake, catch-up from the store, live fan-out and presence.
//!
//! Requests are passed to `tidings-api`. The only rows that a gateway writes are saved cursors.

mod acks;
pub mod catch_up;
mod close;
mod connection;
mod connections;
mod enforcer;
mod http;
mod hub;
mod login;
mod metrics;
mod occupancy;
mod presence;
mod profiles;
mod resume;
mod service;
mod socket;

pub use acks::{Acks, DeviceCursor};
pub use connection::Settings;
pub use connections::Connections;
pub use http::ClientListener;
pub use occupancy::Occupancies;
pub use presence::Presences;
pub use service::{Gateway, Parts};

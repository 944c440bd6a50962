//! The operator's commands, the health checks, and the admin listener that serves them.
//!
//! Any node takes a command, and asks the other nodes for what only they know.

mod backup;
mod departures;
mod drain;
mod health;
mod listener;
mod nodes;
mod quota;
mod routes;
mod service;
mod top;
mod trace;
mod traffic;
mod user;

pub use health::NodeHealth;
pub use listener::AdminListener;
pub use service::{Admin, Parts};
pub use traffic::Traffic;

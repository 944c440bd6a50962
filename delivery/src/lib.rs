//! The lanes: the only writers of conversations, inboxes and settings. Delivery never sees a WebSocket.
//!
//! A command goes from `client` to its `lane`, which queues it. The `writer` then has a `batch`
//! loaded, lets the rules in [`features`] decide it on a `draft`, and makes the result durable.

mod actor;
mod backup_hold;
mod batch;
mod cache;
mod capacity;
mod changes;
mod client;
pub mod command;
mod conversation;
mod cost;
mod draft;
pub mod features;
mod janitor;
mod lane;
mod large_group;
mod list_triggers;
mod load;
mod loader;
mod metrics;
mod offline;
mod outcome;
mod question;
mod queue;
mod records;
mod registry;
mod rule;
mod service;
mod submission;
mod writer;

pub use backup_hold::BackupHold;
pub use janitor::history_retention_ms;
pub use list_triggers::ListTriggers;
pub use metrics::Metrics;
pub use offline::{OfflineError, erase_offline};
pub use service::DeliveryService;

#[cfg(test)]
mod tests;

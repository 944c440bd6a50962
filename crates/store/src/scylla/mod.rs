//! The backend for a cluster: ScyllaDB, or Apache Cassandra.

mod backend;
mod cell;
mod client;
mod connection;
mod damage;
mod durability;
mod error;
mod export;
mod options;
mod product;
mod read;
mod replication;
mod ring;
mod setup;
mod span;
mod statements;
mod table_scan;
mod tombstones;
mod topology;
mod validate;
mod write;

pub use self::{options::ScyllaOptions, setup::ScyllaSetup};

//! The backend for a cluster on PostgreSQL.
//!
//! Every call is one unnamed statement, and so one transaction that needs no state of its session.
//! That is what PgBouncer's transaction mode asks for.

mod backend;
mod client;
mod error;
mod expiry;
mod options;
mod pool;
mod read;
mod server;
mod setup;
mod statement;
mod tables;
mod trust;
mod url;
mod verifier;
mod write;

pub use self::{options::PostgresOptions, setup::PostgresSetup};

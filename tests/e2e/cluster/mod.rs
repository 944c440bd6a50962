//! What only a cluster can show. These tests need the servers that `tests/run` starts:
//! `cargo test --test blackbox cluster:: -- --ignored`.

mod backend;
mod backups;
mod clocks;
mod draining;
mod durability;
mod failover;
mod frozen;
mod gateways;
pub mod harness;
mod lost_journals;
mod migrating;
mod nats_settings;
mod outages;
mod postgres;
mod presence;
mod quotas;
mod search;
mod starting;
mod waking;

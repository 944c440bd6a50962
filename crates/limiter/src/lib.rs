//! Rate limits. A user's token buckets live on the node that owns the user's shard, so all gateways
//! share them.

mod balance;
mod bucket;
mod budget;
mod client;
mod owner;
mod quotas;

pub use client::LimiterClient;
pub use quotas::Quotas;

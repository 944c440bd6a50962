//! The workloads of message search.

pub mod corpus;
pub mod index;
mod kept;
pub mod latency;
pub mod load;
mod passes;
mod probe;
mod query;
mod seed;
mod senders;
mod vocabulary;

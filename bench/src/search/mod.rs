//! The workloads of message search.

mod corpus;
mod index;
mod kept;
pub mod latency;
pub mod load;
mod passes;
mod probe;
mod query;
mod seed;
mod senders;
mod vocabulary;

//! What the bus needs in order to reach other processes.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use tidings_protocol::admin::Problem;
use tokio_util::sync::DropGuard;

use crate::Journal;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub service: &'static str,
    /// The shard's number, or the node's id for a service that runs on every node.
    pub shard: u64,
}

/// The request may or may not have been acted on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unanswered {
    #[error("no node serves it now")]
    NoOwner,
    #[error("its owner is overloaded")]
    Busy,
    #[error("its owner did not answer in time")]
    TimedOut,
}

/// Takes the reply. Dropping it answers [`Unanswered::NoOwner`].
pub type Replier = Box<dyn FnOnce(Bytes) + Send>;

#[async_trait]
pub trait Network: Send + Sync {
    /// Calls from one process to one address arrive in order, or not at all.
    async fn call(
        &self,
        address: Address,
        request: Bytes,
        timeout: Duration,
    ) -> Result<Bytes, Unanswered>;

    /// Hands calls to `handler` until the guard is dropped.
    fn serve(
        &self,
        address: Address,
        handler: Box<dyn Fn(Bytes, Replier) + Send + Sync>,
    ) -> DropGuard;

    /// Tells the other processes, without waiting. A message may be lost.
    fn publish(&self, topic: &'static str, message: Bytes);

    /// Hands what other processes publish to `handler`, for the life of the process.
    fn subscribe(&self, topic: &'static str, handler: Box<dyn Fn(Bytes) + Send + Sync>);

    fn journal(&self, lane: u16) -> Arc<dyn Journal>;

    /// A line about a working network, or what is wrong with it. Answers within a few seconds.
    async fn probe(&self) -> Result<String, String>;

    /// Warnings for `health` that do not stop the network from working. It does no I/O.
    fn problems(&self) -> Vec<Problem> {
        Vec::new()
    }

    /// Takes this node off the roster for good. Returns within a few seconds.
    async fn leave(&self);
}

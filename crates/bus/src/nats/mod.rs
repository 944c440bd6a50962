//! The bus between processes: core NATS for calls and broadcasts, JetStream for what must last.

mod batch;
mod calls;
mod connect;
mod connection;
mod creds;
mod durability;
mod emptying;
mod entries;
mod fragments;
mod jetstream;
mod journal;
mod liveness;
mod lock;
mod membership;
mod network;
mod options;
mod pending;
mod queue;
mod renewal;
mod streams;
mod trimming;

use std::sync::Arc;

pub use creds::NatsCreds;
use futures_util::{StreamExt, TryStreamExt, stream};
pub use options::NatsOptions;
use tidings_idgen::Clock;
use tidings_schema::Lanes;
use tokio::sync::watch;

use crate::{Bus, Journal, Node};
use connection::Connection;
use durability::Durability;
use membership::Membership;
use network::NatsNetwork;

/// How many streams are created or deleted at a time.
const STREAMS_AT_ONCE: usize = 16;

/// Each names the server, the cause and the remedy, and holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NatsError {
    /// The options are wrong in themselves.
    #[error("{0}")]
    Options(String),
    /// Trying again later may work.
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Unauthorized(String),
    /// The server, or what it holds, does not allow this.
    #[error("{0}")]
    Refused(String),
}

/// A connection to NATS that is not yet part of the cluster.
pub struct Nats {
    connection: Arc<Connection>,
    durability: Arc<Durability>,
}

impl Nats {
    pub async fn connect(options: NatsOptions) -> Result<Self, NatsError> {
        let connection = connect::connect(options.clone()).await?;
        Ok(Self { durability: Durability::check(connection.clone(), &options).await?, connection })
    }

    /// Runs `work` while no other process of the namespace runs its own, waiting for as long as one
    /// does. If the lock cannot be renewed, `work` is dropped before anyone else can take it.
    pub async fn exclusively<T>(&self, work: impl Future<Output = T>) -> Result<T, NatsError> {
        lock::exclusively(&self.connection, work).await
    }

    pub async fn check_that_no_node_runs(&self) -> Result<(), NatsError> {
        let (connection, live) =
            (&self.connection, membership::live_names(&self.connection, |_| true).await?);
        if live.is_empty() {
            return Ok(());
        }
        Err(NatsError::Refused(format!(
            "nodes are still running on {connection} ({live:?}): stop them all first"
        )))
    }

    /// Deletes the journals. The next [`Self::join`] creates empty ones, which continue only from a
    /// checkpoint whose sequence is zero.
    pub async fn reset_journals(&self) -> Result<(), NatsError> {
        let connection = &*self.connection;
        self.check_that_no_node_runs().await?;
        stream::iter(streams::journals(connection).await?)
            .map(|name| streams::delete(connection, name))
            .buffer_unordered(STREAMS_AT_ONCE)
            .try_collect()
            .await
    }

    /// A lane's journal, for a command that works on a stopped cluster. It is created if it is absent.
    pub async fn journal(&self, lane: u16, generation: u32) -> Result<impl Journal, NatsError> {
        streams::ensure(&self.connection, streams::journal(&self.connection, lane, generation))
            .await?;
        Ok(journal::NatsJournal::new(self.connection.clone(), lane, generation))
    }

    /// Creates the streams that are absent, and returns once this node has its lease and knows the
    /// others. It stays a member until [`Bus::leave`], or until the last clone of the bus is dropped.
    ///
    /// It shares journals, calls, broadcasts and shards only with nodes of its own `generation`,
    /// which must be another after each reset of the journals.
    pub async fn join(
        self,
        node: Node,
        lanes: Lanes,
        generation: u32,
        clock: Clock,
    ) -> Result<Bus, NatsError> {
        let connection = self.connection;
        let mut wanted = vec![streams::roster(&connection)];
        wanted.extend(lanes.all().map(|lane| streams::journal(&connection, lane, generation)));
        stream::iter(wanted)
            .map(|config| streams::ensure(&connection, config))
            .buffer_unordered(STREAMS_AT_ONCE)
            .try_collect::<()>()
            .await?;

        let node_info = watch::Sender::new(node);
        let membership =
            Membership::join(connection.clone(), node_info.subscribe(), generation, clock).await?;
        let roster = membership.roster();
        let network =
            NatsNetwork::start(connection, membership, self.durability, generation).await?;
        Ok(Bus::new(node_info, roster, Some(Arc::new(network))))
    }
}

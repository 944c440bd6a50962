//! Implements [`Network`] on NATS.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::StreamExt;
use parking_lot::Mutex;
use tidings_protocol::admin::Problem;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    NatsError,
    calls::Calls,
    connect,
    connection::Connection,
    durability::Durability,
    fragments::Reassembly,
    journal::NatsJournal,
    membership::Membership,
    queue::{Queue, queue},
};
use crate::{Address, Journal, Network, Unanswered, network::Replier};

pub(super) struct NatsNetwork {
    connection: Arc<Connection>,
    membership: Membership,
    durability: Arc<Durability>,
    calls: Calls,
    broadcasts: Queue<(&'static str, Bytes)>,
    generation: u32,
    journals: Mutex<HashMap<u16, Arc<NatsJournal>>>,
    stop: CancellationToken,
}

impl NatsNetwork {
    pub async fn start(
        connection: Arc<Connection>,
        membership: Membership,
        durability: Arc<Durability>,
        generation: u32,
    ) -> Result<Self, NatsError> {
        let stop = CancellationToken::new();
        let calls = Calls::start(connection.clone(), generation, stop.clone()).await?;
        let ((broadcasts, mut backlog), sender) = (queue(), connection.clone());
        tokio::spawn(async move {
            while let Some(waiting) = backlog.take().await {
                for (topic, message) in waiting {
                    drop(
                        sender
                            .send_to_nodes(subject(&sender, generation, topic), None, message)
                            .await,
                    );
                }
            }
        });
        Ok(Self {
            connection,
            membership,
            durability,
            calls,
            broadcasts,
            generation,
            journals: Mutex::default(),
            stop,
        })
    }
}

impl Drop for NatsNetwork {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

fn subject(connection: &Connection, generation: u32, topic: &str) -> String {
    connection.subject(format_args!("topic.{generation:x}.{topic}"))
}

#[async_trait]
impl Network for NatsNetwork {
    async fn call(
        &self,
        address: Address,
        request: Bytes,
        timeout: Duration,
    ) -> Result<Bytes, Unanswered> {
        self.calls.call(address, request, timeout).await
    }

    fn serve(
        &self,
        address: Address,
        handler: Box<dyn Fn(Bytes, Replier) + Send + Sync>,
    ) -> DropGuard {
        let stop = self.stop.child_token();
        self.calls.serve(address, handler, stop.clone());
        stop.drop_guard()
    }

    fn publish(&self, topic: &'static str, message: Bytes) {
        let bytes = message.len();
        self.broadcasts.push((topic, message), bytes);
    }

    fn subscribe(&self, topic: &'static str, handler: Box<dyn Fn(Bytes) + Send + Sync>) {
        let (connection, subject) =
            (self.connection.clone(), subject(&self.connection, self.generation, topic));
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(async move {
            let Ok(mut messages) = connection.subscribe(subject).await else { return };
            let mut reassembly = Reassembly::default();
            while let Some(message) = messages.next().await {
                reassembly.add(message.payload).into_iter().for_each(&handler);
            }
        }));
    }

    fn journal(&self, lane: u16) -> Arc<dyn Journal> {
        let open = || Arc::new(NatsJournal::new(self.connection.clone(), lane, self.generation));
        self.journals.lock().entry(lane).or_insert_with(open).clone()
    }

    /// Sends nothing, since renewing the lease already tests JetStream twice a second.
    async fn probe(&self) -> Result<String, String> {
        let (connection, server) = (&self.connection, self.connection.client.server_info());
        if !connection.is_connected() {
            return Err(format!("cannot reach {connection}; reconnecting"));
        }
        let problem =
            connect::problem_with(&server).map(|problem| format!("{connection} {problem}"));
        match problem.or_else(|| self.membership.trouble()) {
            Some(trouble) => Err(trouble),
            None => Ok(format!(
                "{connection}, version {}, replicas {}",
                server.version, connection.replicas
            )),
        }
    }

    fn problems(&self) -> Vec<Problem> {
        self.durability.problems()
    }

    async fn leave(&self) {
        self.membership.leave().await;
    }
}

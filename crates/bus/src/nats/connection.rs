//! The node's connection to NATS. While it is down, requests fail at once instead of queueing.

use std::{fmt, sync::Arc, time::Duration};

use async_nats::{
    Client, HeaderMap, Message, StatusCode, Subscriber, connection::State, jetstream,
};
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::{sync::watch, time::timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{NatsError, fragments, pending::Pending};

pub(super) const REQUEST_TIME: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub(super) enum RequestError {
    #[error("the connection is down")]
    Disconnected,
    /// Usual during an election, so it does not show that a stream is missing.
    #[error("JetStream has no leader to answer")]
    NoLeader,
    #[error("no answer came in time")]
    TimedOut,
    #[error("{0}")]
    Api(jetstream::Error),
    #[error("{0}")]
    Unexpected(String),
}

impl RequestError {
    pub fn unexpected(cause: impl ToString) -> Self {
        Self::Unexpected(cause.to_string())
    }
}

pub(super) struct Connection {
    pub client: Client,
    /// Changes whenever the connection is lost.
    pub disconnects: watch::Receiver<()>,
    pub namespace: String,
    pub replicas: usize,
    servers: String,
    inbox: String,
    pending: Arc<Pending<(), Message>>,
    _reader: DropGuard,
}

impl fmt::Display for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NATS at {}", self.servers)
    }
}

impl Connection {
    pub async fn open(
        client: Client,
        disconnects: watch::Receiver<()>,
        servers: String,
        namespace: String,
        replicas: usize,
    ) -> Result<Arc<Self>, NatsError> {
        let (stop, pending) = (CancellationToken::new(), Arc::new(Pending::new()));
        let connection = Self {
            inbox: format!("{namespace}.inbox.{:x}", rand::random::<u64>()),
            pending: pending.clone(),
            _reader: stop.clone().drop_guard(),
            client,
            disconnects,
            servers,
            namespace,
            replicas,
        };
        let read = connection.read_answers(
            format!("{}.*", connection.inbox),
            pending,
            |pending, message| {
                let id = message.subject.rsplit('.').next().and_then(|id| id.parse().ok());
                if let Some(waiter) = id.and_then(|id| pending.take(id)) {
                    drop(waiter.send(message));
                }
            },
        );
        tokio::spawn(stop.run_until_cancelled_owned(read.await?));
        Ok(Arc::new(connection))
    }

    /// Subscribes. The returned future hands over what arrives, and abandons all that is pending
    /// whenever the connection is lost.
    pub async fn read_answers<To, Answer, Settle: FnMut(&Pending<To, Answer>, Message)>(
        &self,
        subject: String,
        pending: Arc<Pending<To, Answer>>,
        mut settle: Settle,
    ) -> Result<impl Future<Output = ()> + use<To, Answer, Settle>, NatsError> {
        let mut answers =
            self.subscribe(subject).await.map_err(|fault| self.unreachable("subscribe", &fault))?;
        let mut disconnects = self.disconnects.clone();
        disconnects.mark_unchanged();
        Ok(async move {
            loop {
                tokio::select! {
                    Some(message) = answers.next() => settle(&pending, message),
                    Ok(()) = disconnects.changed() => pending.abandon_all(),
                    else => break,
                }
            }
        })
    }

    pub fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    pub fn subject(&self, rest: impl fmt::Display) -> String {
        format!("{}.{rest}", self.namespace)
    }

    pub async fn subscribe(&self, subject: String) -> Result<Subscriber, RequestError> {
        self.client.subscribe(subject).await.map_err(RequestError::unexpected)
    }

    /// For another node, which passes all that it receives through a [`fragments::Reassembly`].
    pub async fn send_to_nodes(
        &self,
        subject: String,
        reply: Option<String>,
        message: Bytes,
    ) -> Result<(), RequestError> {
        for fragment in fragments::split(message, self.client.max_payload(), rand::random()) {
            self.send(subject.clone(), reply.clone(), None, fragment).await?;
        }
        Ok(())
    }

    /// Waits for room on the way to the socket, but not for a connection.
    async fn send(
        &self,
        subject: String,
        reply: Option<String>,
        headers: Option<HeaderMap>,
        payload: Bytes,
    ) -> Result<(), RequestError> {
        use async_nats::{client::traits::Publisher, message::OutboundMessage};

        let mut disconnects = self.disconnects.clone();
        disconnects.mark_unchanged();
        if !self.is_connected() {
            return Err(RequestError::Disconnected);
        }
        let (subject, reply) = (subject.into(), reply.map(Into::into));
        let message = OutboundMessage { subject, reply, headers, payload };
        tokio::select! {
            biased;
            sent = self.client.publish_message(message) => sent.map_err(RequestError::unexpected),
            _ = disconnects.changed() => Err(RequestError::Disconnected),
        }
    }

    pub async fn request(
        &self,
        subject: String,
        headers: Option<HeaderMap>,
        payload: Bytes,
    ) -> Result<Bytes, RequestError> {
        let ticket = self.pending.open((), |_| true).ok_or(RequestError::TimedOut)?;
        let reply = format!("{}.{}", self.inbox, ticket.id);
        let exchange = async {
            self.send(subject, Some(reply), headers, payload).await?;
            ticket.answer().await.ok_or(RequestError::Disconnected)
        };
        let answer =
            timeout(REQUEST_TIME, exchange).await.map_err(|_| RequestError::TimedOut)??;
        if answer.status == Some(StatusCode::NO_RESPONDERS) {
            return Err(RequestError::NoLeader);
        }
        Ok(answer.payload)
    }

    pub fn unreachable(&self, task: &str, fault: &RequestError) -> NatsError {
        NatsError::Unreachable(format!(
            "cannot {task} on {self} ({fault}): check that most of its servers are up and that \
             this user may use JetStream, or correct --nats"
        ))
    }
}

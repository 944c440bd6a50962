//! Calls between processes.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_nats::{Message, StatusCode};
use bytes::Bytes;
use futures_util::StreamExt;
use tokio_util::sync::CancellationToken;

use super::{
    NatsError,
    batch::{Batch, Reply, pack},
    connection::Connection,
    fragments::Reassembly,
    pending::Pending,
    queue::{Backlog, Queue, queue},
};
use crate::{
    Address, Replier, Unanswered,
    encoding::{decode_or_log, encode},
};

/// How many callers an owner remembers, to keep each one's calls in order.
const MAX_CALLERS: usize = 4096;

pub(super) struct Calls {
    connection: Arc<Connection>,
    generation: u32,
    pending: Arc<Pending<Address, Bytes>>,
    calls: Queue<(Address, (u64, Bytes))>,
    /// Each with its caller.
    replies: Arc<Queue<(u64, Reply)>>,
}

impl Calls {
    pub async fn start(
        connection: Arc<Connection>,
        generation: u32,
        stop: CancellationToken,
    ) -> Result<Self, NatsError> {
        let (caller, pending) = (rand::random(), Arc::new(Pending::new()));
        let ((calls, unsent_calls), (replies, unsent_replies)) = (queue(), queue());
        let mut reassembly = Reassembly::default();
        let read = connection.read_answers(
            inbox(&connection, caller, ">"),
            pending.clone(),
            move |pending, message| receive_replies(pending, &mut reassembly, message),
        );
        let read = read.await?;
        let call =
            send_calls(connection.clone(), generation, caller, pending.clone(), unsent_calls);
        let reply = send_replies(connection.clone(), unsent_replies);
        tokio::spawn(stop.run_until_cancelled_owned(async { tokio::join!(read, call, reply) }));
        Ok(Self { connection, generation, pending, calls, replies: Arc::new(replies) })
    }

    pub async fn call(
        &self,
        address: Address,
        request: Bytes,
        timeout: Duration,
    ) -> Result<Bytes, Unanswered> {
        let bytes = request.len();
        if !self.connection.is_connected() {
            return Err(Unanswered::NoOwner);
        }
        let enqueue = |id| self.calls.push((address, (id, request)), bytes);
        let ticket = self.pending.open(address, enqueue).ok_or(Unanswered::Busy)?;
        let answer = tokio::time::timeout(timeout, ticket.answer()).await;
        answer.map_err(|_| Unanswered::TimedOut)?.ok_or(Unanswered::NoOwner)
    }

    /// Not in a queue group: a frozen owner stays subscribed, and would swallow its share of calls.
    pub fn serve(
        &self,
        address: Address,
        handler: Box<dyn Fn(Bytes, Replier) + Send + Sync>,
        stop: CancellationToken,
    ) {
        let (connection, replies) = (self.connection.clone(), self.replies.clone());
        let subject = subject(&connection, self.generation, address);
        let (mut last_ids, mut reassembly) = (HashMap::new(), Reassembly::default());
        let mut receive = move |message: Message| {
            let Some(batch) = reassembly.add(message.payload) else { return };
            let Some(Batch { caller, calls }) = decode_or_log(&batch) else { return };
            if last_ids.len() > MAX_CALLERS {
                last_ids.clear();
            }
            let last_id = last_ids.entry(caller).or_insert(0);
            for (id, request) in calls {
                let pending_reply =
                    PendingReply { replies: replies.clone(), caller, id, reply: None };
                // A server that was frozen may deliver calls that later ones have overtaken.
                if id > *last_id {
                    *last_id = id;
                    handler(request, Box::new(|reply| pending_reply.send(reply)));
                }
            }
        };
        tokio::spawn(async move {
            let Ok(mut batches) = connection.subscribe(subject).await else { return };
            while let Some(Some(message)) = stop.run_until_cancelled(batches.next()).await {
                receive(message);
            }
            // Those that have arrived are answered, so that their callers need not time out.
            if batches.drain().await.is_ok() {
                while let Some(message) = batches.next().await {
                    receive(message);
                }
            }
        });
    }
}

/// Answers one call when it is dropped, with `None` unless a reply was given.
struct PendingReply {
    replies: Arc<Queue<(u64, Reply)>>,
    caller: u64,
    id: u64,
    reply: Option<Bytes>,
}

impl PendingReply {
    fn send(mut self, reply: Bytes) {
        self.reply = Some(reply);
    }
}

impl Drop for PendingReply {
    fn drop(&mut self) {
        let reply = (self.id, self.reply.take());
        let bytes = reply_bytes(&reply);
        self.replies.push((self.caller, reply), bytes);
    }
}

fn reply_bytes((_, reply): &Reply) -> usize {
    reply.as_ref().map_or(0, Bytes::len)
}

fn subject(
    connection: &Connection,
    generation: u32,
    Address { service, shard }: Address,
) -> String {
    connection.subject(format_args!("call.{generation:x}.{service}.{shard}"))
}

fn inbox(connection: &Connection, caller: u64, rest: &str) -> String {
    connection.subject(format_args!("reply.{caller:x}.{rest}"))
}

async fn send_calls(
    connection: Arc<Connection>,
    generation: u32,
    caller: u64,
    pending: Arc<Pending<Address, Bytes>>,
    mut backlog: Backlog<(Address, (u64, Bytes))>,
) {
    while let Some(mut waiting) = backlog.take().await {
        waiting.retain(|(_, (id, _))| pending.is_waiting(*id));
        for (address, calls) in pack(waiting, |(_, request)| request.len()) {
            let (Some(&(first, _)), Some(&(last, _))) = (calls.first(), calls.last()) else {
                continue;
            };
            // If nobody listens, NATS sends "no responders" to this subject, which names the calls.
            let Address { service, shard } = address;
            let bounce = inbox(&connection, caller, &format!("{service}.{shard}.{first}.{last}"));
            let batch = encode(&Batch { caller, calls });
            if connection
                .send_to_nodes(subject(&connection, generation, address), Some(bounce), batch)
                .await
                .is_err()
            {
                pending.abandon(first..=last, |to| *to == address);
            }
        }
    }
}

async fn send_replies(connection: Arc<Connection>, mut backlog: Backlog<(u64, Reply)>) {
    while let Some(waiting) = backlog.take().await {
        for (caller, replies) in pack(waiting, reply_bytes) {
            drop(
                connection
                    .send_to_nodes(inbox(&connection, caller, "batch"), None, encode(&replies))
                    .await,
            );
        }
    }
}

fn receive_replies(
    pending: &Pending<Address, Bytes>,
    reassembly: &mut Reassembly,
    message: Message,
) {
    if message.status != Some(StatusCode::NO_RESPONDERS) {
        let Some(replies) = reassembly.add(message.payload) else { return };
        for (id, reply) in decode_or_log::<Vec<Reply>>(&replies).unwrap_or_default() {
            if let (Some(caller), Some(reply)) = (pending.take(id), reply) {
                drop(caller.send(reply));
            }
        }
    } else if let [.., service, shard, first, last] =
        message.subject.split('.').collect::<Vec<_>>()[..]
        && let (Ok(shard), Ok(first), Ok(last)) =
            (shard.parse::<u64>(), first.parse(), last.parse())
    {
        pending.abandon(first..=last, |to| to.service == service && to.shard == shard);
    }
}

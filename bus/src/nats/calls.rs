//! Calls between processes. All that wait for one destination travel in one message.

use std::{collections::HashMap, hash::Hash, sync::Arc, time::Duration};

use async_nats::{Message, StatusCode};
use bytes::Bytes;
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::{
    NatsError,
    link::{Link, MAX_PAYLOAD},
    pending::Pending,
    queue::{Backlog, Queue, queue},
};
use crate::{
    Address, Unanswered,
    network::{Replier, decode_or_log, encode},
};

/// More than the encoding adds to a call or a reply, and to a message.
const OVERHEAD: usize = 32;
const MAX_BYTES: usize = MAX_PAYLOAD - 2 * OVERHEAD;
/// How many callers an owner remembers, to keep each one's calls in order.
const MAX_CALLERS: usize = 4096;

#[derive(Serialize, Deserialize)]
struct Batch {
    caller: u64,
    /// With rising ids.
    calls: Vec<(u64, Bytes)>,
}

/// A call's id, and `None` if the owner dropped it.
type Reply = (u64, Option<Bytes>);

pub(super) struct Calls {
    link: Arc<Link>,
    pending: Arc<Pending<Address, Bytes>>,
    calls: Queue<(Address, (u64, Bytes))>,
    /// Each with its caller.
    replies: Arc<Queue<(u64, Reply)>>,
}

impl Calls {
    pub async fn start(link: Arc<Link>, stop: CancellationToken) -> Result<Self, NatsError> {
        let (caller, pending) = (rand::random(), Arc::new(Pending::new()));
        let ((calls, unsent_calls), (replies, unsent_replies)) = (queue(), queue());
        let read = link.read_answers(inbox(&link, caller, ">"), pending.clone(), settle).await?;
        let call = send_calls(link.clone(), caller, pending.clone(), unsent_calls);
        let reply = send_replies(link.clone(), unsent_replies);
        tokio::spawn(stop.run_until_cancelled_owned(async { tokio::join!(read, call, reply) }));
        Ok(Self { link, pending, calls, replies: Arc::new(replies) })
    }

    pub async fn call(
        &self,
        address: Address,
        request: Bytes,
        timeout: Duration,
    ) -> Result<Bytes, Unanswered> {
        let bytes = request.len();
        if !self.link.is_connected() {
            return Err(Unanswered::NoOwner);
        }
        if bytes > MAX_BYTES {
            tracing::error!(?address, bytes, "a request is too large for NATS");
            return Err(Unanswered::Busy);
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
        let (link, replies) = (self.link.clone(), self.replies.clone());
        let mut last_ids = HashMap::new();
        let mut receive = move |message: Message| {
            let Some(Batch { caller, calls }) = decode_or_log(&message.payload) else { return };
            if last_ids.len() > MAX_CALLERS {
                last_ids.clear();
            }
            let last_id = last_ids.entry(caller).or_insert(0);
            for (id, request) in calls {
                let debt = Debt { replies: replies.clone(), caller, id, reply: None };
                // A server that was frozen may deliver calls that later ones have overtaken.
                if id > *last_id {
                    *last_id = id;
                    handler(request, Box::new(|reply| debt.pay(reply)));
                }
            }
        };
        tokio::spawn(async move {
            let Ok(mut batches) = link.subscribe(subject(&link, address)).await else { return };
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

/// Answers one call when it is dropped.
struct Debt {
    replies: Arc<Queue<(u64, Reply)>>,
    caller: u64,
    id: u64,
    reply: Option<Bytes>,
}

impl Debt {
    fn pay(mut self, reply: Bytes) {
        if reply.len() > MAX_BYTES {
            tracing::error!(bytes = reply.len(), "a reply is too large for NATS");
        } else {
            self.reply = Some(reply);
        }
    }
}

impl Drop for Debt {
    fn drop(&mut self) {
        let reply = (self.id, self.reply.take());
        let bytes = reply_bytes(&reply);
        self.replies.push((self.caller, reply), bytes);
    }
}

fn reply_bytes((_, reply): &Reply) -> usize {
    reply.as_ref().map_or(0, Bytes::len)
}

fn subject(link: &Link, Address { service, shard }: Address) -> String {
    link.subject(format_args!("call.{service}.{shard}"))
}

fn inbox(link: &Link, caller: u64, rest: &str) -> String {
    link.subject(format_args!("reply.{caller:x}.{rest}"))
}

async fn send_calls(
    link: Arc<Link>,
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
            // If nobody listens, the server's notice comes to this subject, which says for what.
            let Address { service, shard } = address;
            let bounce = inbox(&link, caller, &format!("{service}.{shard}.{first}.{last}"));
            let batch = encode(&Batch { caller, calls });
            if link.send(subject(&link, address), Some(bounce), None, batch).await.is_err() {
                pending.abandon(first..=last, |to| *to == address);
            }
        }
    }
}

async fn send_replies(link: Arc<Link>, mut backlog: Backlog<(u64, Reply)>) {
    while let Some(waiting) = backlog.take().await {
        for (caller, replies) in pack(waiting, reply_bytes) {
            drop(link.send(inbox(&link, caller, "batch"), None, None, encode(&replies)).await);
        }
    }
}

fn settle(pending: &Pending<Address, Bytes>, message: Message) {
    if message.status != Some(StatusCode::NO_RESPONDERS) {
        for (id, reply) in decode_or_log::<Vec<Reply>>(&message.payload).unwrap_or_default() {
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

/// As few messages as will hold the items, keeping the order of those for each destination.
fn pack<To: Copy + Eq + Hash, T>(
    items: Vec<(To, T)>,
    bytes: impl Fn(&T) -> usize,
) -> Vec<(To, Vec<T>)> {
    let mut messages: Vec<(To, Vec<T>)> = Vec::new();
    let mut open = HashMap::new();
    for (to, item) in items {
        let bytes = bytes(&item) + OVERHEAD;
        match open.get_mut(&to) {
            Some((place, used)) if *used + bytes <= MAX_PAYLOAD => {
                *used += bytes;
                let (_, items): &mut (To, Vec<T>) = &mut messages[*place];
                items.push(item);
            }
            _ => {
                open.insert(to, (messages.len(), OVERHEAD + bytes));
                messages.push((to, vec![item]));
            }
        }
    }
    messages
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_share_messages_in_order_as_far_as_they_fit() {
        let items = vec![('a', 400_000), ('b', 1), ('a', 400_001), ('a', 400_002), ('a', 2)];
        assert_eq!(
            pack(items, |bytes| *bytes),
            [('a', vec![400_000, 400_001]), ('b', vec![1]), ('a', vec![400_002, 2])]
        );
    }

    #[test]
    fn a_packed_message_is_never_over_the_limit() {
        for (count, bytes) in [(2, MAX_BYTES), (3, MAX_BYTES / 2 - 16), (80_000, 1)] {
            let calls = vec![((), (u64::MAX, Bytes::from(vec![0; bytes]))); count];
            for ((), calls) in pack(calls, |(_, request)| request.len()) {
                assert!(encode(&Batch { caller: u64::MAX, calls }).len() <= MAX_PAYLOAD);
            }
        }
    }
}

//! A request to the owner of a shard, and its reply.

use std::{any::Any, collections::HashMap, time::Duration};

use futures_util::{FutureExt, future::join_all};
use parking_lot::RwLock;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::DropGuard;

use crate::{
    Address, Bus, Node, Replier, Request, Unanswered,
    encoding::{decode_or_log, encode},
};

/// The length of a shard's queue. A connection has at most one request in it.
const WAITING_REQUESTS: usize = 65_536;

type Queue<R> = mpsc::Sender<(R, Responder<R>)>;

/// The queues of the shards that this process serves.
pub(crate) type Services = RwLock<HashMap<Address, Box<dyn Any + Send + Sync>>>;

/// Dropping it tells the caller that there is no owner.
pub struct Responder<R: Request>(Route<R::Reply>);

enum Route<T> {
    Local(oneshot::Sender<T>),
    Remote(Replier),
}

impl<R: Request> Responder<R> {
    pub fn reply(self, reply: R::Reply) {
        match self.0 {
            Route::Local(caller) => drop(caller.send(reply)),
            Route::Remote(replier) => replier(encode(&reply)),
        }
    }
}

/// A shard's requests, in the order in which they arrived. It is served until this is dropped.
pub struct RequestQueue<R: Request> {
    requests: mpsc::Receiver<(R, Responder<R>)>,
    _remote: Option<DropGuard>,
}

impl<R: Request> RequestQueue<R> {
    pub async fn next(&mut self) -> Option<(R, Responder<R>)> {
        self.requests.recv().await
    }

    pub fn waiting(&mut self) -> Option<(R, Responder<R>)> {
        self.requests.try_recv().ok()
    }
}

impl Bus {
    pub fn serve<R: Request>(&self, shard: u16) -> RequestQueue<R> {
        self.serve_at(shard.into())
    }

    /// Takes the requests that [`Bus::ask`] sends to this node.
    pub fn serve_node<R: Request>(&self) -> RequestQueue<R> {
        self.serve_at(self.node_id())
    }

    fn serve_at<R: Request>(&self, shard: u64) -> RequestQueue<R> {
        let address = Address { service: R::SERVICE, shard };
        let (queue, requests) = mpsc::channel(WAITING_REQUESTS);
        self.0.services.write().insert(address, Box::new(Queue::<R>::clone(&queue)));
        let handler = move |bytes: bytes::Bytes, replier| {
            if let Some(request) = decode_or_log(&bytes) {
                drop(queue.try_send((request, Responder(Route::Remote(replier)))));
            }
        };
        RequestQueue {
            requests,
            _remote: self.network().map(|network| network.serve(address, Box::new(handler))),
        }
    }

    /// `timeout` applies to an owner in another process: one in this process answers or is dropped.
    pub async fn call<R: Request>(
        &self,
        shard: u16,
        request: R,
        timeout: Duration,
    ) -> Result<R::Reply, Unanswered> {
        self.call_node(shard.into(), request, timeout).await
    }

    /// Asks the nodes all at once. The replies are in their order, with `None` for silence.
    pub async fn ask<R: Request + Clone>(
        &self,
        nodes: &[Node],
        request: R,
        timeout: Duration,
    ) -> Vec<Option<R::Reply>> {
        let calls = nodes
            .iter()
            .map(|node| self.call_node(node.id, request.clone(), timeout).map(Result::ok));
        join_all(calls.collect::<Vec<_>>()).await
    }

    /// Like [`Bus::call`], for a request that a node takes with [`Bus::serve_node`].
    pub async fn call_node<R: Request>(
        &self,
        node: u64,
        request: R,
        timeout: Duration,
    ) -> Result<R::Reply, Unanswered> {
        let address = Address { service: R::SERVICE, shard: node };
        let (caller, reply) = oneshot::channel();
        let call = (request, Responder(Route::Local(caller)));
        let queued = match self
            .0
            .services
            .read()
            .get(&address)
            .and_then(|queue| queue.downcast_ref::<Queue<R>>())
        {
            Some(queue) => queue.try_send(call),
            None => Err(mpsc::error::TrySendError::Closed(call)),
        };
        match queued {
            Ok(()) => reply.await.map_err(|_| Unanswered::NoOwner),
            Err(mpsc::error::TrySendError::Full(_)) => Err(Unanswered::Busy),
            Err(mpsc::error::TrySendError::Closed((request, _))) => {
                let network = self.network().ok_or(Unanswered::NoOwner)?;
                let reply = network.call(address, encode(&request), timeout).await?;
                decode_or_log(&reply).ok_or(Unanswered::NoOwner)
            }
        }
    }
}

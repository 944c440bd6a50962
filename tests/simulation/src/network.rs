//! Calls, broadcasts and leases between the nodes.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tidings_bus::{
    Address, Bus, Journal, Network, Node, Replier, Roster, Topic, Unanswered,
    messages::lane::Stalled,
};
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    journal::{LaneJournal, MISSING},
    world::{Link, SECOND},
};

const RENEWAL_INTERVAL: Duration = Duration::from_millis(500);
/// How long a node trusts its own lease. The others keep it for longer, until `LEASE_EXPIRY`.
const LEASE_VALIDITY: Duration = Duration::from_millis(2500);
const LEASE_EXPIRY: u64 = 3 * SECOND;

#[derive(Clone)]
struct Server {
    link: Link,
    handler: Arc<dyn Fn(Bytes, Replier) + Send + Sync>,
    ended: CancellationToken,
}

#[derive(Clone)]
struct Listener {
    link: Link,
    handler: Arc<dyn Fn(Bytes) + Send + Sync>,
}

#[derive(Default)]
pub struct NetworkState {
    servers: HashMap<Address, Vec<Server>>,
    /// By topic and by machine.
    listeners: HashMap<&'static str, BTreeMap<usize, Listener>>,
    /// By id, with the time of the last renewal.
    leases: BTreeMap<u64, (u64, Node)>,
}

struct NodeNetwork {
    machine: usize,
    link: Link,
    /// When the latest call to each address arrives, which no later one may overtake.
    arrivals: Mutex<HashMap<Address, u64>>,
}

pub fn join(machine: usize, link: Link, node: Node) -> Bus {
    let roster = Roster { valid_until: Some(Instant::now()), ..Roster::default() };
    let (renewed, roster) = watch::channel(roster);
    tokio::spawn(renew(link.clone(), node.clone(), renewed));
    let network = NodeNetwork { machine, link, arrivals: Mutex::default() };
    Bus::new(watch::Sender::new(node), roster, Some(Arc::new(network)))
}

async fn renew(link: Link, node: Node, roster: watch::Sender<Roster>) {
    loop {
        let (until, node_info) = (Instant::now() + LEASE_VALIDITY, node.clone());
        let live = link.ask(move |world| {
            let leases = &mut world.network.lock().leases;
            leases.insert(node_info.id, (world.now(), node_info));
            leases.retain(|_, (renewed, _)| world.now() < *renewed + LEASE_EXPIRY);
            leases.values().map(|(_, node)| node.clone()).collect()
        });
        if let Some(live) = live.await {
            roster.send_modify(|roster| {
                roster.nodes =
                    if link.faults.lock().sees_only_itself { vec![node.clone()] } else { live };
                roster.term += u64::from(!roster.is_valid(Instant::now()));
                roster.valid_until = Some(until);
            });
        }
        sleep(RENEWAL_INTERVAL).await;
    }
}

impl NodeNetwork {
    /// When each copy of a message arrives at the other end of `far`.
    fn copies(&self, far: &Link) -> Vec<u64> {
        let copies = 1 + usize::from(rand::random_bool(self.link.faults.lock().repeat));
        let arrival = |_| Some(self.link.world.now() + self.link.latency()? + far.latency()?);
        (0..copies).filter_map(arrival).collect()
    }
}

#[async_trait]
impl Network for NodeNetwork {
    async fn call(
        &self,
        address: Address,
        request: Bytes,
        reply_timeout: Duration,
    ) -> Result<Bytes, Unanswered> {
        let servers = {
            let mut network = self.link.world.network.lock();
            let servers = network.servers.entry(address).or_default();
            servers.retain(|server| !server.ended.is_cancelled());
            servers.clone()
        };
        let (reply, mut replies) = mpsc::unbounded_channel();
        let mut is_lost = false;
        for server in servers {
            let copies = self.copies(&server.link);
            is_lost |= copies.is_empty();
            for arrival in copies {
                let mut arrivals = self.arrivals.lock();
                let latest = arrivals.entry(address).or_default();
                *latest = arrival.max(*latest);
                let (server, request) = (server.clone(), request.clone());
                let (reply, back) = (reply.clone(), server.link.clone());
                let replier = Box::new(move |bytes| back.send(move || drop(reply.send(bytes))));
                self.link.world.at(*latest, move || (server.handler)(request, replier));
            }
        }
        // Keeping the sender alive makes a lost call time out, instead of failing at once.
        let _silence = is_lost.then_some(reply);
        let answer = timeout(reply_timeout, replies.recv()).await;
        answer.map_err(|_| Unanswered::TimedOut)?.ok_or(Unanswered::NoOwner)
    }

    fn serve(
        &self,
        address: Address,
        handler: Box<dyn Fn(Bytes, Replier) + Send + Sync>,
    ) -> DropGuard {
        let ended = CancellationToken::new();
        let server =
            Server { link: self.link.clone(), handler: handler.into(), ended: ended.clone() };
        self.link.world.network.lock().servers.entry(address).or_default().push(server);
        ended.drop_guard()
    }

    fn publish(&self, topic: &'static str, message: Bytes) {
        // Simulated journals never lose entries. A new owner that finds them trimmed has only lost a
        // race, and must not report damage.
        assert!(
            topic != Stalled::NAME || !message.ends_with(MISSING.as_bytes()),
            "a lane reports that its journal is broken"
        );
        let listeners = self.link.world.network.lock().listeners.get(topic).cloned();
        let others =
            listeners.into_iter().flatten().filter(|(machine, _)| *machine != self.machine);
        for (_, Listener { link, handler }) in others {
            for arrival in self.copies(&link) {
                let (handler, message) = (handler.clone(), message.clone());
                self.link.world.at(arrival, move || handler(message));
            }
        }
    }

    fn subscribe(&self, topic: &'static str, handler: Box<dyn Fn(Bytes) + Send + Sync>) {
        let listener = Listener { link: self.link.clone(), handler: handler.into() };
        let mut network = self.link.world.network.lock();
        network.listeners.entry(topic).or_default().insert(self.machine, listener);
    }

    fn journal(&self, lane: u16) -> Arc<dyn Journal> {
        Arc::new(LaneJournal { link: self.link.clone(), lane })
    }

    async fn probe(&self) -> Result<String, String> {
        self.link.ask(|_| String::new()).await.ok_or_else(|| "the bus did not answer".into())
    }

    /// A node here only ever crashes.
    async fn leave(&self) {}
}

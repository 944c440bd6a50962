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

const RENEWAL: Duration = Duration::from_millis(500);
/// How long a node counts itself in, and how long the others do.
const VALIDITY: Duration = Duration::from_millis(2500);
const LIFE: u64 = 3 * SECOND;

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
pub struct Exchange {
    servers: HashMap<Address, Vec<Server>>,
    /// By topic and by machine.
    listeners: HashMap<&'static str, BTreeMap<usize, Listener>>,
    /// By id, with the time of the last renewal.
    leases: BTreeMap<u64, (u64, Node)>,
}

struct Port {
    machine: usize,
    link: Link,
    /// When the latest call to each address arrives, which no later one may overtake.
    arrivals: Mutex<HashMap<Address, u64>>,
}

pub fn join(machine: usize, link: Link, node: Node) -> Bus {
    let roster = Roster { valid_until: Some(Instant::now()), ..Roster::default() };
    let (renewed, roster) = watch::channel(roster);
    tokio::spawn(renew(link.clone(), node.clone(), renewed));
    let port = Port { machine, link, arrivals: Mutex::default() };
    Bus::new(watch::Sender::new(node), roster, Some(Arc::new(port)))
}

async fn renew(link: Link, node: Node, roster: watch::Sender<Roster>) {
    loop {
        let (until, node_info) = (Instant::now() + VALIDITY, node.clone());
        let live = link.ask(move |world| {
            let leases = &mut world.exchange.lock().leases;
            leases.insert(node_info.id, (world.now(), node_info));
            leases.retain(|_, (renewed, _)| world.now() < *renewed + LIFE);
            leases.values().map(|(_, node)| node.clone()).collect()
        });
        if let Some(live) = live.await {
            roster.send_modify(|roster| {
                roster.nodes =
                    if link.weather.lock().is_misled { vec![node.clone()] } else { live };
                roster.term += u64::from(!roster.is_valid(Instant::now()));
                roster.valid_until = Some(until);
            });
        }
        sleep(RENEWAL).await;
    }
}

impl Port {
    /// When each copy of a message arrives at the other end of `far`.
    fn copies(&self, far: &Link) -> Vec<u64> {
        let copies = 1 + usize::from(rand::random_bool(self.link.weather.lock().repeat));
        let arrival = |_| Some(self.link.world.now() + self.link.trip()? + far.trip()?);
        (0..copies).filter_map(arrival).collect()
    }
}

#[async_trait]
impl Network for Port {
    async fn call(
        &self,
        address: Address,
        request: Bytes,
        patience: Duration,
    ) -> Result<Bytes, Unanswered> {
        let servers = {
            let mut exchange = self.link.world.exchange.lock();
            let servers = exchange.servers.entry(address).or_default();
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
        // Nobody says that a call was lost.
        let _silence = is_lost.then_some(reply);
        let answer = timeout(patience, replies.recv()).await;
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
        self.link.world.exchange.lock().servers.entry(address).or_default().push(server);
        ended.drop_guard()
    }

    fn publish(&self, topic: &'static str, message: Bytes) {
        // No journal here loses anything. A new owner that meets a trim has only lost a race.
        assert!(
            topic != Stalled::NAME || !message.ends_with(MISSING.as_bytes()),
            "a lane reports that its journal is broken"
        );
        let listeners = self.link.world.exchange.lock().listeners.get(topic).cloned();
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
        let mut exchange = self.link.world.exchange.lock();
        exchange.listeners.entry(topic).or_default().insert(self.machine, listener);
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

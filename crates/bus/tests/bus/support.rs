use std::{collections::BTreeSet, sync::Arc, thread, time::Duration};

use async_nats::jetstream;
use bytes::Bytes;
use futures_util::TryStreamExt;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tidings_bus::{Bus, Nats, NatsOptions, Node, Request, RequestQueue, Role, Topic};
use tidings_idgen::Clock;
use tidings_schema::Lanes;
use tokio::{
    runtime::Runtime,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

pub const TIMEOUT: Duration = Duration::from_secs(60);
pub const SHARDS: u16 = 16;

pub fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("set {name}: `deploy/servers start` prints it"))
}

pub fn node(id: u64) -> Node {
    let (name, version) = (format!("node-{id}"), "test".into());
    Node { id, name, version, roles: Role::ALL.into(), ..Node::default() }
}

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(TIMEOUT, wait).await.unwrap_or_else(|_| panic!("never came true: {what}"));
}

/// Options for a fresh namespace.
pub fn options(urls: &str) -> NatsOptions {
    NatsOptions {
        urls: urls.split(',').map(Into::into).collect(),
        namespace: format!("test_{:016x}", rand::random::<u64>()),
        ..NatsOptions::default()
    }
}

/// A fresh namespace, whose streams are deleted when it is dropped.
pub struct Cluster(pub NatsOptions);

impl Drop for Cluster {
    fn drop(&mut self) {
        let delete = async {
            let nats = self.jetstream().await;
            let streams: Vec<_> = nats.stream_names().try_collect().await.unwrap();
            for stream in streams.iter().filter(|stream| stream.contains(&self.0.namespace)) {
                nats.delete_stream(stream).await.unwrap();
            }
        };
        // On a thread of its own, since the test's runtime cannot be entered from here.
        let run = || Runtime::new().unwrap().block_on(delete);
        let is_deleted = thread::scope(|scope| scope.spawn(run).join().is_ok());
        assert!(is_deleted || thread::panicking(), "its streams are left");
    }
}

impl Cluster {
    pub fn new() -> Self {
        Self(options(&variable("TIDINGS_TEST_NATS")))
    }

    pub async fn connect(&self) -> Nats {
        Nats::connect(self.0.clone()).await.unwrap()
    }

    pub async fn join(&self, id: u64) -> Bus {
        self.connect().await.join(node(id), Lanes::ONE, 0, Clock::default()).await.unwrap()
    }

    /// For doing to the streams what the bus never would.
    pub async fn jetstream(&self) -> jetstream::Context {
        jetstream::new(async_nats::connect(&self.0.urls).await.unwrap())
    }

    pub fn journal_name(&self) -> String {
        format!("{}-journal-0", self.0.namespace)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Echo(pub Bytes);

impl Request for Echo {
    const SERVICE: &'static str = "echo";
    type Reply = Bytes;
}

impl Topic for Echo {
    const NAME: &'static str = "echo";
    const BACKLOG: usize = 1024;
}

/// Bytes in which a misplaced piece shows.
pub fn patterned(length: usize) -> Bytes {
    (0..length).map(|at| (at % 251) as u8).collect()
}

/// Returns once `caller` reaches the shard.
pub async fn serve(owner: &Bus, caller: &Bus, shard: u16) -> RequestQueue<Echo> {
    let mut requests = owner.serve::<Echo>(shard);
    let answer = async { requests.next().await.unwrap().1.reply(Bytes::new()) };
    let call = async || caller.call(shard, Echo(Bytes::new()), TIMEOUT).await.is_ok();
    tokio::join!(answer, eventually("the shard is served", call));
    requests
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Note(pub u32);

impl Topic for Note {
    const NAME: &'static str = "note";
    const BACKLOG: usize = 1024;
}

/// The shards that one node is serving.
pub struct Shards {
    held: Arc<Mutex<BTreeSet<u16>>>,
    pub stop: CancellationToken,
}

impl Shards {
    pub fn own(bus: &Bus) -> Self {
        let shards = Self { held: Arc::default(), stop: CancellationToken::new() };
        let (held, lanes) = (shards.held.clone(), Lanes::new(SHARDS).unwrap());
        tokio::spawn(bus.own(Role::Delivery, lanes, shards.stop.clone(), move |lease| {
            let held = held.clone();
            async move {
                if lease.is_held() {
                    held.lock().insert(lease.shard);
                }
                lease.ended().await;
                if !lease.is_held() {
                    held.lock().remove(&lease.shard);
                }
            }
        }));
        shards
    }

    pub fn held(&self) -> BTreeSet<u16> {
        self.held.lock().clone()
    }

    pub async fn reach(&self, count: u16) {
        let what = format!("{count} shards are held");
        eventually(&what, async || self.held().len() == usize::from(count)).await;
    }
}

//! One machine, and the services that start on it after each crash.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tidings_auth::{ClaimRules, Tokens};
use tidings_bus::{Bus, Node, Role};
use tidings_delivery::{BackupHold, Delivery, Metrics};
use tidings_gateway::{Gateway, Parts, Settings};
use tidings_idgen::Clock;
use tidings_limiter::{Agent, Quotas};
use tidings_presence::Presence;
use tidings_protocol::{Action, Quota};
use tidings_schema::Dataset;
use tidings_store::Store;
use tokio::{io::DuplexStream, sync::mpsc};
use tokio_util::sync::CancellationToken;

use crate::{network, world::Link};

/// When every run begins.
pub const START_MS: u64 = 1_800_000_000_000;
pub const DAY: Duration = Duration::from_secs(86_400);
/// The most that a cluster lets an owner's clock be wrong.
const SKEW_MS: i64 = 5000;
const SOCKET_BYTES: usize = 16 << 10;

pub fn tokens() -> Result<Tokens> {
    let rules = ClaimRules { user_claim: "sub".into(), ..ClaimRules::default() };
    Ok(Tokens::new(Some(&"simulated ".repeat(4)), None, rules)?)
}

#[derive(Clone)]
pub struct Machine {
    pub number: usize,
    pub link: Link,
    pub door: Arc<Mutex<Option<mpsc::UnboundedSender<DuplexStream>>>>,
}

impl Machine {
    pub fn name(&self) -> String {
        format!("node-{}", self.number)
    }

    /// A WebSocket after its handshake. `None` while the node is down.
    pub fn connect(&self) -> Option<DuplexStream> {
        let (near, far) = tokio::io::duplex(SOCKET_BYTES);
        self.door.lock().as_ref()?.send(far).ok().map(|()| near)
    }

    pub async fn serve(self, dataset: Arc<Dataset>) {
        let clock = Clock::offset_by(START_MS as i64 + rand::random_range(-SKEW_MS..=SKEW_MS));
        let node = Node {
            id: rand::random(),
            name: self.name(),
            version: String::new(),
            roles: Role::ALL.into(),
            started_at: clock.now_ms(),
        };
        let bus = network::join(self.number, self.link.clone(), node);
        let gateway = loop {
            if let Ok(gateway) = start(&bus, Store::new(self.link.clone()), &dataset, clock).await {
                break gateway;
            }
        };
        let (door, mut sockets) = mpsc::unbounded_channel();
        *self.door.lock() = Some(door);
        while let Some(socket) = sockets.recv().await {
            tokio::spawn(tidings_gateway::serve_socket(gateway.clone(), Box::new(socket)));
        }
    }
}

async fn start(
    bus: &Bus,
    store: Store,
    dataset: &Arc<Dataset>,
    clock: Clock,
) -> Result<Arc<Gateway>> {
    let (lanes, checkpoints) = (dataset.lanes, store.checkpoints(dataset).await?);
    let (follow, mut registry) = (|| bus.follow(&checkpoints), Registry::default());
    let quotas = Action::ALL.map(|action| (action, Quota::per_second(10_000, 10_000)));
    let quotas = Quotas::load(quotas.into(), store.clone(), clock, follow()).await?;
    let limiter = Arc::new(Agent::new(bus.clone(), lanes, quotas.clone()));
    let parts =
        Parts { bus: bus.clone(), store: store.clone(), dataset: dataset.clone(), clock, limiter };
    let settings = Settings {
        tokens: tokens()?,
        tls: None,
        denied: Vec::new(),
        before_send: None,
        hello_timeout: Duration::from_secs(10),
        heartbeat: Duration::from_secs(2),
        idle_timeout: Duration::from_secs(6),
        max_connections: 1000,
        max_sockets: 1000,
    };
    let gateway = Gateway::start(parts, settings, &checkpoints, &mut registry);

    let settings = tidings_presence::Settings { grace: Duration::from_secs(1), announces: false };
    let presence = Presence::start(bus.clone(), store.clone(), lanes, clock, settings, follow());
    let delivery = Arc::new(Delivery {
        bus: bus.clone(),
        store,
        dataset: dataset.clone(),
        clock,
        retention: 30 * DAY,
        history_retention: None,
        interests: Default::default(),
        backup_hold: BackupHold::start(bus),
        metrics: Metrics::register(&mut registry),
    });
    let (never, own_bus) = (CancellationToken::new, bus.clone());
    tokio::spawn(bus.own(Role::Presence, lanes, never(), move |lease| presence.serve(lease)));
    tokio::spawn(
        bus.own(Role::Presence, lanes, never(), move |lease| quotas.serve(&own_bus, lease)),
    );
    tokio::spawn(bus.own(Role::Delivery, lanes, never(), move |lease| delivery.serve(lease)));
    Ok(gateway)
}

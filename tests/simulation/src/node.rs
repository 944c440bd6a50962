//! One machine, and the services that start on it after each crash.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tidings_auth::{ClaimRules, Secrets, Tokens};
use tidings_bus::{Bus, Role};
use tidings_idgen::Clock;
use tidings_node::{FrontendSettings, Node, NodeSettings};
use tidings_protocol::{Action, Quota};
use tidings_schema::Dataset;
use tidings_store::Store;
use tokio::{io::DuplexStream, sync::mpsc};

use crate::{network, world::Link};

/// When every run begins.
pub const START_MS: u64 = 1_800_000_000_000;
pub const DAY: Duration = Duration::from_secs(86_400);
/// The most that a cluster lets an owner's clock be wrong.
const SKEW_MS: i64 = 5000;
const SOCKET_BYTES: usize = 16 << 10;

pub fn tokens() -> Result<Tokens> {
    let rules = ClaimRules { user_claim: "sub".into(), ..ClaimRules::default() };
    Ok(Tokens::new(Secrets::new(&["simulated ".repeat(4)])?.into(), None, rules))
}

#[derive(Clone)]
pub struct Machine {
    pub number: usize,
    pub link: Link,
    pub accept_queue: Arc<Mutex<Option<mpsc::UnboundedSender<DuplexStream>>>>,
}

impl Machine {
    pub fn name(&self) -> String {
        format!("node-{}", self.number)
    }

    /// A WebSocket after its handshake. `None` while the node is down.
    pub fn connect(&self) -> Option<DuplexStream> {
        let (near, far) = tokio::io::duplex(SOCKET_BYTES);
        self.accept_queue.lock().as_ref()?.send(far).ok().map(|()| near)
    }

    pub async fn serve(self, dataset: Arc<Dataset>) {
        let clock = Clock::offset_by(START_MS as i64 + rand::random_range(-SKEW_MS..=SKEW_MS));
        let node_info = tidings_bus::Node {
            id: rand::random(),
            name: self.name(),
            version: String::new(),
            roles: Role::ALL.into(),
            started_at: clock.now_ms(),
            history_retention_ms: None,
            search: None,
            database_timeline: None,
        };
        let bus = network::join(self.number, self.link.clone(), node_info);
        let node = loop {
            if let Ok(node) = start(&bus, Store::new(self.link.clone()), &dataset, clock).await {
                break node;
            }
        };
        let (accept_queue, mut sockets) = mpsc::unbounded_channel();
        *self.accept_queue.lock() = Some(accept_queue);
        while let Some(socket) = sockets.recv().await {
            tokio::spawn(node.frontend.gateway.serve_socket(Box::new(socket)));
        }
    }
}

async fn start(bus: &Bus, store: Store, dataset: &Arc<Dataset>, clock: Clock) -> Result<Node> {
    let gateway = tidings_gateway::Settings {
        hello_timeout: Duration::from_secs(10),
        heartbeat: Duration::from_secs(2),
        idle_timeout: Duration::from_secs(6),
        max_connections: 1000,
        max_sockets: 1000,
    };
    let settings = NodeSettings {
        roles: Role::ALL.into(),
        frontend: FrontendSettings {
            invite_url: None,
            report_retention: Duration::from_secs(86_400),
            opens_user_directory: false,
            files: tidings_files::Settings {
                inspector: tidings_media::Inspector::new(Default::default(), Vec::new()),
                max_file_bytes: 0,
                upload_retention: DAY,
                url_lifetime: DAY,
                keeps_location: false,
            },
            file_storage: Default::default(),
            search: None,
            push: tidings_push::Settings {
                services: tidings_push_services::Services::new(Default::default()),
                after: Duration::from_secs(5),
                retention: DAY,
                has_previews: true,
            },
            tokens: tokens()?,
            keys: Default::default(),
            deny: Default::default(),
            before_send: None,
            gateway,
        },
        quotas: Action::ALL
            .map(|action| {
                let amount = if action == Action::Storage { u32::MAX } else { 10_000 };
                (action, Quota::per_second(amount, amount))
            })
            .into(),
        presence_grace: Duration::from_secs(1),
        inbox_retention: 30 * DAY,
        history_retention: None,
        stream_timeout: Duration::from_secs(60),
        webhooks: None,
    };
    Ok(Node::start(bus.clone(), store, dataset.clone(), clock, settings, &mut Registry::default())
        .await?)
}

//! The edge: WebSocket connections and HTTP routes. A gateway writes only saved cursors.

mod access;
mod acks;
mod admin;
mod budget;
mod catch_up;
mod channels;
mod connection;
mod dispatch;
mod health;
mod hook;
mod http;
mod hub;
mod messages;
mod metrics;
mod presence;
mod resume;
mod signer_clock;
mod traffic;

use std::{sync::Arc, time::Duration};

pub use admin::audit::AUDIT;
pub use connection::run as serve_socket;
pub use dispatch::CHANNEL_BROWSE;
pub use hook::BeforeSend;
pub use http::{Admin, serve_admin, serve_clients};
use prometheus_client::registry::Registry;
use tidings_auth::Tokens;
use tidings_bus::{Bus, messages::limiter::Limiter};
use tidings_delivery::command::LaneClient;
use tidings_edge::Tls;
use tidings_idgen::Clock;
use tidings_protocol::{ConversationId, Error, ErrorCode};
use tidings_schema::{Checkpoint, Cursor, Dataset};
use tidings_store::Store;
use tokio::sync::Semaphore;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    acks::Acks,
    channels::{Channels, Recent},
    connection::Close,
    health::Watchdog,
    hub::Hub,
    metrics::Metrics,
    presence::Presences,
    signer_clock::SignerClock,
    traffic::Traffic,
};

/// Catch-up pages being read at once. The others wait in turn.
const CATCH_UP_READS: usize = 32;
/// Between two connections that a shutdown closes, at most.
const SHUTDOWN_PAUSE: Duration = Duration::from_millis(5);
/// For connections to finish their last request and close, after the drain has reached them.
const LAST_CLOSE: Duration = Duration::from_secs(3);
/// For their acknowledgements and last-seen times.
const LAST_WRITES: Duration = Duration::from_secs(2);
/// For news of a commit to arrive, also if it was lost or its lane is moving to another node.
const HEARING: Duration = Duration::from_secs(6);

pub struct Settings {
    pub tokens: Tokens,
    /// For `health` to report on the certificate.
    pub tls: Option<Tls>,
    /// The request types that clients may not use, and perhaps `direct.start` and `channel.browse`.
    pub denied: Vec<&'static str>,
    pub before_send: Option<BeforeSend>,
    pub hello_timeout: Duration,
    pub heartbeat: Duration,
    pub idle_timeout: Duration,
    pub max_connections: usize,
    /// On the client listener: the connections, and those being greeted or turned away.
    pub max_sockets: usize,
}

/// What a gateway works with.
pub struct Parts {
    pub bus: Bus,
    pub store: Store,
    pub dataset: Arc<Dataset>,
    pub clock: Clock,
    pub limiter: Arc<dyn Limiter>,
}

pub struct Gateway {
    lanes: LaneClient,
    bus: Bus,
    store: Store,
    dataset: Arc<Dataset>,
    clock: Clock,
    limiter: Arc<dyn Limiter>,
    settings: Settings,
    hub: Hub,
    channels: Channels,
    presences: Presences,
    acks: Acks,
    signer_clock: SignerClock,
    watchdog: Watchdog,
    catch_up_reads: Semaphore,
    metrics: Metrics,
    sockets: TaskTracker,
    draining: CancellationToken,
    traffic: Traffic,
    backups: Arc<Semaphore>,
}

impl Gateway {
    /// A node of any role has one, for its admin routes. Only some are given clients.
    pub fn start(
        parts: Parts,
        settings: Settings,
        checkpoints: &[Checkpoint],
        registry: &mut Registry,
    ) -> Arc<Self> {
        let Parts { bus, store, dataset, clock, limiter } = parts;
        let metrics = Metrics::register(registry);
        let gateway = Arc::new(Self {
            lanes: LaneClient::new(&bus, dataset.lanes),
            hub: Hub::new(dataset.clone(), checkpoints, metrics.overflows.clone()),
            channels: Channels::new(store.clone(), metrics.channel_reads.clone()),
            presences: Presences::new(dataset.lanes),
            acks: Acks::default(),
            signer_clock: SignerClock::default(),
            watchdog: Watchdog::new(dataset.lanes),
            catch_up_reads: Semaphore::new(CATCH_UP_READS),
            sockets: TaskTracker::new(),
            draining: CancellationToken::new(),
            traffic: Traffic::default(),
            backups: Arc::new(Semaphore::new(1)),
            bus,
            store,
            dataset,
            clock,
            limiter,
            settings,
            metrics,
        });
        registry.register_collector(Box::new(metrics::State(Arc::downgrade(&gateway))));
        health::start(&gateway);
        signer_clock::start(&gateway);
        admin::start_answering(&gateway);
        gateway.start_feeding(checkpoints);
        gateway
    }

    fn start_feeding(self: &Arc<Self>, checkpoints: &[Checkpoint]) {
        let (gateway, mut follower) = (self.clone(), self.bus.follow(checkpoints));
        let doorkeeper = access::Doorkeeper::start(self.clone());
        tokio::spawn(async move {
            while let Some(step) = follower.next().await {
                doorkeeper.learn(&step);
                gateway.channels.learn(&step);
                gateway.hub.publish(&step);
                let now_ms = gateway.clock.now_ms();
                gateway.watchdog.time_arrival(&step.events, now_ms);
                gateway.traffic.learn(&step, now_ms);
            }
        });
        let (gateway, mut typing) = (self.clone(), self.bus.subscribe());
        tokio::spawn(async move {
            while let Some(typing) = typing.recv().await {
                gateway.hub.show_typing(&typing);
            }
        });
        tokio::spawn(acks::keep_storing(self.clone()));
        presence::start_links(self);
    }

    /// How far the lanes have committed, which is at least as far as any `ok` so far.
    async fn committed(&self) -> tidings_store::Result<Cursor> {
        let checkpoints = self.store.checkpoints(&self.dataset).await?;
        Ok(self.dataset.place(checkpoints.iter().map(|checkpoint| checkpoint.last_id)))
    }

    /// From the cache, once it has heard of all that is committed: it must not serve a deleted post.
    async fn current_channels(
        &self,
        channels: Vec<ConversationId>,
    ) -> tidings_store::Result<Vec<Arc<Recent>>> {
        if !channels.is_empty() {
            let committed = self.committed().await?;
            let reached = tokio::time::timeout(HEARING, self.hub.reach(&committed)).await;
            reached.map_err(|_| {
                tidings_store::Error::Unavailable("this gateway is behind the lanes".into())
            })?;
        }
        self.channels.recent(channels).await
    }

    /// With 1012, and spread over `time` so that they do not all return at once.
    async fn close_all(&self, time: Duration, longest_pause: Duration) {
        let outboxes = self.hub.outboxes();
        let pause = (time / outboxes.len().max(1) as u32).min(longest_pause);
        let mut due = tokio::time::Instant::now();
        for outbox in outboxes {
            tokio::time::sleep_until(due).await;
            outbox.close(Close::DRAINING);
            due += pause;
        }
    }

    /// Closes every connection within `time`, and stores what they leave.
    pub async fn shut_down(&self, time: Duration) {
        self.draining.cancel();
        self.sockets.close();
        self.close_all(time, SHUTDOWN_PAUSE).await;
        drop(tokio::time::timeout(LAST_CLOSE, self.sockets.wait()).await);
        let last_writes = async { tokio::join!(self.acks.stored(), self.presences.reported()) };
        drop(tokio::time::timeout(LAST_WRITES, last_writes).await);
    }
}

/// Clients learn nothing of the cause, which may name hosts and paths.
fn unavailable(cause: tidings_store::Error) -> Error {
    if let tidings_store::Error::Unreadable(_) = cause {
        return Error::unreadable();
    }
    tracing::debug!("a read failed: {cause}");
    ErrorCode::Unavailable.because("storage is not working")
}

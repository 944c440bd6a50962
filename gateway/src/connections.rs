//! This node's connections as a whole: how many there are, and closing them all.

use std::{sync::Arc, time::Duration};

use prometheus_client::{metrics::gauge::Gauge, registry::Registry};
use tidings_protocol::{Name, UserId};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    close::Close,
    hub::{Hub, Outbox},
};

/// The longest pause between closing two connections in a shutdown.
const SHUTDOWN_PAUSE: Duration = Duration::from_millis(5);
/// How long a shutdown waits for the connections to finish their last requests.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Connections {
    hub: Arc<Hub>,
    max: usize,
    /// Counts the connections that have said `hello`.
    count: Gauge,
    /// Has one task for each WebSocket, whether or not it has said `hello`.
    sockets: TaskTracker,
    draining: CancellationToken,
}

impl Connections {
    pub(crate) fn new(hub: Arc<Hub>, max: usize, registry: &mut Registry) -> Self {
        let count = Gauge::default();
        registry.register("connections", "Connections that have said hello", count.clone());
        Self { hub, max, count, sockets: TaskTracker::new(), draining: CancellationToken::new() }
    }

    pub fn count(&self) -> u64 {
        self.count.get() as u64
    }

    pub fn max(&self) -> u64 {
        self.max as u64
    }

    /// Lists the device of each of a user's connections, and when it said `hello`.
    pub fn of_user(&self, user: &UserId) -> Vec<(Option<Name>, u64)> {
        self.hub.outboxes_of(user).iter().map(|one| (one.device.clone(), one.since)).collect()
    }

    pub(crate) fn spawn(&self, socket: impl Future<Output = ()> + Send + 'static) {
        self.sockets.spawn(socket);
    }

    pub(crate) fn is_over_limit(&self) -> bool {
        self.sockets.len() > self.max
    }

    pub(crate) fn join(&self, user: &UserId, device: Option<Name>, now_ms: u64) -> Arc<Outbox> {
        let outbox = self.hub.join(user, device, now_ms);
        // A drain closes only the connections that had joined when it began.
        if self.is_draining() {
            outbox.close(Close::DRAINING);
        }
        self.count.inc();
        outbox
    }

    pub(crate) fn leave(&self, outbox: &Outbox) {
        self.hub.leave(outbox);
        self.count.dec();
    }

    pub fn is_draining(&self) -> bool {
        self.draining.is_cancelled()
    }

    pub(crate) async fn until_draining(&self) {
        self.draining.cancelled().await;
    }

    /// Refuses new connections at once, and closes the existing ones over `time`.
    pub fn begin_draining(self: &Arc<Self>, time: Duration) {
        self.draining.cancel();
        let connections = self.clone();
        tokio::spawn(async move { connections.close_all(time, time).await });
    }

    pub(crate) async fn shut_down(&self, time: Duration) {
        self.draining.cancel();
        self.sockets.close();
        self.close_all(time, SHUTDOWN_PAUSE).await;
        drop(timeout(CLOSE_TIMEOUT, self.sockets.wait()).await);
    }

    /// The closes are spread over `time`, so that the clients do not all reconnect at once.
    async fn close_all(&self, time: Duration, longest_pause: Duration) {
        let outboxes = self.hub.outboxes();
        let pause = (time / outboxes.len().max(1) as u32).min(longest_pause);
        let mut due = Instant::now();
        for outbox in outboxes {
            sleep_until(due).await;
            outbox.close(Close::DRAINING);
            due += pause;
        }
    }
}

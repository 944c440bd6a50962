//! The simulated clock, database, journals and network, and the unreliable links to them.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::oneshot, time::timeout};

use crate::{journal::Entries, network::NetworkState, tables::Tables};

/// The unit of simulated time. A message takes at least one, so a crash can fall between any two.
pub const TICK: Duration = Duration::from_millis(10);
pub const SECOND: u64 = 100;
/// Longer than a lease.
const LONGEST_DELAY: u64 = 4 * SECOND;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(1);
const NEVER: u64 = u64::MAX;

type Action = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub struct World {
    pub tables: Mutex<Tables>,
    /// By lane.
    pub journals: Mutex<BTreeMap<u16, Entries>>,
    pub network: Mutex<NetworkState>,
    schedule: Mutex<Schedule>,
}

#[derive(Default)]
struct Schedule {
    now: u64,
    actions: BTreeMap<u64, Vec<Action>>,
}

impl World {
    pub fn now(&self) -> u64 {
        self.schedule.lock().now
    }

    pub fn at(&self, tick: u64, action: impl FnOnce() + Send + 'static) {
        self.schedule.lock().actions.entry(tick).or_default().push(Box::new(action));
    }

    pub fn tick(&self) {
        let mut schedule = self.schedule.lock();
        let now = schedule.now + 1;
        schedule.now = now;
        let actions = schedule.actions.remove(&now);
        drop(schedule);
        actions.into_iter().flatten().for_each(|action| action());
    }
}

/// The probability of each fault, for each message on a link.
#[derive(Clone, Copy, Debug, Default)]
pub struct LinkFaults {
    pub loss: f64,
    pub delay: f64,
    pub repeat: f64,
    /// The node is told that it is alone, and so takes every lane and shard from its owner.
    pub sees_only_itself: bool,
}

/// One node's connection to everything outside it.
#[derive(Clone)]
pub struct Link {
    pub world: Arc<World>,
    pub faults: Arc<Mutex<LinkFaults>>,
}

impl Link {
    /// Draws the latency of one message, in ticks. `None` if the message is lost.
    pub fn latency(&self) -> Option<u64> {
        let LinkFaults { loss, delay, .. } = *self.faults.lock();
        let longest = if rand::random_bool(delay) { LONGEST_DELAY } else { 2 };
        (!rand::random_bool(loss)).then(|| rand::random_range(1..=longest))
    }

    /// A lost message is scheduled for never. Dropping it would tell the task that waits for it.
    pub fn send(&self, action: impl FnOnce() + Send + 'static) {
        self.world.at(self.latency().map_or(NEVER, |ticks| self.world.now() + ticks), action);
    }

    /// Sends a request to a server. After `None`, it may have been carried out, or may be later.
    pub async fn ask<T: Send + 'static>(
        &self,
        request: impl FnOnce(&World) -> T + Send + 'static,
    ) -> Option<T> {
        let ((answer, receiver), back) = (oneshot::channel(), self.clone());
        self.send(move || {
            let outcome = request(&back.world);
            back.send(move || drop(answer.send(outcome)));
        });
        timeout(REQUEST_TIMEOUT, receiver).await.ok()?.ok()
    }
}

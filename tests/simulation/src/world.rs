//! All that is outside the nodes, and the links that carry things there late or never.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::oneshot, time::timeout};

use crate::{journal::Entries, network::Exchange, tables::Tables};

/// Time is counted in these. Every trip takes one at least, so a crash can come between any two.
pub const TICK: Duration = Duration::from_millis(10);
pub const SECOND: u64 = 100;
/// Longer than a lease.
const LONGEST_DELAY: u64 = 4 * SECOND;
const PATIENCE: Duration = Duration::from_secs(1);
const NEVER: u64 = u64::MAX;

type CommitNotification = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub struct World {
    pub tables: Mutex<Tables>,
    /// By lane.
    pub journals: Mutex<BTreeMap<u16, Entries>>,
    pub exchange: Mutex<Exchange>,
    schedule: Mutex<Schedule>,
}

#[derive(Default)]
struct Schedule {
    now: u64,
    steps: BTreeMap<u64, Vec<CommitNotification>>,
}

impl World {
    pub fn now(&self) -> u64 {
        self.schedule.lock().now
    }

    pub fn at(&self, tick: u64, step: impl FnOnce() + Send + 'static) {
        self.schedule.lock().steps.entry(tick).or_default().push(Box::new(step));
    }

    pub fn tick(&self) {
        let mut schedule = self.schedule.lock();
        let now = schedule.now + 1;
        schedule.now = now;
        let steps = schedule.steps.remove(&now);
        drop(schedule);
        steps.into_iter().flatten().for_each(|step| step());
    }
}

/// The chances for each trip over a link.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weather {
    pub loss: f64,
    pub delay: f64,
    pub repeat: f64,
    /// The node is told that it is alone, and so takes every lane and shard from its owner.
    pub is_misled: bool,
}

/// One node's way to everything else.
#[derive(Clone)]
pub struct Link {
    pub world: Arc<World>,
    pub weather: Arc<Mutex<Weather>>,
}

impl Link {
    /// How long a trip that begins now takes. `None` if it is lost.
    pub fn trip(&self) -> Option<u64> {
        let Weather { loss, delay, .. } = *self.weather.lock();
        let longest = if rand::random_bool(delay) { LONGEST_DELAY } else { 2 };
        (!rand::random_bool(loss)).then(|| rand::random_range(1..=longest))
    }

    /// What is lost is kept, so that whoever waits for it is not told.
    pub fn send(&self, step: impl FnOnce() + Send + 'static) {
        self.world.at(self.trip().map_or(NEVER, |ticks| self.world.now() + ticks), step);
    }

    /// A request to a server. After `None` it may have been done, or may still be.
    pub async fn ask<T: Send + 'static>(
        &self,
        request: impl FnOnce(&World) -> T + Send + 'static,
    ) -> Option<T> {
        let ((answer, answered), back) = (oneshot::channel(), self.clone());
        self.send(move || {
            let outcome = request(&back.world);
            back.send(move || drop(answer.send(outcome)));
        });
        timeout(PATIENCE, answered).await.ok()?.ok()
    }
}

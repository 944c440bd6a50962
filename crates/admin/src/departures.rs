//! Remembers the nodes that have left lately, since what only they counted has left with them.

use std::sync::Arc;

use parking_lot::Mutex;
use tidings_bus::Bus;
use tidings_idgen::Clock;

use crate::traffic::{LONGEST_WINDOW_MS, SLOT_MS};

/// Each node's name, with the time at which it was missed.
pub struct Departures(Arc<Mutex<Vec<(String, u64)>>>);

impl Departures {
    pub fn watch(bus: &Bus, clock: Clock) -> Self {
        let (departures, mut roster) = (Self(Arc::default()), bus.watch_roster());
        let (left, mut known) = (departures.0.clone(), roster.borrow_and_update().nodes.clone());
        tokio::spawn(async move {
            while roster.changed().await.is_ok() {
                let (live, now_ms) = (roster.borrow_and_update().nodes.clone(), clock.now_ms());
                let gone = known.into_iter().filter(|old| live.iter().all(|one| one.id != old.id));
                let mut left = left.lock();
                left.retain(|(_, at)| now_ms.abs_diff(*at) <= LONGEST_WINDOW_MS + SLOT_MS);
                left.extend(gone.map(|node| (node.name, now_ms)));
                known = live;
            }
        });
        departures
    }

    pub fn names_since(&self, since_ms: u64) -> Vec<String> {
        let left = self.0.lock();
        left.iter().filter(|(_, at)| *at >= since_ms).map(|(name, _)| name.clone()).collect()
    }
}

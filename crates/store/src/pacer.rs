//! Makes background work give way to live traffic.
//!
//! Work is done in small steps. While the node serves anybody, each step is followed by a rest that
//! is a multiple of its length. So the slower the store answers, the less it is asked.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, sleep_until, timeout_at},
};

/// The node counts as busy for this long after a live request.
const BUSY_FOR: Duration = Duration::from_secs(1);
/// Background work takes a tenth of a busy node's time.
const REST_PER_WORK: u32 = 9;
/// A step that waited for a failover says nothing about the load.
const LONGEST_REST: Duration = Duration::from_secs(1);
/// Steps that start after the same rest share their commits, and one that hangs stops no other.
const STEPS_AT_ONCE: usize = 4;

/// All of a node's jobs share one pacer.
pub struct Pacer {
    busy_until: Mutex<Option<Instant>>,
    rest_until: Mutex<Option<Instant>>,
    turns: Semaphore,
}

impl Default for Pacer {
    fn default() -> Self {
        let turns = Semaphore::new(STEPS_AT_ONCE);
        Self { busy_until: Mutex::default(), rest_until: Mutex::default(), turns }
    }
}

impl Pacer {
    pub fn note_live_traffic(&self) {
        *self.busy_until.lock() = Some(Instant::now() + BUSY_FOR);
    }

    pub fn is_busy(&self) -> bool {
        self.busy_until.lock().is_some_and(|until| Instant::now() < until)
    }

    /// Runs a step when its turn comes, which is at once on an idle node. A step must not contain
    /// another.
    pub async fn step<T>(&self, step: impl Future<Output = T>) -> T {
        let _turn = self.turn().await;
        self.measure(step).await
    }

    /// Like [`Self::step`], for work that somebody waits for. It starts by `deadline` at the latest.
    pub async fn step_by<T>(&self, deadline: Instant, step: impl Future<Output = T>) -> T {
        let _turn = timeout_at(deadline, self.turn()).await;
        self.measure(step).await
    }

    async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        if !self.is_busy() {
            return None;
        }
        let turn = self.turns.acquire().await.ok();
        // Each running step may lengthen the rest. The wait is bounded, so that no step starves.
        for _ in 0..STEPS_AT_ONCE {
            let until = self.rest_until.lock().filter(|until| Instant::now() < *until);
            let Some(until) = until else { break };
            sleep_until(until).await;
        }
        turn
    }

    async fn measure<T>(&self, step: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let outcome = step.await;
        let until = Instant::now() + (began.elapsed() * REST_PER_WORK).min(LONGEST_REST);
        let mut rest_until = self.rest_until.lock();
        *rest_until = rest_until.max(Some(until));
        outcome
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use futures_util::{FutureExt, future::join_all};
    use tokio::time::sleep;

    use super::*;

    const STEP: Duration = Duration::from_millis(5);

    fn resting(is_busy: bool) -> Pacer {
        let (pacer, later) = (Pacer::default(), Instant::now() + Duration::from_secs(3600));
        *pacer.rest_until.lock() = Some(later);
        *pacer.busy_until.lock() = is_busy.then_some(later);
        pacer
    }

    #[tokio::test]
    async fn only_a_busy_node_rests_and_a_deadline_ends_the_wait() {
        assert_eq!(resting(false).step(ready(1)).now_or_never(), Some(1));
        assert_eq!(resting(true).step(ready(1)).now_or_never(), None);
        assert_eq!(resting(true).step_by(Instant::now(), ready(1)).await, 1);
    }

    #[tokio::test]
    async fn jobs_share_their_rests_and_pass_a_step_that_hangs() {
        let (pacer, began) = (resting(true), Instant::now());
        pacer.rest_until.lock().take();
        let jobs = (0..2 * STEPS_AT_ONCE).map(|_| pacer.step(async { sleep(STEP).await }));
        tokio::select! {
            biased;
            () = pacer.step(pending()) => {}
            _ = join_all(jobs) => {}
        }
        // Beside the one that hangs, these steps need three rounds.
        assert!(began.elapsed() >= STEP * (3 + 2 * REST_PER_WORK));
    }
}

//! Wakes the readers of a log a few at a time.
//!
//! Waking all of a large audience at once would put its socket writes ahead of everybody else's
//! work. A connection that waits for its turn loses nothing, and then writes more events at once.

use std::{sync::Arc, thread, time::Duration};

use tokio::{runtime::Handle, sync::mpsc, task::yield_now, time::Instant};

use super::outbox::Outbox;

/// Giving way takes time too, so a larger audience is woken in larger steps.
const USUAL_STEPS: usize = 128;
/// A step is at most about a quarter of a millisecond of socket writes.
const MOST_WAKES_PER_THREAD: usize = 8;
/// The store's writer hands the core back sooner than this after a usual commit.
const SHORT_TURN: Duration = Duration::from_millis(1);
/// How many times as long as a long turn the core is then kept.
const BACKOFF: u32 = 50;

pub struct PacedWaker(mpsc::UnboundedSender<Vec<Arc<Outbox>>>);

impl PacedWaker {
    pub fn start() -> Self {
        let (sender, mut waiting) = mpsc::unbounded_channel::<Vec<Arc<Outbox>>>();
        let threads = Handle::current().metrics().num_workers();
        tokio::spawn(async move {
            let mut core = SharedCore { kept_until: Instant::now() };
            while let Some(outboxes) = waiting.recv().await {
                let step = outboxes.len().div_ceil(USUAL_STEPS);
                for some in outboxes.chunks(step.clamp(threads, threads * MOST_WAKES_PER_THREAD)) {
                    some.iter().for_each(|outbox| outbox.wake());
                    yield_now().await;
                    core.offer(Instant::now, thread::yield_now);
                }
            }
        });
        Self(sender)
    }

    /// An outbox comes here only when its queue was empty, which bounds how many wait.
    pub fn wake(&self, outboxes: Vec<Arc<Outbox>>) {
        if !outboxes.is_empty() {
            // The task ends only with the runtime.
            drop(self.0.send(outboxes));
        }
    }
}

/// Lets other threads use the core between steps. Where cores are few, the kernel would otherwise
/// keep the store's writer, and so everybody's commits, waiting until the last socket is written.
struct SharedCore {
    kept_until: Instant,
}

impl SharedCore {
    /// A thread that is always busy takes a whole time slice at every offer, so a long turn ends
    /// the offers for a while.
    fn offer(&mut self, now: impl Fn() -> Instant, give_way: impl FnOnce()) {
        let began = now();
        if began >= self.kept_until {
            give_way();
            let turn = now() - began;
            if turn > SHORT_TURN {
                self.kept_until = began + turn * BACKOFF;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn short_turns_are_always_offered_and_a_busy_neighbour_gets_a_fiftieth_of_the_time() {
        for (turn_us, expected_offers) in [(100, 10_000), (4000, 6)] {
            let (now, mut offers) = (Cell::new(Instant::now()), 0);
            let pass = |us| now.set(now.get() + Duration::from_micros(us));
            let mut core = SharedCore { kept_until: now.get() };
            for _ in 0..10_000 {
                pass(100);
                let give_way = || {
                    pass(turn_us);
                    offers += 1;
                };
                core.offer(|| now.get(), give_way);
            }
            assert_eq!(offers, expected_offers);
        }
    }
}

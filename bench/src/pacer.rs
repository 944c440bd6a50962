//! When a connection sends.

use std::{
    task::{Context, Poll},
    thread,
    time::{Duration, Instant},
};

use tokio::sync::mpsc;

/// Sends that may wait for one blocked socket before they hold up the whole schedule.
const WAITING_SENDS: usize = 1024;
/// At high rates, waking for every message would cost more than sending it.
const SHORTEST_SLEEP: Duration = Duration::from_micros(100);

pub enum Pacer {
    /// Closed loop: a message that is answered and has reached everybody frees a slot for the next.
    Closed { free_slots: u32, end: Duration },
    /// Open loop: sends are due on a schedule, however slow the server is.
    Open(mpsc::Receiver<Duration>),
}

impl Pacer {
    /// The time at which the next send was due, if one is.
    pub fn next_due(
        &mut self,
        now: impl FnOnce() -> Duration,
        context: &mut Context<'_>,
    ) -> Option<Duration> {
        match self {
            Self::Closed { free_slots, end } => {
                *free_slots = free_slots.checked_sub(1)?;
                Some(now()).filter(|now| now < end)
            }
            Self::Open(schedule) => match schedule.poll_recv(context) {
                Poll::Ready(due) => due,
                Poll::Pending => None,
            },
        }
    }

    /// Frees a slot, and returns whether that lets a message be sent.
    pub fn free_slot(&mut self) -> bool {
        let Self::Closed { free_slots, .. } = self else { return false };
        *free_slots += 1;
        true
    }
}

/// Evenly spaced sends, from time zero until `end`.
#[derive(Clone, Copy)]
pub struct Schedule {
    pub per_second: u32,
    pub end: Duration,
}

impl Schedule {
    pub fn sends(self) -> u64 {
        (self.end * self.per_second).as_secs()
    }

    fn due(self, index: u64) -> Duration {
        Duration::from_secs(index) / self.per_second
    }

    /// Assigns the sends to the connections round-robin. It uses a thread because tokio's timers
    /// round up to a millisecond, which would count as the server's latency.
    pub fn start(self, connections: u32, started: Instant) -> Vec<Pacer> {
        let (senders, pacers): (Vec<_>, _) = (0..connections)
            .map(|_| mpsc::channel(WAITING_SENDS))
            .map(|(sender, receiver)| (sender, Pacer::Open(receiver)))
            .unzip();
        thread::spawn(move || {
            for (index, sender) in (0..self.sends()).zip(senders.iter().cycle()) {
                let due = self.due(index);
                if let Some(wait) = due.checked_sub(started.elapsed()) {
                    thread::sleep(wait.max(SHORTEST_SLEEP));
                }
                if sender.blocking_send(due).is_err() {
                    return;
                }
            }
        });
        pacers
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use super::*;

    const MS: Duration = Duration::from_millis(1);

    #[test]
    fn a_closed_loop_keeps_to_its_room_and_stops_at_the_end() {
        let context = &mut Context::from_waker(Waker::noop());
        let mut pacer = Pacer::Closed { free_slots: 2, end: MS * 9 };
        assert_eq!([MS; 3].map(|now| pacer.next_due(|| now, context)), [Some(MS), Some(MS), None]);
        assert!(pacer.free_slot() && pacer.free_slot());
        assert_eq!([MS, MS * 9].map(|now| pacer.next_due(|| now, context)), [Some(MS), None]);
    }

    #[test]
    fn an_open_loop_deals_out_the_intended_times_not_the_actual_ones() {
        let pacers = Schedule { per_second: 1000, end: MS * 5 }.start(2, Instant::now());
        let assigned = pacers.into_iter().map(|pacer| {
            let Pacer::Open(mut schedule) = pacer else { panic!("a closed loop") };
            std::iter::from_fn(|| schedule.blocking_recv()).collect::<Vec<_>>()
        });
        assert_eq!(
            assigned.collect::<Vec<_>>(),
            [vec![Duration::ZERO, MS * 2, MS * 4], vec![MS, MS * 3]]
        );
    }
}

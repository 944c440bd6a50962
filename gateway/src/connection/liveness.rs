//! When to ping, when to send a heartbeat and when to give up. Clients need no timer of their own.

use std::time::Duration;

use tokio::time::Instant;

#[derive(Debug, PartialEq, Eq)]
pub enum TimerAction {
    GiveUp,
    Ping,
    /// Browsers do not show pings to scripts, so a ping does not count as writing.
    Heartbeat,
    NothingUntil(Instant),
}

pub struct Liveness {
    heartbeat: Duration,
    idle_timeout: Duration,
    pub last_read: Instant,
    pub last_write: Instant,
    last_ping: Instant,
}

impl Liveness {
    pub fn new(heartbeat: Duration, idle_timeout: Duration, now: Instant) -> Self {
        Self { heartbeat, idle_timeout, last_read: now, last_write: now, last_ping: now }
    }

    /// Returns the next action that is due, and records it as done.
    pub fn next_action(&mut self, now: Instant) -> TimerAction {
        let give_up = self.last_read + self.idle_timeout;
        let ping = self.last_read.max(self.last_ping) + self.heartbeat.min(self.idle_timeout / 2);
        let heartbeat = self.last_write + self.heartbeat;
        if now >= give_up {
            TimerAction::GiveUp
        } else if now >= ping {
            self.last_ping = now;
            TimerAction::Ping
        } else if now >= heartbeat {
            self.last_write = now;
            TimerAction::Heartbeat
        } else {
            TimerAction::NothingUntil(give_up.min(ping).min(heartbeat))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is due in the first two minutes, by second.
    fn timeline(answers_pings: bool) -> Vec<(u64, TimerAction)> {
        let start = Instant::now();
        let (mut liveness, mut now) =
            (Liveness::new(Duration::from_secs(25), Duration::from_secs(60), start), start);
        let mut seen = Vec::new();
        while now < start + Duration::from_secs(120)
            && !matches!(seen.last(), Some((_, TimerAction::GiveUp)))
        {
            match liveness.next_action(now) {
                TimerAction::NothingUntil(next) => now = next,
                TimerAction::Ping if answers_pings => liveness.last_read = now,
                action => seen.push(((now - start).as_secs(), action)),
            }
        }
        seen
    }

    #[test]
    fn a_peer_that_only_answers_pings_stays_and_gets_heartbeats() {
        assert_eq!(
            timeline(true),
            [25, 50, 75, 100].map(|second| (second, TimerAction::Heartbeat))
        );
    }

    #[test]
    fn a_silent_peer_is_pinged_twice_and_then_dropped() {
        let expected = [
            (25, TimerAction::Ping),
            (25, TimerAction::Heartbeat),
            (50, TimerAction::Ping),
            (50, TimerAction::Heartbeat),
            (60, TimerAction::GiveUp),
        ];
        assert_eq!(timeline(false), expected);
    }
}

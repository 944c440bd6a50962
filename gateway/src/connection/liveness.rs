//! When to ping, when to send a heartbeat and when to give up. Clients need no timer of their own.

use std::time::Duration;

use tokio::time::Instant;

#[derive(Debug, PartialEq, Eq)]
pub enum Due {
    GiveUp,
    Ping,
    /// Browsers do not show pings to scripts, so a ping does not count as writing.
    Heartbeat,
    NothingUntil(Instant),
}

pub struct Liveness {
    heartbeat: Duration,
    idle_timeout: Duration,
    pub heard: Instant,
    pub wrote: Instant,
    pinged: Instant,
}

impl Liveness {
    pub fn new(heartbeat: Duration, idle_timeout: Duration, now: Instant) -> Self {
        Self { heartbeat, idle_timeout, heard: now, wrote: now, pinged: now }
    }

    /// What is returned counts as done.
    pub fn due(&mut self, now: Instant) -> Due {
        let give_up = self.heard + self.idle_timeout;
        let ping = self.heard.max(self.pinged) + self.heartbeat.min(self.idle_timeout / 2);
        let heartbeat = self.wrote + self.heartbeat;
        if now >= give_up {
            Due::GiveUp
        } else if now >= ping {
            self.pinged = now;
            Due::Ping
        } else if now >= heartbeat {
            self.wrote = now;
            Due::Heartbeat
        } else {
            Due::NothingUntil(give_up.min(ping).min(heartbeat))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is due in the first two minutes, by second.
    fn timeline(answers_pings: bool) -> Vec<(u64, Due)> {
        let start = Instant::now();
        let (mut liveness, mut now) =
            (Liveness::new(Duration::from_secs(25), Duration::from_secs(60), start), start);
        let mut seen = Vec::new();
        while now < start + Duration::from_secs(120)
            && !matches!(seen.last(), Some((_, Due::GiveUp)))
        {
            match liveness.due(now) {
                Due::NothingUntil(next) => now = next,
                Due::Ping if answers_pings => liveness.heard = now,
                due => seen.push(((now - start).as_secs(), due)),
            }
        }
        seen
    }

    #[test]
    fn a_peer_that_only_answers_pings_stays_and_gets_heartbeats() {
        assert_eq!(timeline(true), [25, 50, 75, 100].map(|second| (second, Due::Heartbeat)));
    }

    #[test]
    fn a_silent_peer_is_pinged_twice_and_then_dropped() {
        let expected = [
            (25, Due::Ping),
            (25, Due::Heartbeat),
            (50, Due::Ping),
            (50, Due::Heartbeat),
            (60, Due::GiveUp),
        ];
        assert_eq!(timeline(false), expected);
    }
}

//! Keeps a connection clear of the server's flood guard, which counts refused requests.

use std::time::{Duration, Instant};

/// Each refusal costs this much time, which allows half of the guard's 200 a second.
const REFUSAL_COST: Duration = Duration::from_millis(10);
/// This allows a burst of 500, against the guard's 2,000. The requests in flight can add little
/// more than 128.
const BURST_ALLOWANCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct FloodBudget {
    repaid_at: Option<Instant>,
}

impl FloodBudget {
    pub fn refused(&mut self, now: Instant) {
        self.repaid_at = Some(self.repaid_at.map_or(now, |at| at.max(now)) + REFUSAL_COST);
    }

    /// When requests may go out again, if not now.
    pub fn blocked_until(&self, now: Instant) -> Option<Instant> {
        self.repaid_at?.checked_sub(BURST_ALLOWANCE).filter(|open_at| *open_at > now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_refusals_get_a_burst_and_then_a_hundred_a_second() {
        let (mut budget, start) = (FloodBudget::default(), Instant::now());
        let mut now = start;
        for refusal in 0..1501 {
            now = budget.blocked_until(now).unwrap_or(now);
            assert_eq!(now == start, refusal <= 500);
            budget.refused(now);
        }
        assert_eq!(now - start, Duration::from_secs(10));
    }
}

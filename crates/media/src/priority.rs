//! How far a child gives way to the server.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

/// An idle child is starved if it runs for less than a tenth of this time, as a low one would.
const PATIENCE: Duration = Duration::from_secs(2);
/// A machine that starved one child would starve the next, so for this long none is idle.
const MEMORY: Duration = Duration::from_secs(60);
const LOW_NICENESS: i32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Priority {
    /// Any other thread takes the core at once. On a full machine the child hardly runs.
    Idle,
    /// The child gets about a tenth of a busy core, but a message may wait for its time slice.
    Low,
}

impl Priority {
    pub fn at(now: Instant, last_starved: Option<Instant>) -> Self {
        let is_crowded = last_starved.is_some_and(|then| now < then + MEMORY);
        if cfg!(target_os = "linux") && !is_crowded { Self::Idle } else { Self::Low }
    }

    /// There is no way back without privileges. A sandbox may forbid it, which only costs messages
    /// some latency.
    pub fn adopt(self) {
        let _ = rustix::process::setpriority_process(None, LOW_NICENESS);
        #[cfg(target_os = "linux")]
        if self == Self::Idle {
            use thread_priority::{
                NormalThreadSchedulePolicy, ThreadPriority, ThreadSchedulePolicy,
                set_thread_priority_and_policy, thread_native_id,
            };
            let policy = ThreadSchedulePolicy::Normal(NormalThreadSchedulePolicy::Idle);
            let _ = set_thread_priority_and_policy(thread_native_id(), ThreadPriority::Min, policy);
        }
    }
}

/// Ends when the child is starved. A child that only has much to do is left to finish.
pub async fn starvation(pid: Option<u32>) {
    let mut before = Duration::ZERO;
    loop {
        sleep(PATIENCE).await;
        match pid.and_then(processor_time) {
            Some(used) if used >= before + PATIENCE / 10 => before = used,
            _ => return,
        }
    }
}

fn processor_time(pid: u32) -> Option<Duration> {
    let figures = std::fs::read_to_string(format!("/proc/{pid}/schedstat")).ok()?;
    figures.split(' ').next()?.parse().ok().map(Duration::from_nanos)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn children_are_idle_again_a_minute_after_one_was_starved() {
        let then = Instant::now();
        let after = |seconds| Priority::at(then + Duration::from_secs(seconds), Some(then));
        assert_eq!(Priority::at(then, None), Priority::Idle);
        assert_eq!([after(59), after(60)], [Priority::Low, Priority::Idle]);
    }
}

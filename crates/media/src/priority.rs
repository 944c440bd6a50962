//! How far a child gives way to the server.

use std::{io, thread, time::Duration};

use tokio::{
    process::{Child, Command},
    runtime::Handle,
    sync::oneshot,
    time::{Instant, sleep, timeout},
};

/// An idle child is starved if it runs for less than a tenth of this time, as a low one would.
const PATIENCE: Duration = Duration::from_secs(2);
/// A machine that starved one child would starve the next, so for this long none is idle.
const MEMORY: Duration = Duration::from_secs(60);
const LOW_NICENESS: i32 = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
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

    /// Returns nothing if an idle child is starved before it has started.
    pub async fn spawn(self, mut command: Command) -> Option<io::Result<Child>> {
        if self == Self::Low {
            return Some(command.spawn());
        }
        // Loading the program would hold up a message for a millisecond, so the child inherits its
        // policy from a thread. That thread then ends, since there is no way back.
        let (runtime, (sender, child)) = (Handle::current(), oneshot::channel());
        let started = thread::Builder::new().spawn(move || {
            let _runtime = runtime.enter();
            make_thread_idle();
            drop(sender.send(command.spawn()));
        });
        match started {
            Ok(_) => timeout(PATIENCE, child).await.ok()?.ok(),
            Err(cause) => Some(Err(cause)),
        }
    }
}

/// A sandbox may forbid this or the idle policy, which only costs messages some latency.
pub fn lower_own() {
    let _ = rustix::process::setpriority_process(None, LOW_NICENESS);
}

fn make_thread_idle() {
    #[cfg(target_os = "linux")]
    {
        use thread_priority::{
            NormalThreadSchedulePolicy, ThreadPriority, ThreadSchedulePolicy,
            set_thread_priority_and_policy, thread_native_id,
        };
        let policy = ThreadSchedulePolicy::Normal(NormalThreadSchedulePolicy::Idle);
        let _ = set_thread_priority_and_policy(thread_native_id(), ThreadPriority::Min, policy);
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

    #[tokio::test]
    async fn a_child_that_keeps_running_is_not_starved_but_one_that_does_not_run_is() {
        let start = |script| Command::new("sh").args(["-c", script]).kill_on_drop(true).spawn();
        let (busy, still) =
            (start("while :; do :; done").unwrap(), start("exec sleep 60").unwrap());
        let is_starved =
            async |child: &Child| timeout(PATIENCE * 3 / 2, starvation(child.id())).await.is_ok();
        assert_eq!(tokio::join!(is_starved(&busy), is_starved(&still)), (false, true));
    }
}

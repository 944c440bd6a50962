//! Runs the index's heavy work where it gives way to messages.

use std::{
    cell::Cell,
    io,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use tokio::sync::{Semaphore, oneshot};

/// A thread of this niceness gets at most a tenth of a busy core.
#[cfg(target_os = "linux")]
const NICENESS: i32 = 10;
const LONGEST_RUN: Duration = Duration::from_micros(250);

/// Starts `work` at once, on a thread of its own, since a pool's thread could not get its priority
/// back. The threads that tantivy starts from there inherit the low priority.
pub fn spawn<T: Send + 'static, F: FnOnce() -> tantivy::Result<T> + Send + 'static>(
    work: F,
) -> impl Future<Output = tantivy::Result<T>> + use<T, F> {
    let (sender, outcome) = oneshot::channel();
    let started = thread::Builder::new().name("tidings-search".into()).spawn(move || {
        // Elsewhere this would lower the whole process. A sandbox may forbid it, which only costs
        // messages some latency.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::setpriority_process(None, NICENESS);
        drop(sender.send(work()));
    });
    async move {
        started?;
        outcome.await.map_err(io::Error::other)?
    }
}

/// Starts `work` once it has one of the `turns`. It needs no polling, so a caller that is busy
/// elsewhere keeps no turn from the others.
pub fn spawn_in_turn<T: Send + 'static, F: FnOnce() -> tantivy::Result<T> + Send + 'static>(
    turns: Arc<Semaphore>,
    work: F,
) -> impl Future<Output = tantivy::Result<T>> + use<T, F> {
    let task = tokio::spawn(async move {
        let _turn = turns.acquire().await;
        spawn(work).await
    });
    async move { task.await.map_err(io::Error::other)? }
}

/// Lets a waiting thread have the core, if this one has run for a while. However low its priority,
/// Linux may leave a thread running until the next timer tick, which can be 4 ms away.
pub fn give_way() {
    thread_local!(static RUNS_SINCE: Cell<Instant> = Cell::new(Instant::now()));
    if RUNS_SINCE.get().elapsed() >= LONGEST_RUN {
        thread::yield_now();
        RUNS_SINCE.set(Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn work_waits_for_a_turn_and_gives_it_back_unpolled() {
        let turns = Arc::new(Semaphore::new(1));
        let free_turns = || {
            let turns = turns.clone();
            move || Ok(turns.available_permits())
        };
        let (began, has_begun) = oneshot::channel();
        let first = spawn_in_turn(turns.clone(), move || Ok(began.send(()).is_ok()));
        has_begun.await.unwrap();
        assert_eq!(spawn_in_turn(turns.clone(), free_turns()).await.unwrap(), 0);
        assert!(first.await.unwrap());
        assert_eq!(turns.available_permits(), 1);
    }
}

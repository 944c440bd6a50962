//! Runs the index's heavy work where it gives way to messages.

use std::{io, thread};

use tokio::sync::oneshot;

/// A thread of this niceness gets about a tenth of a busy core.
#[cfg(target_os = "linux")]
const NICENESS: i32 = 10;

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

//! The threads that compact the tables. Each tier has one, so that a long merge delays no short
//! one. fjall's own workers are not used: they take only one step per ingestion, and stop for good
//! at their first I/O error.

use std::{
    io,
    sync::{
        Arc,
        mpsc::{self, Receiver, RecvTimeoutError, SyncSender, TryRecvError},
    },
    thread,
    time::{Duration, Instant},
};

use super::{engine::Engine, join::JoinOnDrop, tier::Tier};

/// Retries back off, because a failed attempt may have filled the disk for a moment.
const FIRST_RETRY: Duration = Duration::from_secs(2);
const MAX_RETRY: Duration = Duration::from_secs(30);

pub struct Compactor {
    // Fields drop in order: dropping the sender ends the threads one by one, and then they are
    // joined.
    pub due: SyncSender<()>,
    _threads: Vec<JoinOnDrop<()>>,
}

impl Compactor {
    pub fn start(engine: Arc<Engine>) -> io::Result<Self> {
        let mut compactor = Self { due: mpsc::sync_channel(1).0, _threads: Vec::new() };
        for tier in Tier::ALL.into_iter().rev() {
            let ((due, signals), engine) = (mpsc::sync_channel(1), engine.clone());
            let next = std::mem::replace(&mut compactor.due, due);
            let thread = thread::Builder::new()
                .name("tidings-compact".into())
                .spawn(move || run(&engine, tier, &signals, &next))?;
            compactor._threads.push(JoinOnDrop(Some(thread)));
        }
        Ok(compactor)
    }
}

fn run(engine: &Engine, tier: Tier, signals: &Receiver<()>, next: &SyncSender<()>) {
    let mut retry = FIRST_RETRY;
    loop {
        let outcome =
            engine.trees.compact(tier, |table, cause| _ = engine.report_if_damage(table, cause));
        let _: Result<_, _> = next.try_send(());
        let keep_running = match outcome {
            Ok(true) => signals.try_recv() != Err(TryRecvError::Disconnected),
            Ok(false) => {
                retry = FIRST_RETRY;
                signals.recv().is_ok()
            }
            Err(_) if engine.throttle.is_stopped() => false,
            Err(cause) => {
                tracing::error!(
                    "cannot compact the tables, and will try again in {retry:?}: {cause}"
                );
                // A signal must not shorten the backoff, or a full disk would flood the log.
                let until = Instant::now() + retry;
                retry = (retry * 2).min(MAX_RETRY);
                let wait = || signals.recv_timeout(until.saturating_duration_since(Instant::now()));
                std::iter::repeat_with(wait).find_map(Result::err)
                    == Some(RecvTimeoutError::Timeout)
            }
        };
        if !keep_running {
            return;
        }
    }
}

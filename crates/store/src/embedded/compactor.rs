//! The threads that compact the tables: one for each tier, so that a long merge holds up no short one.
//! fjall's own workers take only one step per ingestion, and stop for good at their first I/O error.

use std::{
    io,
    sync::{
        Arc,
        mpsc::{self, Receiver, RecvTimeoutError, SyncSender, TryRecvError},
    },
    thread,
    time::{Duration, Instant},
};

use super::{Shared, tier::Tier, writer::Joined};

/// A failed attempt may have filled the disk for a moment, so attempts grow rarer.
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LAST_RETRY: Duration = Duration::from_secs(30);

pub struct Compactor {
    // Fields drop in order: without a sender the threads end in turn, and are then waited for.
    pub due: SyncSender<()>,
    _threads: Vec<Joined<()>>,
}

impl Compactor {
    pub fn start(shared: Arc<Shared>) -> io::Result<Self> {
        let mut compactor = Self { due: mpsc::sync_channel(1).0, _threads: Vec::new() };
        for tier in Tier::ALL.into_iter().rev() {
            let ((due, signals), shared) = (mpsc::sync_channel(1), shared.clone());
            let next = std::mem::replace(&mut compactor.due, due);
            let thread = thread::Builder::new()
                .name("tidings-compact".into())
                .spawn(move || run(&shared, tier, &signals, &next))?;
            compactor._threads.push(Joined(Some(thread)));
        }
        Ok(compactor)
    }
}

fn run(shared: &Shared, tier: Tier, signals: &Receiver<()>, next: &SyncSender<()>) {
    let mut retry = FIRST_RETRY;
    loop {
        let outcome = shared.trees.compact(tier, |table, cause| _ = shared.notice(table, cause));
        let _: Result<_, _> = next.try_send(());
        let goes_on = match outcome {
            Ok(true) => signals.try_recv() != Err(TryRecvError::Disconnected),
            Ok(false) => {
                retry = FIRST_RETRY;
                signals.recv().is_ok()
            }
            Err(_) if shared.brake.is_stopped() => false,
            Err(cause) => {
                tracing::error!(
                    "cannot compact the tables, and will try again in {retry:?}: {cause}"
                );
                // A signal must not cut the rest short, or a full disk would flood the log.
                let until = Instant::now() + retry;
                retry = (retry * 2).min(LAST_RETRY);
                let wait = || signals.recv_timeout(until.saturating_duration_since(Instant::now()));
                std::iter::repeat_with(wait).find_map(Result::err)
                    == Some(RecvTimeoutError::Timeout)
            }
        };
        if !goes_on {
            return;
        }
    }
}

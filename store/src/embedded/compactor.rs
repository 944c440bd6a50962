//! The thread that compacts the tables. fjall's own workers take only one step per ingestion, and
//! stop for good at their first I/O error.

use std::{
    io,
    sync::{
        Arc,
        mpsc::{self, Receiver, RecvTimeoutError, SyncSender, TryRecvError},
    },
    thread,
    time::Duration,
};

use super::{Shared, writer::Joined};

/// A failed attempt may have filled the disk for a moment, so attempts grow rarer.
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LAST_RETRY: Duration = Duration::from_secs(30);

pub struct Compactor {
    // Fields drop in order: without a sender the thread ends, and is then waited for.
    pub due: SyncSender<()>,
    _thread: Joined<()>,
}

impl Compactor {
    pub fn start(shared: Arc<Shared>) -> io::Result<Self> {
        let (due, signals) = mpsc::sync_channel(1);
        let thread = thread::Builder::new()
            .name("tidings-compact".into())
            .spawn(move || run(&shared, &signals))?;
        Ok(Self { due, _thread: Joined(Some(thread)) })
    }
}

fn run(shared: &Shared, signals: &Receiver<()>) {
    let mut retry = FIRST_RETRY;
    loop {
        let goes_on = match shared.trees.compact() {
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
                let signal = signals.recv_timeout(retry);
                retry = (retry * 2).min(LAST_RETRY);
                signal != Err(RecvTimeoutError::Disconnected)
            }
        };
        if !goes_on {
            return;
        }
    }
}

//! The thread that periodically removes deleted, overwritten and expired rows from every file.
//! Ordinary compaction may never reach them, and a quiet log never fills enough to be flushed.

use std::{
    io,
    sync::{
        Arc,
        mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    },
    thread,
    time::{Duration, Instant},
};

use tidings_schema::tables::Table;

use super::{engine::Engine, join::JoinOnDrop, last_compaction, writer::Flusher};

/// Retries back off, because an attempt may read a whole table.
const FIRST_RETRY: Duration = Duration::from_secs(2);
const MAX_RETRY: Duration = Duration::from_secs(15 * 60);
/// The interval between ticks of the writer. The wall clock is read as often, since a timer does
/// not count the time that a machine is suspended.
const TICK_INTERVAL: Duration = Duration::from_secs(2);

pub struct PeriodicCompactor {
    // Fields drop in order: dropping the sender ends the thread, and then it is joined.
    periods: SyncSender<Duration>,
    _thread: JoinOnDrop<()>,
}

impl PeriodicCompactor {
    /// The thread does nothing until [`Self::set_period`] is called.
    pub fn start(
        engine: Arc<Engine>,
        flusher: Flusher,
        compaction_due: SyncSender<()>,
    ) -> io::Result<Self> {
        let (periods, changes) = mpsc::sync_channel(1);
        let worker = Worker { engine, flusher, compaction_due };
        let thread = thread::Builder::new()
            .name("tidings-purge".into())
            .spawn(move || worker.run(&changes))?;
        Ok(Self { periods, _thread: JoinOnDrop(Some(thread)) })
    }

    pub fn set_period(&self, period: Duration) {
        let _: Result<_, _> = self.periods.send(period);
    }
}

struct Worker {
    engine: Arc<Engine>,
    flusher: Flusher,
    compaction_due: SyncSender<()>,
}

/// One pass over all tables. After a failure it resumes with the tables left, until the next pass
/// is due.
struct Pass {
    began_ms: u64,
    left: Vec<Table>,
}

impl Worker {
    fn run(&self, periods: &Receiver<Duration>) {
        let Ok(mut period) = periods.recv() else { return };
        let (mut last_ms, mut retry) =
            (last_compaction::read(self.engine.folder.path()), FIRST_RETRY);
        let mut unfinished: Option<Pass> = None;
        loop {
            self.flusher.tick();
            let now_ms = self.engine.clock.now_ms();
            let mut wait = until_due(last_ms, now_ms, period).min(TICK_INTERVAL);
            if wait.is_zero() {
                let mut pass = (unfinished.take())
                    .filter(|pass| !until_due(Some(pass.began_ms), now_ms, period).is_zero())
                    .unwrap_or_else(|| Pass { began_ms: now_ms, left: Table::ALL.to_vec() });
                match self.finish(&mut pass) {
                    Ok(()) => (last_ms, retry) = (Some(pass.began_ms), FIRST_RETRY),
                    Err(_) if self.engine.throttle.is_stopped() => return,
                    Err(cause) => {
                        tracing::error!(
                            "cannot take deleted data out of {}, and will try again in {retry:?}: {cause}",
                            self.engine.folder.path().display()
                        );
                        (unfinished, wait) = (Some(pass), retry);
                        retry = (retry * 2).min(period.clamp(FIRST_RETRY, MAX_RETRY));
                    }
                }
            }
            match periods.recv_timeout(wait) {
                Ok(changed) => period = changed,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// Compacts the smallest tables first, since each may free space for the next, and continues
    /// past a table that fails.
    fn finish(&self, pass: &mut Pass) -> io::Result<()> {
        let Engine { trees, clock, throttle, .. } = &*self.engine;
        let (began, mut rewritten) = (Instant::now(), 0);
        let mut outcome = self.flusher.flush(throttle);
        let is_flushed = outcome.is_ok();
        pass.left.sort_by_cached_key(|table| trees.bytes_of(*table));
        for table in std::mem::take(&mut pass.left) {
            throttle.check()?;
            let compacted = trees.of(table).newest().remove_dead_rows(clock.now_ms(), throttle);
            let compacted =
                compacted.inspect_err(|cause| _ = self.engine.report_if_damage(table, cause));
            // Wake the compactor, which skipped this table while it was locked.
            let _: Result<_, _> = self.compaction_due.try_send(());
            rewritten += usize::from(matches!(compacted, Ok(true)));
            pass.left.extend((compacted.is_err() || !is_flushed).then_some(table));
            let named = |cause| io::Error::other(format!("table {}: {cause}", table.shape().name));
            outcome = outcome.and(compacted.map(drop).map_err(named));
        }
        outcome?;
        if rewritten > 0 {
            let took = began.elapsed();
            tracing::info!(tables = rewritten, ?took, "took deleted data out of the data folder");
        }
        last_compaction::record(self.engine.folder.path(), pass.began_ms)
    }
}

/// A compaction is due at once if the last one's time is unknown, or in the future by a wrong
/// clock.
fn until_due(last_ms: Option<u64>, now_ms: u64, period: Duration) -> Duration {
    let since = last_ms.and_then(|last_ms| now_ms.checked_sub(last_ms));
    since.map_or(Duration::ZERO, |since| period.saturating_sub(Duration::from_millis(since)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compaction_is_due_a_period_after_the_last_plausible_one() {
        let wait = |last_ms| until_due(last_ms, 5000, Duration::from_secs(1)).as_millis();
        let lasts = [Some(5000), Some(4300), Some(4000), Some(0), Some(5001), None];
        assert_eq!(lasts.map(wait), [1000, 300, 0, 0, 0, 0]);
    }
}

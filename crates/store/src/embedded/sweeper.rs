//! The thread that, once a period, takes deleted, overwritten and expired rows out of every file.
//! Ordinary compaction may never reach them, and a quiet log never fills.

use std::{
    fs, io,
    path::Path,
    sync::{
        Arc,
        mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    },
    thread,
    time::{Duration, Instant},
};

use tidings_schema::tables::Table;

use super::{
    Shared,
    writer::{Joined, Settler},
};

pub const FILE: &str = "compacted";
/// An attempt may read a whole table, so attempts grow rarer.
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LAST_RETRY: Duration = Duration::from_secs(15 * 60);
/// Between two looks at the log. The clock is read as often, since a timer misses a suspension.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub struct Sweeper {
    // Fields drop in order: without a sender the thread ends, and is then waited for.
    periods: SyncSender<Duration>,
    _thread: Joined<()>,
}

impl Sweeper {
    /// It does nothing until it has a period.
    pub fn start(
        shared: Arc<Shared>,
        settler: Settler,
        compaction_due: SyncSender<()>,
    ) -> io::Result<Self> {
        let (periods, changes) = mpsc::sync_channel(1);
        let sweep = Sweep { shared, settler, compaction_due };
        let thread = thread::Builder::new()
            .name("tidings-sweep".into())
            .spawn(move || sweep.repeat(&changes))?;
        Ok(Self { periods, _thread: Joined(Some(thread)) })
    }

    pub fn set_period(&self, period: Duration) {
        let _: Result<_, _> = self.periods.send(period);
    }
}

struct Sweep {
    shared: Arc<Shared>,
    settler: Settler,
    compaction_due: SyncSender<()>,
}

/// After a failure it is taken up where it was, until the next is due.
struct Round {
    began_ms: u64,
    left: Vec<Table>,
}

impl Sweep {
    fn repeat(&self, periods: &Receiver<Duration>) {
        let Ok(mut period) = periods.recv() else { return };
        let (mut last_ms, mut retry) = (recorded(&self.shared), FIRST_RETRY);
        let mut unfinished: Option<Round> = None;
        loop {
            self.settler.look();
            let now_ms = self.shared.clock.now_ms();
            let mut wait = until_due(last_ms, now_ms, period).min(LONGEST_WAIT);
            if wait.is_zero() {
                let mut round = (unfinished.take())
                    .filter(|round| !until_due(Some(round.began_ms), now_ms, period).is_zero())
                    .unwrap_or_else(|| Round { began_ms: now_ms, left: Table::ALL.to_vec() });
                match self.finish(&mut round) {
                    Ok(()) => (last_ms, retry) = (Some(round.began_ms), FIRST_RETRY),
                    Err(_) if self.shared.brake.is_stopped() => return,
                    Err(cause) => {
                        tracing::error!(
                            "cannot take deleted data out of {}, and will try again in {retry:?}: {cause}",
                            self.shared.folder.path().display()
                        );
                        (unfinished, wait) = (Some(round), retry);
                        retry = (retry * 2).min(period.clamp(FIRST_RETRY, LAST_RETRY));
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

    /// Goes on after a failure, and from small to large: each table may make room for the next.
    fn finish(&self, round: &mut Round) -> io::Result<()> {
        let Shared { trees, clock, brake, .. } = &*self.shared;
        let (began, mut rewritten) = (Instant::now(), 0);
        let mut outcome = self.settler.settle(brake);
        let is_settled = outcome.is_ok();
        round.left.sort_by_cached_key(|table| trees.bytes_of(*table));
        for table in std::mem::take(&mut round.left) {
            brake.check()?;
            let swept = trees.of(table).newest().sweep(clock.now_ms(), brake);
            let swept = swept.inspect_err(|cause| _ = self.shared.notice(table, cause));
            // The compactor has passed over this table meanwhile.
            let _: Result<_, _> = self.compaction_due.try_send(());
            rewritten += usize::from(matches!(swept, Ok(true)));
            round.left.extend((swept.is_err() || !is_settled).then_some(table));
            let named = |cause| io::Error::other(format!("table {}: {cause}", table.shape().name));
            outcome = outcome.and(swept.map(drop).map_err(named));
        }
        outcome?;
        if rewritten > 0 {
            let took = began.elapsed();
            tracing::info!(tables = rewritten, ?took, "took deleted data out of the data folder");
        }
        record(self.shared.folder.path(), round.began_ms)
    }
}

/// Notes that no file holds what was dead at this time. No fsync: losing it only brings a sweep forward.
pub fn record(folder: &Path, began_ms: u64) -> io::Result<()> {
    fs::write(folder.join(FILE), format!("{began_ms}\n"))
}

fn recorded(shared: &Shared) -> Option<u64> {
    fs::read_to_string(shared.folder.path().join(FILE)).ok()?.trim().parse().ok()
}

/// A last time that is unknown, or that a wrong clock has put in the future, is as good as never.
fn until_due(last_ms: Option<u64>, now_ms: u64, period: Duration) -> Duration {
    let since = last_ms.and_then(|last_ms| now_ms.checked_sub(last_ms));
    since.map_or(Duration::ZERO, |since| period.saturating_sub(Duration::from_millis(since)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_is_due_a_period_after_the_last_that_can_be_believed() {
        let wait = |last_ms| until_due(last_ms, 5000, Duration::from_secs(1)).as_millis();
        let lasts = [Some(5000), Some(4300), Some(4000), Some(0), Some(5001), None];
        assert_eq!(lasts.map(wait), [1000, 300, 0, 0, 0, 0]);
    }
}

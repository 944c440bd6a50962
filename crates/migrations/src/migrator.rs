//! Runs the pending steps batch by batch, and stores its position after each batch.

use std::time::{Duration, Instant};

use tidings_idgen::Clock;
use tidings_schema::{
    Checkpoint, Dataset,
    format::Unreadable,
    migrations::{DataVersion, StepProgress},
    row::Row,
    tables,
};
use tidings_store::{Headroom, Store};

use crate::{
    error::Error,
    step::{Mode, Step},
    steps,
};

const REPORT_INTERVAL: Duration = Duration::from_secs(5);

type Steps = &'static [&'static dyn Step];

/// The steps that the data still lacks.
pub struct Pending {
    pub names: Vec<&'static str>,
    /// Whether one of them cannot run beside the builds that can serve the data as it is now.
    pub needs_stopped_nodes: bool,
}

/// Fails if this build cannot run on the data.
pub async fn pending(store: &Store) -> Result<Pending, Error> {
    let done = read_version(store, steps::ALL).await?.done;
    let steps = || numbered(steps::ALL).skip(done.into());
    Ok(Pending {
        names: steps().map(|(_, step)| step.name()).collect(),
        needs_stopped_nodes: steps().any(|(number, step)| oldest_compatible(number, step) > done),
    })
}

/// Fails if data of this version has had a step that this build neither knows nor can ignore.
pub fn check_compatible(version: &DataVersion) -> Result<(), Error> {
    check(version, steps::ALL)
}

/// Marks every step as done. Call it before the data set is created, so that a crash between the
/// two writes cannot leave new data that looks like the first release's.
pub async fn mark_new_data(store: &Store, now_ms: u64) -> Result<(), Error> {
    let floors = numbered(steps::ALL).map(|(number, step)| oldest_compatible(number, step));
    let version = DataVersion {
        done: steps::ALL.len() as u16,
        oldest_compatible: floors.max().unwrap_or(0),
        ..DataVersion::default()
    };
    Ok(store.write(&[tables::data_version().put(&version)], now_ms).await?)
}

/// Prepares restored data for a [`Migrator`]. An unfinished step starts again, because its position
/// means nothing to another kind of backend. So does a step that skipped damaged rows, which may
/// have been repaired since.
pub async fn rewind_after_restore(store: &Store, now_ms: u64) -> Result<(), Error> {
    let version = read_version(store, steps::ALL).await?;
    let version = DataVersion {
        done: version.first_incomplete.map_or(version.done, |step| step.saturating_sub(1)),
        oldest_compatible: version.oldest_compatible,
        ..DataVersion::default()
    };
    store.write(&[tables::data_version().put(&version)], now_ms).await?;
    Ok(())
}

/// Only one migrator may run a batch at a time. Migrators may take turns, since each batch starts
/// from the stored position.
pub struct Migrator<'a> {
    store: &'a Store,
    dataset: &'a Dataset,
    clock: Clock,
    steps: Steps,
    report: fn(&str),
    /// The step that was last reported on, and when.
    reported: Option<(u16, Instant)>,
}

impl<'a> Migrator<'a> {
    /// `report` gets a line of progress after a step's first batch, every few seconds, and at its end.
    pub fn new(store: &'a Store, dataset: &'a Dataset, clock: Clock, report: fn(&str)) -> Self {
        Self { store, dataset, clock, steps: steps::ALL, report, reported: None }
    }

    pub async fn run(&mut self) -> Result<(), Error> {
        while self.run_batch().await? {}
        Ok(())
    }

    /// Returns `false`, and writes nothing, if no step is pending.
    pub async fn run_batch(&mut self) -> Result<bool, Error> {
        let mut version = read_version(self.store, self.steps).await?;
        let Some((number, step)) = numbered(self.steps).nth(version.done.into()) else {
            return Ok(false);
        };
        // The last quarter of the reserve is kept for what a server needs in order to start.
        if self.store.backend().headroom() < Headroom::Reserve {
            return Err(Error::DiskFull);
        }
        let checkpoints = self.store.checkpoints(self.dataset).await?;
        // This machine's clock may be behind the clocks that wrote the stored rows.
        let stamps = checkpoints.iter().map(|checkpoint| checkpoint.stamp);
        version.stamp = stamps.fold(version.stamp, u64::max);
        if version.oldest_compatible < oldest_compatible(number, step) {
            // Builds that cannot run beside the step are locked out before its first row.
            version.oldest_compatible = oldest_compatible(number, step);
            self.write_version(&mut version).await?;
        }

        let before = version.current.take();
        let is_first_report = self.reported.is_none_or(|(reported, _)| reported != number);
        if let Some(StepProgress { read, .. }) = before.as_ref().filter(|_| is_first_report) {
            self.report(number, step, &format!("resuming after {read} rows"));
        }
        let position = before.as_ref().map(|progress| progress.position.clone());
        let batch = step.batch(self.store, self.dataset, position).await?;
        let stamp = match step.mode() {
            Mode::Offline => self.next_stamp(&mut version),
            // Nodes ignore any row with a lower stamp than this.
            Mode::Online { .. } => self.store.fence().await?.oldest_stamp.max(1),
        };
        self.write(&batch.rows, stamp).await?;

        let (read, damaged) = before.map_or((0, 0), |before| (before.read, before.damaged));
        let (read, damaged) = (read + batch.read, damaged + batch.damaged);
        if let Some(position) = batch.next {
            version.current = Some(StepProgress { position, read, damaged });
            self.write_version(&mut version).await?;
            if is_first_report
                || self.reported.is_some_and(|(_, at)| at.elapsed() >= REPORT_INTERVAL)
            {
                self.report(number, step, &format!("{read} rows so far"));
            }
            return Ok(true);
        }
        if step.mode() == Mode::Offline {
            self.raise_lane_stamps(self.next_stamp(&mut version)).await?;
        }
        version.done = number;
        version.first_incomplete = version.first_incomplete.or((damaged > 0).then_some(number));
        self.write_version(&mut version).await?;
        self.report(number, step, &format!("done, {read} rows"));
        if damaged > 0 {
            tracing::warn!(
                "data migration {} skipped damaged rows in {damaged} places. A restore runs it \
                 again: restore a data folder from `tidings check --save`, and a cluster from a \
                 backup made after its database is repaired",
                step.name()
            );
        }
        Ok(true)
    }

    /// Makes each lane's next commit newer than the step's rows, even if this machine's clock is
    /// ahead of the nodes' clocks.
    async fn raise_lane_stamps(&self, stamp: u64) -> Result<(), Error> {
        // They are read again because the step may have changed them.
        let checkpoints = self.store.checkpoints(self.dataset).await?.into_iter().zip(0..);
        let raised = |(old, lane)| tables::checkpoint(lane).put(&Checkpoint { stamp, ..old });
        self.write(&checkpoints.map(raised).collect::<Vec<_>>(), stamp).await
    }

    fn next_stamp(&self, version: &mut DataVersion) -> u64 {
        version.stamp = self.store.stamp(self.clock.now_ms()).max(version.stamp + 1);
        version.stamp
    }

    async fn write_version(&self, version: &mut DataVersion) -> Result<(), Error> {
        let stamp = self.next_stamp(version);
        self.write(&[tables::data_version().put(version)], stamp).await
    }

    async fn write(&self, rows: &[Row], stamp: u64) -> Result<(), Error> {
        if !rows.is_empty() {
            self.store.backend().apply(&rows.iter().collect::<Vec<_>>(), stamp).await?;
        }
        Ok(())
    }

    fn report(&mut self, number: u16, step: &dyn Step, progress: &str) {
        self.reported = Some((number, Instant::now()));
        let (name, count) = (step.name(), self.steps.len());
        (self.report)(&format!("Data migration {number} of {count} ({name}): {progress}"));
    }
}

fn numbered(steps: Steps) -> impl Iterator<Item = (u16, &'static dyn Step)> {
    (1..).zip(steps.iter().copied())
}

fn oldest_compatible(number: u16, step: &dyn Step) -> u16 {
    match step.mode() {
        Mode::Offline => number,
        Mode::Online { oldest_compatible } => oldest_compatible,
    }
}

fn check(version: &DataVersion, steps: Steps) -> Result<(), Error> {
    let (needed, known) = (version.oldest_compatible, steps.len() as u16);
    if needed > known { Err(Error::Newer { needed, known }) } else { Ok(()) }
}

async fn read_version(store: &Store, steps: Steps) -> Result<DataVersion, Error> {
    let version = match store.get(tables::data_version()).await {
        // Steps are idempotent, so running them all again is safe.
        Err(tidings_store::Error::Unreadable(Unreadable::Damaged)) => None,
        version => version?,
    };
    let version = version.unwrap_or_default();
    check(&version, steps).map(|()| version)
}

#[cfg(test)]
mod tests;

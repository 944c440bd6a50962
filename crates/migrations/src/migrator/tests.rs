use async_trait::async_trait;
use bytes::Bytes;
use tempfile::TempDir;
use tidings_schema::Lanes;
use tidings_store::Embedded;

use super::*;
use crate::step::Batch;

struct Data {
    store: Store,
    dataset: Dataset,
    _folder: TempDir,
}

impl Data {
    /// Data that has had no step.
    async fn old() -> Self {
        let (folder, clock) = (tempfile::tempdir().unwrap(), Clock::default());
        let store = Store::new(Embedded::open(folder.path(), clock).unwrap());
        let dataset = store.open_epoch(Lanes::ONE, clock.now_ms()).await.unwrap();
        Self { store, dataset, _folder: folder }
    }

    fn migrator(&self, steps: Steps) -> Migrator<'_> {
        Migrator { steps, ..Migrator::new(&self.store, &self.dataset, Clock::default(), |_| {}) }
    }

    async fn version(&self) -> DataVersion {
        self.store.get(tables::data_version()).await.unwrap().unwrap()
    }
}

/// Takes three batches, of which each counts as one row.
struct ThreeBatches(Mode);

#[async_trait]
impl Step for ThreeBatches {
    fn name(&self) -> &'static str {
        "three_batches"
    }

    fn mode(&self) -> Mode {
        self.0
    }

    async fn batch(
        &self,
        _: &Store,
        _: &Dataset,
        at: Option<Bytes>,
    ) -> tidings_store::Result<Batch> {
        let batches = at.map_or(0, |at| at[0]) + 1;
        Ok(Batch { read: 1, next: (batches < 3).then(|| vec![batches].into()), ..Batch::default() })
    }
}

const OFFLINE: &dyn Step = &ThreeBatches(Mode::Offline);
const ONLINE: &dyn Step = &ThreeBatches(Mode::Online { oldest_compatible: 1 });

#[tokio::test]
async fn each_new_migrator_continues_from_the_stored_position() {
    let (data, mut seen) = (Data::old().await, Vec::new());
    while data.migrator(&[OFFLINE, ONLINE]).run_batch().await.unwrap() {
        let version = data.version().await;
        seen.push((version.done, version.current.map_or(0, |progress| progress.read)));
    }
    assert_eq!(seen, [(0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (2, 0)]);
}

#[tokio::test]
async fn an_older_build_accepts_an_unknown_online_step_and_refuses_an_unknown_offline_one() {
    let data = Data::old().await;
    data.migrator(&[OFFLINE, ONLINE]).run().await.unwrap();
    assert!(!data.migrator(&[OFFLINE]).run_batch().await.unwrap());

    data.migrator(&[OFFLINE, ONLINE, OFFLINE]).run_batch().await.unwrap();
    let refusal = data.migrator(&[OFFLINE, ONLINE]).run().await;
    assert!(matches!(refusal, Err(Error::Newer { needed: 3, known: 2 })));
}

#[tokio::test]
async fn new_data_needs_no_step_and_a_damaged_version_repeats_them_all() {
    let (data, now_ms) = (Data::old().await, Clock::default().now_ms());
    assert!(pending(&data.store).await.unwrap().needs_stopped_nodes);
    mark_new_data(&data.store, now_ms).await.unwrap();
    assert!(pending(&data.store).await.unwrap().names.is_empty());

    let damaged = Row { value: Some(vec![0].into()), ..tables::data_version().delete() };
    data.store.write(&[damaged], now_ms).await.unwrap();
    assert_eq!(pending(&data.store).await.unwrap().names.len(), steps::ALL.len());
    data.migrator(steps::ALL).run().await.unwrap();
    assert!(pending(&data.store).await.unwrap().names.is_empty());
}

#[tokio::test]
async fn stamps_rise_above_those_of_a_lane_whose_clock_was_ahead() {
    let (data, now_ms) = (Data::old().await, Clock::default().now_ms());
    let ahead = Checkpoint { stamp: (now_ms + 3_600_000) * 1000, ..Checkpoint::default() };
    data.store.write(&[tables::checkpoint(0).put(&ahead)], now_ms).await.unwrap();
    data.migrator(&[OFFLINE]).run().await.unwrap();
    let raised = data.store.checkpoint(&data.dataset, 0).await.unwrap();
    assert!(raised.stamp > ahead.stamp);
    assert_eq!(Checkpoint { stamp: ahead.stamp, ..raised }, ahead);
}

/// Skips one damaged row.
struct MeetsDamage;

#[async_trait]
impl Step for MeetsDamage {
    fn name(&self) -> &'static str {
        "meets_damage"
    }

    fn mode(&self) -> Mode {
        Mode::Offline
    }

    async fn batch(
        &self,
        _: &Store,
        _: &Dataset,
        _: Option<Bytes>,
    ) -> tidings_store::Result<Batch> {
        Ok(Batch { damaged: 1, ..Batch::default() })
    }
}

#[tokio::test]
async fn a_restore_repeats_a_step_only_if_it_was_unfinished_or_met_damage() {
    let data = Data::old().await;
    let rewind = async || {
        rewind_after_restore(&data.store, Clock::default().now_ms()).await.unwrap();
        let version = data.version().await;
        (version.done, version.current)
    };
    data.migrator(&[OFFLINE]).run_batch().await.unwrap();
    assert_eq!(rewind().await, (0, None));
    data.migrator(&[&MeetsDamage]).run().await.unwrap();
    assert_eq!(data.version().await.done, 1);
    assert_eq!(rewind().await, (0, None));
    data.migrator(&[OFFLINE]).run().await.unwrap();
    assert_eq!(rewind().await, (1, None));
}

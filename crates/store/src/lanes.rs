//! The data set's identity, and how far each lane has come.

use tidings_schema::{Checkpoint, Commit, Dataset, Lanes, tables};

use crate::{Result, Store};

impl Store {
    /// Writes a commit's rows and then its checkpoint.
    pub async fn apply(&self, lane: u16, sequence: u64, commit: &Commit) -> Result<()> {
        let checkpoint = tables::checkpoint(lane).put(&commit.checkpoint(sequence));
        self.backend
            .apply(&commit.rows.iter().chain([&checkpoint]).collect::<Vec<_>>(), commit.stamp)
            .await
    }

    pub async fn checkpoint(&self, dataset: &Dataset, lane: u16) -> Result<Checkpoint> {
        Ok(self
            .get(tables::checkpoint(lane))
            .await?
            .unwrap_or_else(|| initial_checkpoint(dataset, lane)))
    }

    /// Returns the checkpoints in lane order.
    pub async fn checkpoints(&self, dataset: &Dataset) -> Result<Vec<Checkpoint>> {
        let stored = self.get_many(dataset.lanes.all().map(tables::checkpoint)).await?;
        Ok(stored
            .into_iter()
            .zip(0..)
            .map(|(found, lane)| found.unwrap_or_else(|| initial_checkpoint(dataset, lane)))
            .collect())
    }

    /// Creates the data set, or ends its epoch at the lanes' checkpoints and opens a new one.
    /// Nothing else may be using the store.
    pub async fn open_epoch(&self, lanes: Lanes, now_ms: u64) -> Result<Dataset> {
        let dataset = match self.get(tables::dataset()).await? {
            None => Dataset::new(lanes, rand::random(), now_ms),
            Some(mut dataset) => {
                let checkpoints = self.checkpoints(&dataset).await?;
                dataset.open_epoch(
                    rand::random(),
                    checkpoints.iter().map(|checkpoint| checkpoint.last_id),
                );
                dataset
            }
        };
        self.write(&[tables::dataset().put(&dataset)], now_ms).await?;
        Ok(dataset)
    }

    /// Finishes half-applied commits, and makes the lanes continue from empty journals, in a new
    /// epoch. Nothing else may be using the store.
    pub async fn restart_journals(&self, dataset: &Dataset, now_ms: u64) -> Result<()> {
        for (mut checkpoint, lane) in self.checkpoints(dataset).await?.into_iter().zip(0..) {
            if let Some(unfinished) = self.staged(lane, &checkpoint).await? {
                self.apply(lane, checkpoint.sequence, &unfinished).await?;
                checkpoint = unfinished.checkpoint(checkpoint.sequence);
            }
            // The stamp must be above that of any commit that a paused node had prepared.
            let stamp = (checkpoint.stamp + 1).max(now_ms * 1000);
            let row =
                tables::checkpoint(lane).put(&Checkpoint { sequence: 0, stamp, ..checkpoint });
            self.backend.apply(&[&row], stamp).await?;
        }
        let mut dataset = self.open_epoch(dataset.lanes, now_ms).await?;
        dataset.mark_restored();
        self.write(&[tables::dataset().put(&dataset)], now_ms).await
    }
}

fn initial_checkpoint(dataset: &Dataset, lane: u16) -> Checkpoint {
    let last_id = dataset.origin().lanes().get(usize::from(lane)).copied().unwrap_or_default();
    Checkpoint { last_id, ..Checkpoint::default() }
}

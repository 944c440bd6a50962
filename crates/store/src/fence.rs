//! Keeps a node that was paused from changing data that has been replaced since.

use std::sync::{Arc, atomic::Ordering};

use tidings_protocol::EventId;
use tidings_schema::{Dataset, Fence, format::Unreadable, tables};

use crate::{Error, Result, Store};

impl Store {
    pub async fn fence(&self) -> Result<Fence> {
        Ok(self.get(tables::fence()).await?.unwrap_or_default())
    }

    /// The store as a node of a cluster uses it. It does not see rows from before the last restore,
    /// and [`Self::write`] fails once `dataset` has been replaced.
    pub fn fenced(self, dataset: Arc<Dataset>, fence: &Fence) -> Self {
        self.backend.ignore_rows_before(fence.oldest_stamp);
        // Otherwise a node whose clock is behind would not see its own writes.
        self.last_stamp.fetch_max(fence.oldest_stamp, Ordering::Relaxed);
        Self { dataset: Some(dataset), ..self }
    }

    /// Whether the data was restored, its journals reset, its cluster upgraded or its tenants switched
    /// on, since this process read the data set.
    pub async fn has_replaced(&self, dataset: &Dataset) -> Result<bool> {
        match futures_util::try_join!(self.get(tables::dataset()), self.get(tables::restoring())) {
            Ok((Some(stored), None)) => {
                Ok(stored.epoch != dataset.epoch || stored.tenant_claim != dataset.tenant_claim)
            }
            Ok(_) | Err(Error::Unreadable(Unreadable::Newer(_))) => Ok(true),
            Err(cause) => Err(cause),
        }
    }

    /// Call this after a write has taken its stamp. If the node pauses after the check and the data
    /// is restored meanwhile, readers ignore the write because its stamp is too old.
    pub(crate) async fn check_not_replaced(&self) -> Result<()> {
        match &self.dataset {
            Some(dataset) if self.has_replaced(dataset).await? => {
                Err(Error::Unavailable("the data was replaced while this node ran".into()))
            }
            _ => Ok(()),
        }
    }

    /// Stops the nodes of the current epoch by opening a new one. All cursors stay valid.
    pub async fn dismiss_nodes(&self, mut dataset: Dataset, now_ms: u64) -> Result<Dataset> {
        let ends = dataset.lanes.all().map(|_| EventId(i64::MAX.cast_unsigned()));
        dataset.open_epoch(rand::random(), ends.collect::<Vec<_>>());
        self.write(&[tables::dataset().put(&dataset)], now_ms).await?;
        Ok(dataset)
    }
}

//! What a data migration must do, and what it may count on.

use async_trait::async_trait;
use bytes::Bytes;
use tidings_schema::{Dataset, row::Row};
use tidings_store::{Result, Store};

/// One data migration. It only reads: the migrator writes each batch's rows, and then its position.
///
/// - A step is idempotent. After a crash its last batch runs again, perhaps over some of that batch's
///   own rows, so a step deletes a row only in a later batch than the one that copies it. After
///   damage, the whole step may run again on migrated data.
/// - A step skips what it cannot read, and counts it in [`Batch::damaged`]. An error stops the
///   upgrade, so it is only for failures that a retry can cure.
#[async_trait]
pub trait Step: Sync {
    /// The name that operators see.
    fn name(&self) -> &'static str;

    fn mode(&self) -> Mode;

    /// Reads a bounded amount. `position` is the last stored batch's [`Batch::next`], or `None` for
    /// the first batch.
    async fn batch(
        &self,
        store: &Store,
        dataset: &Dataset,
        position: Option<Bytes>,
    ) -> Result<Batch>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Every node is stopped and every journal is applied. The step's rows replace whatever is
    /// stored, and no earlier build runs on the data again. Only the steps from the first release
    /// may use this mode.
    Offline,
    /// Nodes of earlier builds go on serving, if they know at least `oldest_compatible` steps.
    ///
    /// The step is a backfill: it adds rows that those builds already write for new data, and that
    /// no build reads until the step is done. Its rows get the lowest write timestamp, so a node's
    /// write or deletion always wins. To change a row that exists, send its lane a command instead.
    Online { oldest_compatible: u16 },
}

#[derive(Debug, Default)]
pub struct Batch {
    /// The rows to write, at most one for each key.
    pub rows: Vec<Row>,
    /// How many rows were read, for the progress report.
    pub read: u64,
    /// How many damaged rows, or ranges of rows, were skipped.
    pub damaged: u64,
    /// Where the next batch starts, or `None` if the step is done.
    pub next: Option<Bytes>,
}

//! Keeps values of a new format version out of the tables until every node can read them.
//!
//! The version is recorded in the data only when a write first needs it. Until then an upgrade can
//! be rolled back. From then on an older build refuses to start, and one that is running exits.

use std::sync::{Arc, atomic::Ordering};

use tidings_schema::{
    Commit, Dataset,
    format::{BASELINE, InUse, NEWEST, version_of_message},
    row::Row,
    tables,
};

use crate::{
    backend::{Error, Result},
    store::{FormatGate, Store},
};

impl Store {
    /// The store as a serving node uses it. `common_format` gives the highest version that every
    /// live node reads.
    pub fn gated(self, common_format: impl Fn() -> u8 + Send + Sync + 'static) -> Self {
        let gate = FormatGate { in_use: BASELINE.into(), common_format: Box::new(common_format) };
        Self { format_gate: Some(Arc::new(gate)), ..self }
    }

    /// Must succeed before a commit that decides a command of version `least` is stored or sent.
    pub async fn require_format_of(&self, least: u8, commit: &Commit, now_ms: u64) -> Result<()> {
        let is_unmarked = |gate: &Arc<FormatGate>| gate.in_use.load(Ordering::Relaxed) < NEWEST;
        if !self.format_gate.as_ref().is_some_and(is_unmarked) {
            return Ok(());
        }
        // The checkpoint's row is made from the events.
        let least = least.max(version_of_message(&commit.events));
        self.require_format(least, &commit.rows, now_ms).await
    }

    /// Must succeed before these rows, or a value of version `least`, are stored.
    pub(crate) async fn require_format(&self, least: u8, rows: &[Row], now_ms: u64) -> Result<()> {
        let Some(gate) = &self.format_gate else { return Ok(()) };
        let versions = rows.iter().filter_map(Row::version);
        let version = versions.fold(least, u8::max);
        if version <= gate.in_use.load(Ordering::Relaxed) {
            return Ok(());
        }
        // Boxed, since this is rare and would otherwise enlarge the future of every write.
        Box::pin(self.mark_in_use(gate, version, now_ms)).await
    }

    async fn mark_in_use(&self, gate: &FormatGate, version: u8, now_ms: u64) -> Result<()> {
        let slot = tables::dataset;
        let mut dataset: Dataset =
            self.get(slot()).await?.ok_or_else(|| self.missing(&slot().key.partition))?;
        if dataset.format.0 < version {
            let common = (gate.common_format)();
            if common < version {
                return Err(Error::Unavailable(format!(
                    "a node cannot read format {version} yet: finish the upgrade"
                )));
            }
            // Not just `version`, or two nodes that mark at once could lower each other's mark.
            dataset.format = InUse(common);
            let stamp = self.stamp(now_ms);
            self.check_not_replaced().await?;
            self.backend.apply(&[&slot().put(&dataset)], stamp).await?;
            tracing::info!(
                "the data now uses format {}, which older releases cannot read",
                dataset.format.0
            );
        }
        gate.in_use.fetch_max(dataset.format.0, Ordering::Relaxed);
        Ok(())
    }
}

//! A data folder that outlives the run, so that the next one need not seed it again.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use super::seed::Plan;

pub struct Kept<'a>(pub &'a Path);

impl Kept<'_> {
    pub fn data(&self) -> PathBuf {
        self.0.join("data")
    }

    fn record(&self) -> PathBuf {
        self.0.join("seeded.json")
    }

    pub fn is_seeded(&self) -> bool {
        self.record().exists()
    }

    /// Fails unless the folder is new, or was seeded to the end by this plan.
    pub fn check(&self, plan: &Plan) -> Result<()> {
        let folder = self.0.display();
        if !self.is_seeded() {
            ensure!(!self.data().exists(), "{folder} has data that no finished seeding made");
            return fs::create_dir_all(self.0).with_context(|| format!("cannot make {folder}"));
        }
        let seeded: Plan = serde_json::from_slice(&fs::read(self.record())?)?;
        ensure!(seeded == *plan, "{folder} was seeded with other options: {seeded:?}");
        Ok(())
    }

    pub fn mark_seeded(&self, plan: &Plan) -> Result<()> {
        Ok(fs::write(self.record(), serde_json::to_vec(plan)?)?)
    }
}

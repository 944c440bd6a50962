//! Replaces a folder's data atomically, for a restore.

use std::{
    convert::Infallible,
    fs, io,
    path::{Path, PathBuf},
};

use tidings_schema::{row::Row, tables::Table};

use super::{
    damage::Damage,
    disk::{remove, sync_entry},
    folder::{Folder, RESTORED, RESTORING, adopt_replacement, has_data},
    inspection::Inspection,
    open_error::OpenError,
};

/// New data for a folder. The old data may be damaged, and stays until the new is complete.
pub struct Replacement(Folder);

impl Replacement {
    pub fn begin(path: &Path) -> Result<Self, OpenError> {
        Folder::lock_for(path, true).map(Self)
    }

    pub fn has_old_data(&self) -> bool {
        has_data(self.0.path())
    }

    /// Calls `each` with every readable live row of these tables in the old data. Returns a
    /// description of each thing that could not be read.
    pub fn read_old(
        &self,
        tables: &[Table],
        now_ms: u64,
        mut each: impl FnMut(Row),
    ) -> Vec<String> {
        let mut old = match Inspection::of_locked(self.0.path()) {
            Ok(old) => old,
            Err(cause) => return vec![cause.to_string()],
        };
        for table in tables {
            let Ok(()) = old.rows::<Infallible>(*table, now_ms, |row| {
                each(row);
                Ok(())
            });
        }
        old.damage_to(tables).map(Damage::to_string).collect()
    }

    /// The folder to open, fill and close before [`Self::finish`].
    pub fn path(&self) -> PathBuf {
        self.0.path().join(RESTORING)
    }

    pub fn finish(self) -> io::Result<()> {
        let restored = self.0.path().join(RESTORED);
        fs::rename(self.path(), &restored)?;
        sync_entry(&restored)?;
        adopt_replacement(self.0.path())
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        drop(remove(&self.path()));
    }
}

//! A backup file that is being written. It gets its final name only once it is complete and synced.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::Context;
use tempfile::NamedTempFile;

use crate::{exit::Exit, terminal::Force};

pub struct PartialBackup {
    target: PathBuf,
    temporary: NamedTempFile,
}

impl PartialBackup {
    /// Asks for confirmation if `target` exists.
    pub fn create(target: &Path, force: &Force) -> anyhow::Result<Self> {
        let name = target.display();
        if target == Path::new("-") {
            return Err(Exit::Usage.because("a backup goes to a file, not to standard output"));
        }
        if target.exists() {
            // A rename would replace a device or a pipe, not write to it.
            if !target.is_file() {
                return Err(
                    Exit::Usage.because(format!("{name} is not a file; name the file to write"))
                );
            }
            force.confirm(&format!("replace {name}"))?;
        }
        let temporary = tempfile::Builder::new()
            .prefix("tidings-backup-")
            .suffix(".partial")
            .tempfile_in(folder_of(target))
            .with_context(|| format!("cannot write {name}"))?;
        Ok(Self { target: target.into(), temporary })
    }

    pub fn file(&self) -> &File {
        self.temporary.as_file()
    }

    /// Gives the file its final name. A backup that is dropped without this call is deleted.
    pub fn persist(self) -> anyhow::Result<()> {
        let Self { target, temporary } = self;
        let persist = || {
            temporary.as_file().sync_all()?;
            temporary.persist(&target)?;
            File::open(folder_of(&target))?.sync_all()
        };
        persist().with_context(|| format!("cannot write {}", target.display()))
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

//! Saves a download under a temporary name, so that its final name never has half a file.

use std::{
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use tempfile::TempPath;
use tidings_protocol::safe_file_name;
use tokio::fs::File;

use super::MessageFile;
use crate::{Client, Error};

impl Client {
    /// Saves the file as `path`, and replaces what is there only once it is whole.
    pub async fn save(&self, file: &MessageFile, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let whole = self.download_into(file, path.parent().unwrap_or(path)).await?;
        whole.persist(path).map_err(|failed| unsaved(path, failed.error))
    }

    /// Saves the file in `folder` under a safe form of its name, and returns the path. It never
    /// replaces anything: a name that is taken gets a number.
    pub async fn save_in(
        &self,
        file: &MessageFile,
        folder: impl AsRef<Path>,
    ) -> Result<PathBuf, Error> {
        let (folder, name) = (folder.as_ref(), safe_file_name(&file.attachment.name));
        let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
        let mut whole = self.download_into(file, folder).await?;
        let (mut path, mut copies) = (folder.join(&name), 1);
        loop {
            match whole.persist_noclobber(&path) {
                Ok(()) => return Ok(path),
                Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => whole = taken.path,
                Err(failed) => return Err(unsaved(&path, failed.error)),
            }
            copies += 1;
            path = folder.join(format!("{stem} ({copies}){extension}"));
        }
    }

    /// The file is removed if this fails or is dropped.
    async fn download_into(&self, file: &MessageFile, folder: &Path) -> Result<TempPath, Error> {
        // The default would be a file that only its owner can read.
        let create = |path: &Path| std::fs::File::create_new(path);
        let partial =
            tempfile::Builder::new().prefix(".tidings-").suffix(".part").make_in(folder, create);
        let (opened, path) = partial.map_err(|cause| unsaved(folder, cause))?.into_parts();
        let mut opened = File::from_std(opened);
        self.download(file, &mut opened).await?;
        opened.sync_all().await.map_err(|cause| unsaved(folder, cause))?;
        Ok(path)
    }
}

fn unsaved(path: &Path, cause: io::Error) -> Error {
    Error::File(format!("cannot save to {}: {cause}", path.display()))
}

//! The commit log: numbered segment files of checksummed records.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use super::{disk::sync_entry, segment, state::Extent};

pub struct Log {
    folder: PathBuf,
    number: u64,
    file: File,
    /// Where the last whole record ends.
    end: u64,
    /// Whether a failed append may have left bytes after `end`.
    has_partial_record: bool,
    /// Earlier segments whose rows are not in the tables yet, oldest first.
    unflushed: Vec<PathBuf>,
}

impl Log {
    /// Opens the log for appending after the last whole record that was replayed.
    pub fn open(folder: &Path, extent: Extent) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        sync_entry(folder)?;
        let (number, end) = extent.end;
        let unflushed =
            (extent.first_segment..number).map(|number| segment_path(folder, number)).collect();
        let file = open_segment(folder, number)?;
        let mut log =
            Self { folder: folder.into(), number, file, end, has_partial_record: true, unflushed };
        // Also syncs what a killed process wrote but never synced, before anyone reads it.
        log.trim()?;
        Ok(log)
    }

    /// The segment being written, and where its last record ends.
    pub fn end(&self) -> (u64, u64) {
        (self.number, self.end)
    }

    pub fn segment_bytes(&self) -> u64 {
        self.end
    }

    pub fn has_unflushed(&self) -> bool {
        !self.unflushed.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.end == 0 && !self.has_partial_record && !self.has_unflushed()
    }

    /// Returns once the record is on disk. The log stays usable after a failure, such as a full
    /// disk.
    pub fn append(&mut self, record: &[u8]) -> io::Result<()> {
        self.trim()?;
        let framed = segment::frame(record).ok_or(io::ErrorKind::FileTooLarge)?;
        if let Err(cause) =
            self.file.write_all_at(&framed, self.end).and_then(|()| self.file.sync_data())
        {
            self.has_partial_record = true;
            return Err(cause);
        }
        self.end += framed.len() as u64;
        Ok(())
    }

    fn trim(&mut self) -> io::Result<()> {
        if self.has_partial_record {
            self.file.set_len(self.end)?;
            self.file.sync_all()?;
            self.has_partial_record = false;
        }
        Ok(())
    }

    /// Starts a new segment and returns all earlier ones, to be removed once they are flushed.
    pub fn rotate(&mut self) -> io::Result<Vec<PathBuf>> {
        self.trim()?;
        self.file = open_segment(&self.folder, self.number + 1)?;
        self.unflushed.push(segment_path(&self.folder, self.number));
        (self.number, self.end) = (self.number + 1, 0);
        Ok(std::mem::take(&mut self.unflushed))
    }
}

/// Removes segments oldest first and syncs each removal. Otherwise a replay could put old values
/// over new ones.
pub fn remove(segments: &[PathBuf]) -> io::Result<()> {
    for path in segments {
        if path.try_exists()? {
            fs::remove_file(path)?;
        }
        sync_entry(path)?;
    }
    Ok(())
}

pub fn segment_path(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{number:012}"))
}

fn open_segment(folder: &Path, number: u64) -> io::Result<File> {
    let path = segment_path(folder, number);
    let file = File::options().write(true).create(true).truncate(false).open(&path)?;
    sync_entry(&path)?;
    Ok(file)
}

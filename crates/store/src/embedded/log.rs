//! The commit log: numbered segment files of checksummed records.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use super::{folder::sync_entry, segment, state::Extent};

pub struct Log {
    folder: PathBuf,
    number: u64,
    file: File,
    /// Where the last whole record ends.
    end: u64,
    /// A failed append left bytes behind `end`.
    ragged: bool,
    /// Earlier segments whose rows are not in the tables yet, oldest first.
    unsettled: Vec<PathBuf>,
}

impl Log {
    /// Goes on after the last whole record that was replayed.
    pub fn open(folder: &Path, extent: Extent) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        sync_entry(folder)?;
        let (number, end) = extent.end;
        let unsettled =
            (extent.first_segment..number).map(|number| segment_path(folder, number)).collect();
        let file = open_segment(folder, number)?;
        let mut log = Self { folder: folder.into(), number, file, end, ragged: true, unsettled };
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

    pub fn has_unsettled(&self) -> bool {
        !self.unsettled.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.end == 0 && !self.ragged && !self.has_unsettled()
    }

    /// Returns once the record is on disk. After a failure, such as a full disk, the log goes on.
    pub fn append(&mut self, record: &[u8]) -> io::Result<()> {
        self.trim()?;
        let framed = segment::frame(record).ok_or(io::ErrorKind::FileTooLarge)?;
        if let Err(cause) =
            self.file.write_all_at(&framed, self.end).and_then(|()| self.file.sync_data())
        {
            self.ragged = true;
            return Err(cause);
        }
        self.end += framed.len() as u64;
        Ok(())
    }

    fn trim(&mut self) -> io::Result<()> {
        if self.ragged {
            self.file.set_len(self.end)?;
            self.file.sync_all()?;
            self.ragged = false;
        }
        Ok(())
    }

    /// Starts a new segment and hands over all earlier ones, to be removed once they are settled.
    pub fn rotate(&mut self) -> io::Result<Vec<PathBuf>> {
        self.trim()?;
        self.file = open_segment(&self.folder, self.number + 1)?;
        self.unsettled.push(segment_path(&self.folder, self.number));
        (self.number, self.end) = (self.number + 1, 0);
        Ok(std::mem::take(&mut self.unsettled))
    }
}

/// Oldest first and each durably, or a replay could put old values over new ones.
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

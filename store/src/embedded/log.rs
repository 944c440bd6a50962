//! The commit log: numbered segment files of checksummed records.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use bytes::Bytes;

use super::{folder::sync_entry, segment};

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
    /// Replays every record, oldest first.
    pub fn open(
        folder: &Path,
        may_be_new: bool,
        mut replay: impl FnMut(Bytes),
    ) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        sync_entry(folder)?;
        let mut numbers = Vec::new();
        for entry in fs::read_dir(folder)? {
            numbers.extend(entry?.file_name().to_str().and_then(|name| name.parse::<u64>().ok()));
        }
        numbers.sort_unstable();
        if (numbers.is_empty() && !may_be_new)
            || numbers.windows(2).any(|pair| pair[0] + 1 != pair[1])
        {
            return Err(io::Error::other(format!(
                "{} lacks a file of accepted messages; restore a backup",
                folder.display()
            )));
        }
        let number = numbers.pop().unwrap_or(1);
        let unsettled: Vec<_> =
            numbers.into_iter().map(|number| segment_path(folder, number)).collect();
        for path in &unsettled {
            replay_segment(path, false, &mut replay)?;
        }
        let file = open_segment(folder, number)?;
        let end = replay_segment(&segment_path(folder, number), true, &mut replay)?;
        let mut log = Self { folder: folder.into(), number, file, end, ragged: true, unsettled };
        // Also syncs what a killed process wrote but never synced, before anyone reads it.
        log.trim()?;
        Ok(log)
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

fn segment_path(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{number:012}"))
}

fn open_segment(folder: &Path, number: u64) -> io::Result<File> {
    let path = segment_path(folder, number);
    let file = File::options().write(true).create(true).truncate(false).open(&path)?;
    sync_entry(&path)?;
    Ok(file)
}

/// Returns where the whole records end.
fn replay_segment(path: &Path, is_last: bool, replay: &mut impl FnMut(Bytes)) -> io::Result<u64> {
    let bytes = Bytes::from(fs::read(path)?);
    let end = segment::read(&bytes, is_last, |record| replay(bytes.slice_ref(record)));
    end.map(|end| end as u64).map_err(|at| {
        io::Error::other(format!("{} is damaged at byte {at}; restore a backup", path.display()))
    })
}

#[cfg(test)]
mod tests {
    use super::{segment::HEADER_BYTES, *};

    fn replayed(folder: &Path) -> io::Result<(Log, Vec<Bytes>)> {
        let mut records = Vec::new();
        Log::open(folder, true, |record| records.push(record)).map(|log| (log, records))
    }

    fn two_records(folder: &Path) -> Vec<u8> {
        let (mut log, _) = replayed(folder).unwrap();
        log.append(b"first").unwrap();
        log.append(b"second").unwrap();
        fs::read(segment_path(folder, 1)).unwrap()
    }

    #[test]
    fn a_record_torn_anywhere_is_dropped_whole_and_the_log_goes_on() {
        let folder = tempfile::tempdir().unwrap();
        let whole = two_records(folder.path());
        for cut in HEADER_BYTES + 5..whole.len() {
            for tail in [&[][..], &[0; 64]] {
                fs::write(segment_path(folder.path(), 1), [&whole[..cut], tail].concat()).unwrap();
                replayed(folder.path()).unwrap().0.append(b"third").unwrap();
                assert_eq!(replayed(folder.path()).unwrap().1, ["first", "third"]);
            }
        }
    }

    #[test]
    fn damage_before_the_last_record_is_refused_and_left_as_it_is() {
        let folder = tempfile::tempdir().unwrap();
        let whole = two_records(folder.path());
        for at in 0..HEADER_BYTES + 5 {
            let mut damaged = whole.clone();
            damaged[at] ^= 1;
            fs::write(segment_path(folder.path(), 1), &damaged).unwrap();
            assert!(
                replayed(folder.path()).err().unwrap().to_string().contains("damaged at byte 0")
            );
            assert_eq!(fs::read(segment_path(folder.path(), 1)).unwrap(), damaged);
        }
    }
}

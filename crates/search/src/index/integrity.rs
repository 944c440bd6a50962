//! Notices damaged files before tantivy reads them, since it may then panic.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use tantivy::{Result, SegmentReader, error::DataCorruption, index::SegmentId};

/// tantivy's own check panics on a shorter file.
const SHORTEST_FILE_BYTES: u64 = 8;
/// The files of a segment that a search reads.
const SEARCHED: [&str; 4] = ["term", "idx", "pos", "fast"];

/// The size and time of files that are mapped, and that nothing may write to. Checking these is
/// quick enough for every search, which checksums are not.
pub struct Stamps(Vec<(PathBuf, (u64, SystemTime))>);

impl Stamps {
    pub fn take(folder: &Path, segments: &[SegmentReader]) -> Self {
        let ids = segments.iter().map(|segment| segment.segment_id().uuid_string());
        let paths = ids.flat_map(|id| SEARCHED.map(|ending| folder.join(format!("{id}.{ending}"))));
        Self(paths.filter_map(|path| stamp(&path).ok().map(|stamp| (path, stamp))).collect())
    }

    /// A file that is gone stays mapped, and a merge may have replaced it.
    pub fn check(&self) -> Result<()> {
        match self.0.iter().find(|(path, then)| stamp(path).is_ok_and(|now| now != *then)) {
            Some((path, _)) => {
                Err(DataCorruption::new(path.clone(), "it has changed".into()).into())
            }
            None => Ok(()),
        }
    }
}

fn stamp(path: &Path) -> io::Result<(u64, SystemTime)> {
    let file = fs::metadata(path)?;
    Ok((file.len(), file.modified()?))
}

/// Checks the segments' files against their checksums, and returns their size.
pub fn verify(index: &tantivy::Index, path: &Path, segments: &[SegmentId]) -> Result<u64> {
    let (directory, mut bytes) = (index.directory(), 0);
    let managed = directory.list_managed_files();
    let prefixes = Vec::from_iter(segments.iter().map(SegmentId::uuid_string));
    for file in fs::read_dir(path)? {
        let name = file?.file_name();
        if !prefixes.iter().any(|id| name.as_encoded_bytes().starts_with(id.as_bytes())) {
            continue;
        }
        let size = fs::metadata(path.join(&name))?.len();
        // tantivy never deletes a file that it has lost track of, so erased words would stay.
        if size < SHORTEST_FILE_BYTES
            || !managed.contains(Path::new(&name))
            || !directory.validate_checksum(name.as_ref())?
        {
            return Err(DataCorruption::new(name.into(), "it fails its check".into()).into());
        }
        bytes += size;
    }
    Ok(bytes)
}

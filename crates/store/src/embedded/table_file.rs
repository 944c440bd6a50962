//! Reads one of fjall's sorted files directly, because fjall gives up on a file at its first
//! damaged block.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use lsm_tree::{
    Cache, Checksum, CompressionType, InternalValue,
    coding::Decode,
    table::{
        Block, DataBlock,
        block::{BlockType, Header, decoder::ParsedItem},
    },
};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::damage::Damage;

/// The trailer has a magic number and two bytes, then the checksum, offset and length of the table
/// of contents.
const TRAILER_BYTES: u64 = 38;
/// Far above any real table of contents.
const MAX_TOC_BYTES: u64 = 4096;
const CHUNK_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub struct TableFile {
    pub path: PathBuf,
    /// The checksum of the whole file. `None` if the manifest that has it is lost.
    pub checksum: Option<u128>,
}

impl TableFile {
    /// Checks that fjall can open the file, which reads only its end.
    pub fn check_end(&self) -> Result<(), Damage> {
        self.open().map(drop)
    }

    fn open(&self) -> Result<lsm_tree::Table, Damage> {
        let damaged = || Damage::new(&self.path, "is cut short or damaged at its end");
        // fjall allocates for the length of the table of contents before it checks it.
        match has_valid_toc(&self.path) {
            Err(cause) => return Err(Damage::unreadable(&self.path, &cause)),
            Ok(false) => return Err(damaged()),
            Ok(true) => {}
        }
        let (checksum, cache) = (Checksum::from_raw(0), Arc::new(Cache::with_capacity_bytes(0)));
        lsm_tree::Table::recover(self.path.clone(), checksum, 0, 0, cache, None, false, false)
            .map_err(|_| damaged())
    }

    /// Whether the file matches its checksum. `step` is called between reads, and may abort with an
    /// error.
    pub fn matches_checksum(&self, mut step: impl FnMut() -> io::Result<()>) -> io::Result<bool> {
        let (mut file, mut hasher) = (File::open(&self.path)?, Xxh3::new());
        let mut chunk = vec![0; CHUNK_BYTES];
        loop {
            step()?;
            match file.read(&mut chunk)? {
                0 => return Ok(self.checksum.is_none_or(|known| known == hasher.digest128())),
                length => hasher.update(&chunk[..length]),
            }
        }
    }

    /// Whether every row can be read. That is so if only an index or a filter is damaged, which a
    /// compaction does not read.
    pub fn has_all_rows(&self) -> bool {
        let rows = self.open().ok().and_then(|table| table.scan().ok());
        rows.is_some_and(|mut rows| rows.all(|row| row.is_ok()))
    }

    /// Returns the file's data blocks in order, and the gaps where blocks are damaged.
    pub fn blocks(&self) -> impl Iterator<Item = BlockRead> + use<> {
        let (path, mut next) = (self.path.clone(), Some(0));
        std::iter::from_fn(move || {
            let at = next.take()?;
            // Reopen the file for each block, since a large table has more files than may be open
            // at once.
            let Ok(mut file) = File::open(&path) else { return Some(BlockRead::Gap { at }) };
            let header = header_at(&file, at);
            if header.is_some_and(|header| header.block_type != BlockType::Data) {
                return None;
            }
            next = match header {
                Some(header) => {
                    Some(at + Header::serialized_len() as u64 + u64::from(header.data_length))
                }
                None => next_header(&mut file, at + 1),
            };
            let rows = header.and_then(|header| rows_at(&mut file, at, header));
            Some(rows.map_or(BlockRead::Gap { at }, BlockRead::Rows))
        })
    }
}

pub enum BlockRead {
    Rows(Vec<InternalValue>),
    Gap { at: u64 },
}

fn has_valid_toc(path: &Path) -> io::Result<bool> {
    let file = File::open(path)?;
    let Some(end) = file.metadata()?.len().checked_sub(TRAILER_BYTES) else { return Ok(false) };
    let (mut checksum, mut start) = ([0; 16], [0; 8]);
    file.read_exact_at(&mut checksum, end + 6)?;
    file.read_exact_at(&mut start, end + 22)?;
    let start = u64::from_le_bytes(start);
    let Some(length) = end.checked_sub(start).filter(|length| *length <= MAX_TOC_BYTES) else {
        return Ok(false);
    };
    let mut contents = vec![0; length as usize];
    file.read_exact_at(&mut contents, start)?;
    Ok(xxh3_128(&contents) == u128::from_le_bytes(checksum))
}

/// A header has a checksum of its own.
fn header_at(file: &File, at: u64) -> Option<Header> {
    let mut bytes = [0; Header::serialized_len()];
    file.read_exact_at(&mut bytes, at).ok()?;
    Header::decode_from(&mut &bytes[..]).ok()
}

fn next_header(file: &mut File, from: u64) -> Option<u64> {
    let length = file.metadata().ok()?.len();
    let (mark, mut chunk) = (lsm_tree::file::MAGIC_BYTES, vec![0; CHUNK_BYTES]);
    (from..length).step_by(CHUNK_BYTES - mark.len()).find_map(|start| {
        let read = file.read_at(&mut chunk, start).ok()?;
        let marks =
            (start..).zip(chunk[..read].windows(mark.len())).filter(|(_, one)| *one == mark);
        marks.map(|(at, _)| at).find(|at| header_at(file, *at).is_some())
    })
}

fn rows_at(file: &mut File, at: u64, header: Header) -> Option<Vec<InternalValue>> {
    // Try both compressions, since the trailer that names one may be lost. Uncompressed rows are
    // never valid LZ4.
    let may_be_plain = header.data_length == header.uncompressed_length;
    let mut kinds =
        [CompressionType::Lz4].into_iter().chain(may_be_plain.then_some(CompressionType::None));
    let block = DataBlock::new(kinds.find_map(|kind| {
        file.seek(SeekFrom::Start(at)).ok()?;
        Block::from_reader(file, kind).ok()
    })?);
    Some(block.iter().map(|row| row.materialize(block.as_slice())).collect())
}

//! The format of a backup: a magic string, a version, and then blocks.
//!
//! A block is its length (4 bytes), its checksum (8) and its content. Each checksum is seeded with
//! the one before, which detects a lost, repeated or moved block. A later row replaces an earlier
//! one.

use std::io::{self, Read};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{
    Checkpoint, Dataset, Lanes,
    file::{FileId, Piece},
    format::{NEWEST, decode},
    row::Row,
    tables::{self, Table},
};

const MAGIC: &[u8] = b"Tidings backup\n";
/// Version 2 may hold records that a reader of version 1 would restore and then fail to decode.
const VERSION: u8 = 2;
/// The limit on a block's size. It is above the largest commit.
const MAX_BLOCK_BYTES: u32 = 256 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub enum Block {
    Header(Header),
    Rows(Vec<Row>),
    End,
    /// Replaces `End` when the server could not finish, and says why.
    Failed(String),
    /// The pieces of files follow all rows.
    Piece(FileId, Piece, Bytes),
    /// The number of files whose bytes the backup does not hold.
    FilesLeftOut(u64),
}

/// What a backup has between its header and its end.
pub enum Content {
    Rows(Vec<Row>),
    Piece(FileId, Piece, Bytes),
    FilesLeftOut(u64),
}

impl Content {
    /// Empty for any other content.
    pub fn into_rows(self) -> Vec<Row> {
        if let Self::Rows(rows) = self { rows } else { Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// The release of the server that made the backup.
    pub release: String,
    pub began_at: u64,
    pub lanes: Lanes,
}

#[derive(Default)]
pub struct Encoder {
    checksum: Option<u64>,
}

impl Encoder {
    pub fn encode(&mut self, block: &Block) -> Vec<u8> {
        let content =
            postcard::to_stdvec(block).expect("blocks have no sequence of unknown length");
        let preamble =
            if self.checksum.is_none() { [MAGIC, &[VERSION]].concat() } else { Vec::new() };
        let checksum =
            *self.checksum.insert(xxh3_64_with_seed(&content, self.checksum.unwrap_or(0)));
        [&preamble[..], &(content.len() as u32).to_be_bytes(), &checksum.to_be_bytes(), &content]
            .concat()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("it is not a Tidings backup; if it is compressed, unpack it first")]
    NotABackup,
    #[error("it has format {0}, but this version reads up to {VERSION}; use a newer Tidings")]
    Newer(u8),
    #[error(
        "it has records of version {0}, but this one reads up to {NEWEST}; use a newer Tidings"
    )]
    NewerRecords(u8),
    #[error("it is cut short after byte {0}")]
    Truncated(u64),
    #[error("it is damaged after byte {0}")]
    Damaged(u64),
    #[error("the server could not finish it: {}", .0.escape_debug())]
    Unfinished(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Reads and verifies a backup. The backup is known to be complete only once its end is read.
pub struct Reader<R> {
    source: R,
    checksum: u64,
    bytes: u64,
    has_dataset: bool,
}

impl<R: Read> Reader<R> {
    pub fn open(source: R) -> Result<(Self, Header), BackupError> {
        let mut reader = Self { source, checksum: 0, bytes: 0, has_dataset: false };
        let preamble = reader.read_up_to(MAGIC.len() as u32 + 1)?;
        match preamble.strip_prefix(MAGIC) {
            Some([1..=VERSION]) => reader.bytes = preamble.len() as u64,
            Some(&[newer]) if newer > VERSION => return Err(BackupError::Newer(newer)),
            _ => return Err(BackupError::NotABackup),
        }
        match reader.block()? {
            Block::Header(header) if Lanes::new(header.lanes.count()).is_some() => {
                Ok((reader, header))
            }
            _ => Err(BackupError::Damaged(0)),
        }
    }

    /// The number of bytes read so far.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Returns the next block, or `None` at the end of a complete backup.
    pub fn content(&mut self) -> Result<Option<Content>, BackupError> {
        let at = self.bytes;
        let block = self.block()?;
        if let Block::Rows(rows) = &block
            && let Some(version) = rows.iter().find_map(newer_version)
        {
            return Err(BackupError::NewerRecords(version));
        }
        match block {
            Block::Rows(rows) if rows.iter().all(is_restorable) => {
                self.has_dataset |= rows.iter().any(|row| row.key == tables::dataset().key);
                Ok(Some(Content::Rows(rows)))
            }
            Block::Piece(file, piece, bytes) if bytes.len() == piece.bytes as usize => {
                Ok(Some(Content::Piece(file, piece, bytes)))
            }
            Block::FilesLeftOut(count) => Ok(Some(Content::FilesLeftOut(count))),
            Block::End if self.has_dataset && self.read_up_to(1)?.is_empty() => Ok(None),
            Block::Failed(why) => Err(BackupError::Unfinished(why)),
            _ => Err(BackupError::Damaged(at)),
        }
    }

    fn block(&mut self) -> Result<Block, BackupError> {
        let (truncated, damaged) =
            (BackupError::Truncated(self.bytes), BackupError::Damaged(self.bytes));
        let Ok([a, b, c, d, checksum @ ..]) = <[u8; 12]>::try_from(self.read_up_to(12)?) else {
            return Err(truncated);
        };
        let (length, checksum) = (u32::from_be_bytes([a, b, c, d]), u64::from_be_bytes(checksum));
        if length > MAX_BLOCK_BYTES {
            return Err(damaged);
        }
        let content = self.read_up_to(length)?;
        if content.len() < length as usize {
            return Err(truncated);
        }
        if xxh3_64_with_seed(&content, self.checksum) != checksum {
            return Err(damaged);
        }
        (self.checksum, self.bytes) = (checksum, self.bytes + 12 + u64::from(length));
        postcard::from_bytes(&content).map_err(|_| damaged)
    }

    /// Allocates only for the bytes that exist, since a damaged length may claim far more.
    fn read_up_to(&mut self, length: u32) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.source.by_ref().take(length.into()).read_to_end(&mut bytes).map(|_| bytes)
    }
}

/// A later release marks the data set's row, and may write checkpoints, in a version of its own.
fn newer_version(row: &Row) -> Option<u8> {
    let is_decoded = matches!(row.key.partition.table, Table::Dataset | Table::Checkpoints);
    row.version().filter(|version| is_decoded && *version > NEWEST)
}

/// Whether a restore can write the row, and decode it if it has to.
fn is_restorable(row: &Row) -> bool {
    let value = row.value.as_deref().unwrap_or_default();
    row.key.fits_its_table()
        && match row.key.partition.table {
            Table::Dataset if row.key == tables::data_version().key => true,
            Table::Dataset => row.key == tables::dataset().key && decode::<Dataset>(value).is_ok(),
            Table::Checkpoints => decode::<Checkpoint>(value).is_ok(),
            _ => true,
        }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::row::Part;

    fn dataset() -> Row {
        tables::dataset().put(&Dataset::new(Lanes::ONE, 1, 0))
    }

    fn other() -> Row {
        tables::last_seen(&"alice".parse().unwrap()).put(&7)
    }

    fn blocks(rows: &[Row], last: Block) -> Vec<Vec<u8>> {
        let header = Block::Header(Header { release: "1".into(), began_at: 2, lanes: Lanes::ONE });
        let (mut encoder, rows) =
            (Encoder::default(), rows.iter().map(|row| Block::Rows(vec![row.clone()])));
        [header].into_iter().chain(rows).chain([last]).map(|block| encoder.encode(&block)).collect()
    }

    fn read(bytes: &[u8]) -> Result<Vec<Row>, BackupError> {
        let (mut reader, _) = Reader::open(bytes)?;
        std::iter::from_fn(|| reader.content().transpose())
            .map(|content| content.map(Content::into_rows))
            .collect::<Result<Vec<_>, _>>()
            .map(|all| all.concat())
    }

    #[test]
    fn any_cut_flip_or_addition_is_refused() {
        let rows = [dataset(), other()];
        let whole = blocks(&rows, Block::End).concat();
        assert_eq!(read(&whole).unwrap(), rows);
        for at in 0..whole.len() {
            assert!(read(&whole[..at]).is_err(), "cut at {at}");
            for bit in 0..8 {
                let mut damaged = whole.clone();
                damaged[at] ^= 1 << bit;
                assert!(read(&damaged).is_err(), "bit {bit} of byte {at}");
            }
        }
        assert!(read(&[&whole[..], b"\n"].concat()).is_err());
    }

    #[test]
    fn whole_blocks_cannot_be_lost_repeated_or_moved() {
        let all = blocks(&[dataset(), other()], Block::End);
        for order in [&[0, 1, 3][..], &[0, 2, 1, 3], &[0, 1, 2, 2, 3]] {
            let bytes: Vec<_> = order.iter().flat_map(|at| all[*at].clone()).collect();
            assert!(matches!(read(&bytes), Err(BackupError::Damaged(_))), "{order:?}");
        }
    }

    #[test]
    fn good_checksums_do_not_excuse_what_cannot_be_restored() {
        let mut misshapen = other();
        misshapen.key.item = Part::Number(1);
        for rows in [vec![other()], vec![dataset(), misshapen], vec![tables::dataset().delete()]] {
            assert!(matches!(
                read(&blocks(&rows, Block::End).concat()),
                Err(BackupError::Damaged(_))
            ));
        }
        let failed = read(&blocks(&[dataset()], Block::Failed("no quorum".into())).concat());
        assert!(failed.unwrap_err().to_string().contains("no quorum"));
        assert!(matches!(read(&[MAGIC, &[3]].concat()), Err(BackupError::Newer(3))));
    }

    #[test]
    fn records_of_a_later_release_are_not_called_damaged() {
        let mut marked = Dataset::new(Lanes::ONE, 1, 0);
        marked.format = crate::format::InUse(NEWEST + 1);
        let marked = tables::dataset().put(&marked);
        let refusal = read(&blocks(&[marked], Block::End).concat()).unwrap_err().to_string();
        assert!(refusal.contains("use a newer Tidings"), "{refusal}");
    }
}

//! The framing of checksummed records in a log segment.

use bytes::{Buf, BufMut};
use xxhash_rust::xxh3::xxh3_64;

/// Not valid UTF-8, so no user's text can pose as a record.
const MAGIC: [u8; 4] = [0xFF, 0xFE, b'T', b'L'];
pub const HEADER_BYTES: usize = 16;

/// Adds the header to a record, or returns `None` if the record is too large.
pub fn frame(record: &[u8]) -> Option<Vec<u8>> {
    let mut framed = Vec::with_capacity(HEADER_BYTES + record.len());
    framed.put_slice(&MAGIC);
    framed.put_u32(record.len().try_into().ok()?);
    framed.put_u64(xxh3_64(record));
    framed.put_slice(record);
    Some(framed)
}

/// Calls `take` with each whole record at the start of `bytes`, and returns where they end.
pub fn read(bytes: &[u8], mut take: impl FnMut(&[u8])) -> usize {
    let mut end = 0;
    while let Some(record) = whole_record(&bytes[end..]) {
        end += HEADER_BYTES + record.len();
        take(record);
    }
    end
}

/// Finds the offset of the next whole record after damage.
pub fn next_record(bytes: &[u8]) -> Option<usize> {
    (0..bytes.len()).find(|at| whole_record(&bytes[*at..]).is_some())
}

/// Whether these bytes are a torn write: part of a record that was never synced, or zeros. A
/// complete record with a wrong length or checksum is damage instead.
pub fn is_unfinished(tail: &[u8]) -> bool {
    let written = &tail[..tail.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)];
    written.len() < HEADER_BYTES
        || header(tail).is_some_and(|(length, checksum, rest)| {
            length > rest.len() && xxh3_64(rest) != checksum
        })
}

/// The size of the first record with its header, according to that header.
pub fn claimed_bytes(bytes: &[u8]) -> Option<usize> {
    header(bytes).map(|(length, ..)| HEADER_BYTES + length)
}

pub fn whole_record(bytes: &[u8]) -> Option<&[u8]> {
    let (length, checksum, rest) = header(bytes)?;
    rest.get(..length).filter(|record| xxh3_64(record) == checksum)
}

/// The length, the checksum, and what follows them.
fn header(bytes: &[u8]) -> Option<(usize, u64, &[u8])> {
    let mut rest = bytes.strip_prefix(&MAGIC)?;
    Some((rest.try_get_u32().ok()? as usize, rest.try_get_u64().ok()?, rest))
}

//! How checksummed records lie in a file of the log.

use bytes::{Buf, BufMut};
use xxhash_rust::xxh3::xxh3_64;

/// Not valid UTF-8, so no user's text can pose as a record.
const MARK: [u8; 4] = [0xFF, 0xFE, b'T', b'L'];
pub const HEADER_BYTES: usize = 16;

/// `None` if it is too large.
pub fn frame(record: &[u8]) -> Option<Vec<u8>> {
    let mut framed = Vec::with_capacity(HEADER_BYTES + record.len());
    framed.put_slice(&MARK);
    framed.put_u32(record.len().try_into().ok()?);
    framed.put_u64(xxh3_64(record));
    framed.put_slice(record);
    Some(framed)
}

/// Returns where the whole records end, or else where the damage is. Each was synced before the next
/// was begun, so only the very last can be torn, and it was never acknowledged.
pub fn read(bytes: &[u8], is_last: bool, mut take: impl FnMut(&[u8])) -> Result<usize, usize> {
    let mut end = 0;
    while let Some(record) = whole_record(&bytes[end..]) {
        end += HEADER_BYTES + record.len();
        take(record);
    }
    let is_torn = || is_last && (end..bytes.len()).all(|at| whole_record(&bytes[at..]).is_none());
    if end == bytes.len() || is_torn() { Ok(end) } else { Err(end) }
}

fn whole_record(bytes: &[u8]) -> Option<&[u8]> {
    let mut rest = bytes.strip_prefix(&MARK)?;
    let (length, checksum) = (rest.try_get_u32().ok()?, rest.try_get_u64().ok()?);
    rest.get(..length as usize).filter(|record| xxh3_64(record) == checksum)
}

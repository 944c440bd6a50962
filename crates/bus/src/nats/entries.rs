//! How a commit becomes entries of a journal, and back.
//!
//! An entry is its commit's version, its index among its commit's parts and their count (two bytes
//! each, big-endian), and then the part. A takeover has a count of zero.

use std::mem::take;

use bytes::Bytes;
use tidings_schema::{
    Commit,
    format::{self, FIRST, NEWEST, Unreadable},
};

/// Small enough that an entry fits one NATS message when it is read back in base64.
pub(super) const PART_BYTES: usize = 720 << 10;

fn entry(version: u8, index: u16, count: u16, part: &[u8]) -> Bytes {
    [&[version][..], &index.to_be_bytes(), &count.to_be_bytes(), part].concat().into()
}

pub(super) fn takeover() -> Bytes {
    entry(FIRST, 0, 0, &[])
}

/// `None` if the commit has too many parts.
pub(super) fn of(commit: &Commit, part_bytes: usize) -> Option<Vec<Bytes>> {
    let bytes = format::encode_message(commit);
    let (version, parts) = (bytes[0], bytes[1..].chunks(part_bytes));
    let count = u16::try_from(parts.len()).ok()?;
    Some((0..count).zip(parts).map(|(index, part)| entry(version, index, count, part)).collect())
}

/// Takes a journal's entries in order.
#[derive(Default)]
pub(super) struct Reader {
    /// The version and the number of parts of the commit that is being read.
    header: (u8, u16),
    parts: Vec<Bytes>,
}

impl Reader {
    /// The commit that this entry completes.
    pub fn add(&mut self, entry: &Bytes) -> Result<Option<Commit>, Unreadable> {
        let (version, index, count) = match **entry {
            [version @ FIRST..=NEWEST, a, b, c, d, ..] => {
                (version, u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d]))
            }
            [] | [..=NEWEST, ..] => return Err(Unreadable::Damaged),
            [version, ..] => return Err(Unreadable::Newer(version)),
        };
        let part = entry.slice(5..);
        if index == 0 {
            // A new commit begins, so the writer of any earlier parts died before it finished.
            *self = Self { header: (version, count), parts: Vec::new() };
        }
        if usize::from(index) != self.parts.len() || self.header != (version, count) {
            return Err(Unreadable::Damaged);
        }
        if count == 0 {
            // With content it is a commit whose count is damaged, which must not be passed over.
            return if part.is_empty() { Ok(None) } else { Err(Unreadable::Damaged) };
        }
        self.parts.push(part);
        if self.parts.len() < usize::from(count) {
            return Ok(None);
        }
        format::decode_fields(version, &take(&mut self.parts).concat()).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_count_or_version_is_never_taken_for_a_takeover_or_an_unfinished_commit() {
        let commit = Commit { stamp: 7, rows: Vec::new(), events: Default::default() };
        let [first, second, ..] = &of(&commit, 2).unwrap()[..] else { panic!("too few parts") };
        let with = |entry: &Bytes, at: usize, byte| {
            let mut entry = entry.to_vec();
            entry[at] = byte;
            Bytes::from(entry)
        };
        assert!(Reader::default().add(&with(first, 4, 0)).is_err());
        for damaged in [with(second, 4, 0), with(second, 4, 99), with(second, 0, FIRST)] {
            let mut reader = Reader::default();
            assert!(matches!(reader.add(first), Ok(None)) && reader.add(&damaged).is_err());
        }
    }
}

//! A stored file. Its bytes are in the file storage, in pieces, and this record lists them.

use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// It is random, and no client is shown it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileId(pub [u8; 16]);

/// One object in the file storage. It has a random name and is never overwritten, so two requests
/// for one upload cannot mix their bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    pub id: u64,
    pub bytes: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    pub size: u64,
    /// The number of attachments that use it. It is removed with the last.
    pub holders: u64,
    pub contents: Contents,
}

/// What an upload changes. Once it is complete, nothing does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    /// Until the upload is complete, it is the sender's claim, and is empty if they made none.
    pub content_type: String,
    pub pieces: Vec<Piece>,
    pub picture: Option<Picture>,
    pub thumbnail: Option<Thumbnail>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    pub width: u32,
    pub height: u32,
    /// A tiny PNG.
    pub placeholder: Bytes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Thumbnail {
    pub piece: Piece,
    pub content_type: String,
}

impl File {
    /// The last piece is listed only once the file has been checked.
    pub fn is_complete(&self) -> bool {
        length(&self.contents.pieces) == self.size
    }
}

impl Contents {
    /// The file's own pieces, and its thumbnail's.
    pub fn all_pieces(&self) -> impl Iterator<Item = Piece> {
        self.pieces.iter().copied().chain(self.thumbnail.as_ref().map(|one| one.piece))
    }
}

pub fn length(pieces: &[Piece]) -> u64 {
    pieces.iter().map(|piece| u64::from(piece.bytes)).sum()
}

/// The pieces that hold a range of the file, each with the range within it.
pub fn locate(pieces: &[Piece], range: Range<u64>) -> impl Iterator<Item = (Piece, Range<u64>)> {
    let mut end = 0;
    pieces.iter().filter_map(move |piece| {
        let start = end;
        end += u64::from(piece.bytes);
        let (from, to) = (range.start.max(start), range.end.min(end));
        (from < to).then(|| (*piece, from - start..to - start))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_is_split_at_the_ends_of_pieces() {
        let pieces = [(1, 4), (2, 1), (3, 5)].map(|(id, bytes)| Piece { id, bytes });
        let located =
            |range| Vec::from_iter(locate(&pieces, range).map(|(piece, part)| (piece.id, part)));
        assert_eq!(located(0..4), [(1, 0..4)]);
        assert_eq!(located(3..6), [(1, 3..4), (2, 0..1), (3, 0..1)]);
        assert_eq!(located(5..99), [(3, 0..5)]);
        assert_eq!(located(4..4), []);
    }
}

//! These run in the test's own process. `tests/child.rs` covers the child.

mod exiftool;
mod files;
mod location;
mod mutation;
mod preview;

use crate::{Format, patch};

/// The file with its location blanked.
fn blanked(file: &[u8]) -> Vec<u8> {
    let patches = crate::location::patches(Format::of(file).unwrap(), &mut &*file).unwrap();
    assert!(patch::fit(&patches, file.len() as u64));
    let mut result = file.to_vec();
    // The pieces are small so that patches straddle them.
    for (piece, offset) in result.chunks_mut(61).zip((0..).step_by(61)) {
        patches.iter().for_each(|patch| patch.apply(piece, offset));
    }
    result
}

fn contains(bytes: &[u8], part: impl AsRef<[u8]>) -> bool {
    memchr::memmem::find(bytes, part.as_ref()).is_some()
}

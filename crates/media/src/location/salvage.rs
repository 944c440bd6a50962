//! Blanks the location in metadata that no container accounts for, by finding its signatures.

use std::ops::Range;

use super::{editor::Editor, exif, jpeg, xmp};

/// An Exif block does not say how long it is, but few are longer than a JPEG's segment.
const EXIF_BYTES: u64 = 64 << 10;

pub fn blank(editor: &mut Editor, range: Range<u64>) {
    jpeg::blank(editor, range.clone());
    let mut packet = None;
    let signatures: [&[u8]; 4] =
        [b"II*\0\x08\0\0\0", b"MM\0*\0\0\0\x08", b"<rdf:RDF", b"</rdf:RDF>"];
    editor.search(range.clone(), &signatures, |editor, at| match editor.array(at) {
        Some([b'<', b'/']) => {
            packet.take().into_iter().for_each(|start| editor.edit(start..at, xmp::blank))
        }
        Some([b'<', _]) => packet = packet.or(Some(at)),
        // What follows the block may be pixels, so it cannot be blanked whole.
        _ => editor.edit(at..range.end.min(at + EXIF_BYTES), |tiff| _ = exif::blank_gps(tiff)),
    });
    if let Some(start) = packet {
        editor.edit(start..range.end.min(start + EXIF_BYTES), |rest| {
            let text = rest.iter().take_while(|byte| **byte >= b'\t').count();
            xmp::blank(&mut rest[..text]);
        });
    }
}

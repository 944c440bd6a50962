//! Blanks the location in a WebP's chunks.

use super::{editor::Editor, exif, movie, salvage, xmp};

pub fn blank(editor: &mut Editor) {
    let size = editor.size();
    // A wrong length shows only at the next chunk, so the search must start at the last one that looked right.
    let (mut unchecked, mut at) = (0, 12);
    while let Some([kind @ .., a, b, c, d]) = editor.array::<8>(at)
        && kind.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b' ')
    {
        let length = u64::from(u32::from_le_bytes([a, b, c, d]));
        let data = at + 8..at + 8 + length;
        match &kind {
            b"EXIF" => editor.edit(data.clone(), exif::blank),
            b"XMP " => editor.edit(data.clone(), xmp::blank),
            _ => {}
        }
        (unchecked, at) = (data.start, data.end + length % 2);
    }
    if at != size {
        salvage::blank(editor, unchecked..size);
        movie::search(editor, unchecked..size);
    }
}

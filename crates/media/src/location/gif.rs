//! Blanks the location in a GIF's XMP extension.

use super::{editor::Editor, xmp};

const EXTENSION: &[u8] = b"\x21\xff\x0bXMP DataXMP";
/// The packet is followed by a ramp of bytes that ends the extension whatever the packet holds.
const RAMP: &[u8] = b"\x01\xff\xfe\xfd";

pub fn blank(editor: &mut Editor) {
    let mut packet = None;
    editor.search(0..editor.size(), &[EXTENSION, RAMP], |editor, at| {
        if editor.array(at) == Some([EXTENSION[0]]) {
            packet = packet.or(Some(at + EXTENSION.len() as u64));
        } else if let Some(start) = packet.take() {
            editor.edit(start..at, xmp::blank);
        }
    });
    if let Some(start) = packet {
        editor.edit(start..editor.size(), xmp::blank);
    }
}

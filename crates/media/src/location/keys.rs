//! Blanks the location among a movie's keyed metadata, where Apple's devices and FFmpeg put it.

use super::{
    boxes::{self, Atom, Children},
    editor::Editor,
    names,
};

/// Says for each key of a `keys` box whether it names a location.
pub fn read(editor: &mut Editor, keys: &Atom) -> Vec<bool> {
    let keys = Children::of(editor, keys.body.end.min(keys.body.start + 8)..keys.body.end);
    let is_location =
        |key: &Atom| !keys.are_complete || names::is_location_key(&editor.read(key.body.clone()));
    keys.atoms.iter().map(is_location).collect()
}

/// Whether an item of an `ilst` box holds a location, or has a key that cannot be told.
pub fn is_location(editor: &mut Editor, item: &Atom, keys: &[bool]) -> bool {
    if &item.kind == b"----" {
        item.descendant(editor, &[b"name"])
            .is_none_or(|name| names::is_location_key(&editor.read(name.body)))
    } else if boxes::is_text(item.kind) {
        false
    } else {
        let number = u32::from_be_bytes(item.kind) as usize;
        number
            .checked_sub(1)
            .and_then(|index| keys.get(index))
            .is_none_or(|is_location| *is_location)
    }
}

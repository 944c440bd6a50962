//! Blanks the location in the trailer that Samsung's phones append, such as the mobile network's country code.

use super::{editor::Editor, names};

pub fn blank(editor: &mut Editor) -> Option<()> {
    let tail = editor.size().checked_sub(8)?;
    let [a, b, c, d, b'S', b'E', b'F', b'T'] = editor.array(tail)? else { return None };
    let start = tail.checked_sub(number([a, b, c, d]))?;
    let directory = editor.read(start..tail);
    for entry in directory.strip_prefix(b"SEFH")?.get(8..)?.as_chunks::<12>().0 {
        let [_, _, _, _, a, b, c, d, length @ ..] = *entry;
        let Some(block) = start.checked_sub(number([a, b, c, d])) else { continue };
        let Some(name_length) = editor.array(block + 4).map(number) else { continue };
        let name = editor.read(block + 8..block + 8 + name_length.min(256));
        if name == b"MCC_Data" || names::is_location_key(&name) {
            editor.edit(block + 8 + name_length..start.min(block + number(length)), |value| {
                value.fill(0)
            });
        }
    }
    Some(())
}

fn number(bytes: [u8; 4]) -> u64 {
    u32::from_le_bytes(bytes).into()
}

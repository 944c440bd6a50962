//! Blanks the location in the Exif and XMP items of a HEIF or AVIF picture.

use std::{collections::HashMap, ops::Range};

use memchr::memmem;

use super::{
    boxes::{Atom, Children},
    editor::Editor,
    exif,
    fields::Fields,
    xmp,
};

type Blank = fn(&mut [u8]);

/// `base` is where the picture starts in the file. Gives `None` if some item may have been missed.
pub fn blank(editor: &mut Editor, meta: &Children, base: u64) -> Option<()> {
    let mut wanted = metadata_items(editor, meta.find(b"iinf")?)?;
    let table = editor.read(meta.find(b"iloc")?.body.clone());
    let mut fields = Fields(&table);
    let (version, _flags, widths) = (fields.number(1)?, fields.bytes(3)?, fields.number(2)?);
    let [offset_width, length_width, base_width, index_width] =
        [12, 8, 4, 0].map(|shift| widths >> shift & 15);
    let id_width = if version < 2 { 2 } else { 4 };
    for _ in 0..fields.number(id_width)? {
        let id = fields.number(id_width)?;
        let method = if version > 0 { fields.number(2)? & 15 } else { 0 };
        let (_reference, item_base, count) =
            (fields.bytes(2)?, fields.number(base_width)?, fields.number(2)?);
        editor.spend(count * 16).then_some(())?;
        let mut extents = Vec::new();
        for _ in 0..count {
            fields.bytes(if version > 0 { index_width } else { 0 })?;
            extents.push((
                item_base.checked_add(fields.number(offset_width)?)?,
                fields.number(length_width)?,
            ));
        }
        let Some(blank) = wanted.remove(&id) else { continue };
        let space = match method {
            0 => base..editor.size(),
            1 => meta.find(b"idat")?.body.clone(),
            _ => return None,
        };
        let extents = extents.into_iter().map(|(offset, length)| extent(&space, offset, length));
        editor.edit_extents(&extents.collect::<Option<Vec<_>>>()?, blank);
    }
    wanted.is_empty().then_some(())
}

/// A length of zero means all that is left.
fn extent(space: &Range<u64>, offset: u64, length: u64) -> Option<Range<u64>> {
    let start = space.start.checked_add(offset).filter(|start| *start <= space.end)?;
    Some(start..if length == 0 { space.end } else { space.end.min(start.saturating_add(length)) })
}

fn metadata_items(editor: &mut Editor, info: &Atom) -> Option<HashMap<u64, Blank>> {
    let header = if editor.array(info.body.start)? == [0] { 6 } else { 8 };
    let entries = Children::of(editor, info.body.end.min(info.body.start + header)..info.body.end);
    let mut items = HashMap::<_, Blank>::new();
    for entry in &entries.atoms {
        let entry = editor.read(entry.body.clone());
        let mut fields = Fields(&entry);
        let (version, _flags) = (fields.number(1)?, fields.bytes(3)?);
        let (id, _protection) = (fields.number(if version < 3 { 2 } else { 4 })?, fields.bytes(2)?);
        match if version < 2 { b"mime" } else { fields.bytes(4)? } {
            b"Exif" => items.insert(id, exif::blank),
            b"mime" if memmem::find(fields.0, b"rdf+xml").is_some() => items.insert(id, xmp::blank),
            _ => None,
        };
    }
    entries.are_complete.then_some(items)
}

//! Walks the boxes of an MP4, QuickTime, HEIF or AVIF file, and blanks those with a location.

use std::ops::Range;

use super::{
    boxes::{self, Atom, Children},
    editor::Editor,
    items, jpeg, keys, salvage, samples, xmp,
};

const MAX_DEPTH: u8 = 12;
const XMP_UUID: [u8; 16] = 0xbe7acfcb_97a9_42e8_9c71_999491e3afac_u128.to_be_bytes();
const SIGNATURES: [&[u8]; 9] =
    [b"ftyp", b"moov", b"stbl", b"udta", b"meta", b"uuid", b"XMP_", b"\xa9xyz", b"loci"];

pub fn blank(editor: &mut Editor) {
    Walk::default().structure(editor, 0..editor.size());
}

/// Finds boxes by their signatures, among data of any kind.
pub fn search(editor: &mut Editor, range: Range<u64>) {
    Walk::default().search(editor, range);
}

#[derive(Clone, Copy, Default)]
struct Walk {
    /// Where the movie starts, which its offsets count from. A motion photo has a movie in the middle of its file.
    base: u64,
    depth: u8,
}

impl Walk {
    fn visit(&mut self, editor: &mut Editor, atom: &Atom) {
        if self.depth > MAX_DEPTH {
            return atom.blank(editor);
        }
        let inner = Self { depth: self.depth + 1, ..*self };
        let body = atom.body.clone();
        match &atom.kind {
            b"ftyp" => self.base = atom.start,
            b"moov" | b"trak" | b"mdia" | b"minf" => inner.structure(editor, body),
            b"stbl" => _ = samples::blank(editor, atom, self.base),
            b"udta" => inner.user_data(editor, atom),
            b"meta" => inner.meta(editor, atom),
            b"\xa9xyz" | b"@xyz" | b"loci" | b"gps " | b"GPS " | b"gps0" | b"GPS_" => {
                atom.blank(editor)
            }
            b"XMP_" => editor.edit(body, xmp::blank),
            b"uuid" if editor.array(body.start) == Some(XMP_UUID) => {
                editor.edit(body.start + 16..body.end, xmp::blank)
            }
            // Cameras keep a JPEG thumbnail in a box of their own.
            b"uuid" => jpeg::blank(editor, body),
            // An editor may leave the old metadata behind as free space.
            b"free" | b"skip" | b"mpvd" | b"sefd" => inner.search(editor, body),
            _ => {}
        }
    }

    /// These boxes are needed to play the file, so they are searched, and not blanked, if they are malformed.
    fn structure(mut self, editor: &mut Editor, range: Range<u64>) {
        let children = Children::of(editor, range.clone());
        let count = children.atoms.iter().take_while(|atom| boxes::is_text(atom.kind)).count();
        let atoms = &children.atoms[..count];
        atoms.iter().for_each(|atom| self.visit(editor, atom));
        if children.are_complete && count == children.atoms.len() {
            return;
        }
        // A wrong size shows only at a later box. Once the movie box is found, the large media data can be spared.
        let has_movie = atoms.iter().any(|atom| &atom.kind == b"moov");
        let start = match atoms.last() {
            Some(last) if has_movie && last.is_cut => last.body.start,
            Some(last) if has_movie => last.body.end,
            _ => range.start,
        };
        Self { depth: self.depth + 1, ..self }.search(editor, start..range.end);
        salvage::blank(editor, start..range.end);
    }

    fn user_data(mut self, editor: &mut Editor, atom: &Atom) {
        let children = Children::of(editor, atom.body.clone());
        if !children.are_complete {
            return atom.blank(editor);
        }
        children.atoms.iter().for_each(|child| self.visit(editor, child));
        // Cover art and cameras' thumbnails have their own Exif.
        jpeg::blank(editor, atom.body.clone());
    }

    fn meta(mut self, editor: &mut Editor, atom: &Atom) {
        let inside = atom.inside(editor);
        let children = Children::of(editor, inside);
        let is_picture =
            [b"pitm", b"iloc", b"iinf"].iter().any(|kind| children.find(kind).is_some());
        if !is_picture && !children.are_complete {
            atom.blank(editor);
        }
        // A picture's items lie outside this box, where blanking it would not reach them.
        if (is_picture || self.depth == 1 && !children.are_complete)
            && items::blank(editor, &children, self.base).is_none()
        {
            salvage::blank(editor, self.base..editor.size());
        }
        let keys = children.find(b"keys").map(|keys| keys::read(editor, keys)).unwrap_or_default();
        for child in &children.atoms {
            if &child.kind == b"ilst" {
                self.list(editor, child, &keys)
            } else {
                self.visit(editor, child)
            }
        }
    }

    fn list(mut self, editor: &mut Editor, list: &Atom, keys: &[bool]) {
        let items = Children::of(editor, list.body.clone());
        if !items.are_complete {
            return list.blank(editor);
        }
        for item in &items.atoms {
            if keys::is_location(editor, item, keys) {
                item.blank(editor)
            } else {
                self.visit(editor, item)
            }
        }
    }

    fn search(mut self, editor: &mut Editor, range: Range<u64>) {
        let mut visited = range.start;
        editor.search(range.clone(), &SIGNATURES, |editor, kind| {
            if kind >= visited + 4
                && let Some(atom) = Atom::first(editor, kind - 4..range.end)
                && is_plausible(editor, &atom)
            {
                self.visit(editor, &atom);
                visited = atom.body.end;
            }
        });
    }
}

/// Four letters turn up by chance in compressed pixels, which must not be blanked.
fn is_plausible(editor: &mut Editor, atom: &Atom) -> bool {
    let size = editor.array(atom.start).map_or(0, u32::from_be_bytes);
    match &atom.kind {
        b"moov" | b"stbl" | b"udta" | b"meta" => {
            let inside = atom.inside(editor);
            let first = Atom::first(editor, inside);
            size < 1 << 27 && first.is_some_and(|first| boxes::is_text(first.kind) && !first.is_cut)
        }
        b"uuid" => editor.array(atom.body.start) == Some(XMP_UUID),
        b"XMP_" => {
            size < 1 << 24 && matches!(editor.array(atom.body.start), Some([b'<', b'?' | b'x']))
        }
        _ => (8..1024).contains(&size),
    }
}

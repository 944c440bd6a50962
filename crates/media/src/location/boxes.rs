//! The boxes of ISO base media files, which QuickTime calls atoms.

use std::ops::Range;

use super::editor::Editor;

#[derive(Clone)]
pub struct Atom {
    pub kind: [u8; 4],
    pub start: u64,
    pub body: Range<u64>,
    /// Whether it claims to go on past its parent's end, where `body` stops.
    pub is_cut: bool,
}

impl Atom {
    /// The box at the start of this range.
    pub fn first(editor: &mut Editor, range: Range<u64>) -> Option<Self> {
        let start = range.start;
        let [a, b, c, d, kind @ ..] = editor.array::<8>(start)?;
        let (header, size) = match u32::from_be_bytes([a, b, c, d]) {
            0 if is_text(kind) => (8, range.end.checked_sub(start)?),
            1 => (16, u64::from_be_bytes(editor.array(start + 8)?)),
            size => (8, size.into()),
        };
        let end = start.saturating_add(size);
        let body = start + header..end.min(range.end);
        (body.start <= body.end).then_some(Self { kind, start, body, is_cut: end > range.end })
    }

    /// Makes it free space, which keeps every offset in the file valid.
    pub fn blank(&self, editor: &mut Editor) {
        editor.write(self.start + 4, b"free");
        editor.fill(self.body.clone(), 0);
    }

    /// Where its children are. A `meta` box starts with a version, except in QuickTime.
    pub fn inside(&self, editor: &mut Editor) -> Range<u64> {
        let has_version = &self.kind == b"meta" && editor.array(self.body.start) == Some([0; 4]);
        self.body.end.min(self.body.start + if has_version { 4 } else { 0 })..self.body.end
    }

    pub fn descendant(&self, editor: &mut Editor, path: &[&[u8; 4]]) -> Option<Self> {
        path.iter().try_fold(self.clone(), |parent, kind| {
            Children::of(editor, parent.body).find(kind).cloned()
        })
    }
}

pub struct Children {
    pub atoms: Vec<Atom>,
    /// Whether the boxes account for everything but padding.
    pub are_complete: bool,
}

impl Children {
    pub fn of(editor: &mut Editor, mut range: Range<u64>) -> Self {
        let mut atoms = Vec::new();
        while let Some(atom) = Atom::first(editor, range.clone()) {
            range.start = atom.body.end;
            atoms.push(atom);
        }
        let rest = range.end - range.start;
        let is_padding =
            rest < 8 || (rest < 4096 && editor.read(range).iter().all(|byte| *byte == 0));
        Self { are_complete: is_padding && atoms.last().is_none_or(|last| !last.is_cut), atoms }
    }

    pub fn find(&self, kind: &[u8; 4]) -> Option<&Atom> {
        self.atoms.iter().find(|atom| &atom.kind == kind)
    }
}

/// Whether a box's type has only the characters that real ones have.
pub fn is_text(kind: [u8; 4]) -> bool {
    kind.iter().all(|byte| matches!(byte, b' '..=b'~' | 0xa9))
}

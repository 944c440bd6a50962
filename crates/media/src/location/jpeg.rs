//! Blanks the location in a JPEG's metadata segments.
//!
//! The segments are found by their signatures, which compressed pixels cannot contain. Unlike a walk from marker to
//! marker, this gets past damage, and reaches every embedded picture: thumbnails, gain maps and depth maps.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    ops::Range,
};

use memchr::memmem;

use super::{editor::Editor, exif, fields::Fields, photoshop, xmp};

const APP1: &[u8] = b"\xff\xe1";
const APP13: &[u8] = b"\xff\xed";
const EXIF: &[u8] = b"Exif\0";
const XMP: &[u8] = b"http://ns.adobe.com/xap/1.0/\0";
const EXTENDED_XMP: &[u8] = b"http://ns.adobe.com/xmp/extension/\0";
const PHOTOSHOP: &[u8] = b"Photoshop 3.0\0";

/// The pieces of each extended XMP packet, by its GUID and then by their offset in it.
type Extended = BTreeMap<Vec<u8>, BTreeMap<u64, Range<u64>>>;

pub fn blank(editor: &mut Editor, range: Range<u64>) {
    let mut extended = Extended::new();
    let mut continuations = 0..0;
    editor.search(range, &[APP1, APP13], |editor, at| {
        let Some(segment) = Segment::at(editor, at) else { return };
        if continuations.contains(&at) {
            return;
        }
        if let Some(first) = segment.exif() {
            let extents = continued(editor, first, |next| {
                next.exif().filter(|_| exif::start(&next.head).is_none())
            });
            continuations = extents[0].end..extents[extents.len() - 1].start;
            editor.edit_extents(&extents, exif::blank);
        } else if let Some(first) = segment.after(PHOTOSHOP) {
            let extents = continued(editor, first, |next| next.after(PHOTOSHOP));
            continuations = extents[0].end..extents[extents.len() - 1].start;
            editor.edit_extents(&extents, photoshop::blank);
        } else if segment.head.starts_with(EXTENDED_XMP) {
            collect(editor, &segment, &mut extended);
        } else if let Some(packet) =
            [XMP, b"XMP\0"].iter().find_map(|signature| segment.after(signature))
        {
            editor.edit(packet, xmp::blank);
        } else if [b"<?xpacket", b"<x:xmpmet"]
            .iter()
            .any(|start| memmem::find(&segment.head, *start).is_some())
        {
            editor.edit(segment.payload, xmp::blank);
        }
    });
    extended.into_values().for_each(|pieces| blank_extended(editor, pieces));
}

struct Segment {
    payload: Range<u64>,
    /// Enough of the payload to hold any signature, with the header of extended XMP.
    head: Vec<u8>,
}

impl Segment {
    fn at(editor: &mut Editor, at: u64) -> Option<Self> {
        let [0xff, 0xe1 | 0xed, high, low] = editor.array(at)? else { return None };
        let payload = at + 4..at + 2 + u64::from(u16::from_be_bytes([high, low]));
        Some(Self {
            head: editor.read(payload.start..payload.end.min(payload.start + 80)),
            payload,
        })
    }

    fn after(&self, signature: &[u8]) -> Option<Range<u64>> {
        self.head
            .starts_with(signature)
            .then(|| self.payload.start + signature.len() as u64..self.payload.end)
    }

    /// Some cameras put a few bytes before the signature, and the byte after it varies.
    fn exif(&self) -> Option<Range<u64>> {
        let at = self
            .head
            .windows(EXIF.len())
            .take(5)
            .position(|start| start.eq_ignore_ascii_case(EXIF))?;
        Some(self.payload.start + (at + EXIF.len() + 1) as u64..self.payload.end)
    }
}

/// A block that is too large for one segment goes on in the next ones.
fn continued(
    editor: &mut Editor,
    first: Range<u64>,
    data: impl Fn(&Segment) -> Option<Range<u64>>,
) -> Vec<Range<u64>> {
    std::iter::successors(Some(first), |last| data(&Segment::at(editor, last.end)?)).collect()
}

fn collect(editor: &mut Editor, segment: &Segment, extended: &mut Extended) -> Option<()> {
    let mut fields = Fields(&segment.head[EXTENDED_XMP.len()..]);
    let (guid, _length, offset) = (fields.bytes(32)?, fields.number(4)?, fields.number(4)?);
    let piece =
        segment.payload.start + (segment.head.len() - fields.0.len()) as u64..segment.payload.end;
    // A piece that comes twice belongs to another picture, which has a copy of the packet.
    if let Entry::Occupied(pieces) = extended.entry(guid.to_vec())
        && pieces.get().contains_key(&offset)
    {
        blank_extended(editor, pieces.remove());
    }
    extended.entry(guid.to_vec()).or_default().insert(offset, piece);
    Some(())
}

fn blank_extended(editor: &mut Editor, pieces: BTreeMap<u64, Range<u64>>) {
    let length = pieces
        .iter()
        .try_fold(0, |end, (at, piece)| (*at == end).then_some(end + piece.end - piece.start));
    let extents: Vec<_> = pieces.into_values().collect();
    // A missing piece may have had the name of a value that is still here.
    editor.edit_extents(&extents, |packet| {
        if length.is_some() { xmp::blank(packet) } else { packet.fill(b' ') }
    });
}

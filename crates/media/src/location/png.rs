//! Blanks the location in a PNG's chunks.

use std::io::Read;

use flate2::read::ZlibDecoder;

use super::{
    editor::{Editor, MAX_BLOCK_BYTES},
    exif,
    fields::Fields,
    iptc, jpeg, movie, names, photoshop, xmp,
};

const METADATA: [&[u8]; 6] = [b"eXIf", b"exIf", b"zxIf", b"tEXt", b"zTXt", b"iTXt"];
/// The case of its letters makes this a private chunk that decoders skip.
const BLANK: &[u8] = b"frEe";

pub fn blank(editor: &mut Editor) {
    let size = editor.size();
    // A wrong length shows only at the next chunk, so the search must start at the last one that looked right.
    let (mut unchecked, mut at) = (0, 8);
    while let Some(end) = blank_chunk(editor, at) {
        (unchecked, at) = (at + 8, end);
    }
    if at != size {
        editor.search(unchecked..size, &METADATA, |editor, kind| {
            _ = blank_chunk(editor, kind.saturating_sub(4))
        });
        jpeg::blank(editor, unchecked..size);
        movie::search(editor, unchecked..size);
    }
}

/// Returns the chunk's end.
fn blank_chunk(editor: &mut Editor, at: u64) -> Option<u64> {
    let [a, b, c, d, kind @ ..] = editor.array::<8>(at)?;
    let length = u32::from_be_bytes([a, b, c, d]) as usize;
    let end = at + 12 + length as u64;
    if METADATA.contains(&kind.as_slice()) {
        let mut inflated = 0;
        editor.edit(at + 4..end, |chunk| {
            let (checked, checksum) = chunk.split_at_mut(chunk.len().min(4 + length));
            let old = crc32fast::hash(checked);
            if let Some((kind, data)) = checked.split_first_chunk_mut()
                && blank_data(kind, data, &mut inflated).is_none()
            {
                kind.copy_from_slice(BLANK);
                data.fill(0);
            }
            let new = crc32fast::hash(checked);
            if new != old {
                checksum.iter_mut().zip(new.to_be_bytes()).for_each(|(old, new)| *old = new);
            }
        });
        editor.spend(inflated);
    }
    kind.iter().all(u8::is_ascii_alphabetic).then_some(end)
}

/// Gives `None` if the whole chunk must go.
fn blank_data(kind: &[u8; 4], data: &mut [u8], inflated: &mut u64) -> Option<()> {
    match kind {
        b"eXIf" | b"exIf" => exif::start(data).map(|_| exif::blank(data)),
        b"zxIf" => None,
        _ => blank_text(kind, data, inflated),
    }
}

fn blank_text(kind: &[u8; 4], data: &mut [u8], inflated: &mut u64) -> Option<()> {
    let mut fields = Fields(data);
    let keyword = fields.text()?.to_ascii_lowercase();
    // ImageMagick keeps a picture's metadata as hexadecimal text.
    let profile = keyword.strip_prefix(b"raw profile type ");
    let blank: fn(&mut [u8]) = match profile {
        Some(b"exif" | b"app1") => blank_app1,
        Some(b"iptc" | b"8bim") => blank_iptc,
        Some(b"xmp") => xmp::blank,
        None if keyword == b"xml:com.adobe.xmp" => xmp::blank,
        _ => return (!names::is_location_key(&keyword)).then_some(()),
    };
    let is_compressed = match kind {
        b"zTXt" => fields.bytes(1).map(|_method| true)?,
        b"iTXt" => {
            let (flag, _method, _language, _name) =
                (fields.number(1)?, fields.bytes(1)?, fields.text()?, fields.text()?);
            flag != 0
        }
        _ => false,
    };
    let start = data.len() - fields.0.len();
    let text = &mut data[start..];
    if !is_compressed && profile.is_none() {
        blank(text);
        return Some(());
    }
    let text = if is_compressed { inflate(text, inflated)? } else { text.to_vec() };
    let block = if profile.is_some() { unhex(&text)? } else { text };
    let mut blanked = block.clone();
    blank(&mut blanked);
    (blanked == block).then_some(())
}

fn blank_app1(block: &mut [u8]) {
    if block.starts_with(b"http") { xmp::blank(block) } else { exif::blank(block) }
}

fn blank_iptc(block: &mut [u8]) {
    if block.starts_with(b"\x1c") { iptc::blank(block) } else { photoshop::blank(block) }
}

fn inflate(compressed: &[u8], inflated: &mut u64) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    let result = ZlibDecoder::new(compressed).take(MAX_BLOCK_BYTES).read_to_end(&mut text);
    *inflated = text.len() as u64;
    (result.is_ok() && *inflated < MAX_BLOCK_BYTES).then_some(text)
}

/// A raw profile has a line with its name, a line with its length, and then the digits.
fn unhex(profile: &[u8]) -> Option<Vec<u8>> {
    let digits = profile.trim_ascii_start().splitn(3, |byte| *byte == b'\n').nth(2)?;
    let digits = digits.iter().filter(|byte| !byte.is_ascii_whitespace());
    let digits: Vec<_> =
        digits.map(|digit| Some(char::from(*digit).to_digit(16)? as u8)).collect::<Option<_>>()?;
    Some(digits.as_chunks().0.iter().map(|[high, low]| high << 4 | low).collect())
}

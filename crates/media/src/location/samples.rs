//! Blanks the locations in a track of timed metadata, which records a route.

use memchr::memmem;

use super::{boxes::Atom, editor::Editor, fields::Fields};

type Blank = fn(&mut [u8]);

/// `base` is where the movie starts in the file. Samples that the tables do not lead to cannot be found.
pub fn blank(editor: &mut Editor, table: &Atom, base: u64) -> Option<()> {
    let mut read = |kind| table.descendant(editor, &[kind]).map(|atom| editor.read(atom.body));
    let descriptions = read(b"stsd")?;
    let blank: Blank = match descriptions.get(12..16)? {
        b"gpmd" => blank_gopro,
        b"camm" => blank_camera_motion,
        b"mebx" if memmem::find(&descriptions, b"quicktime.location").is_some() => blank_apple,
        _ => return None,
    };
    let (offsets, width) =
        read(b"stco").map(|table| (table, 4)).or_else(|| Some((read(b"co64")?, 8)))?;
    let (runs, sizes) = (read(b"stsc")?, read(b"stsz")?);
    let [mut offsets, mut runs] = [Fields(offsets.get(8..)?), Fields(runs.get(8..)?)];
    let mut sizes = Fields(sizes.get(4..)?);
    let (common_size, _count) = (sizes.number(4)?, sizes.number(4)?);
    let (mut next_run, mut samples_per_chunk) = (runs.number(4), 0);
    for chunk in 1.. {
        let mut at = base.checked_add(offsets.number(width)?)?;
        if next_run == Some(chunk) {
            (samples_per_chunk, _, next_run) = (runs.number(4)?, runs.number(4)?, runs.number(4));
        }
        editor.spend(samples_per_chunk * 16).then_some(())?;
        for _ in 0..samples_per_chunk {
            let end =
                at.checked_add(if common_size > 0 { common_size } else { sizes.number(4)? })?;
            editor.edit(at..end, blank);
            at = end;
        }
    }
    Some(())
}

/// Each value has a key, a type, a size and a count. The other sensors' values stay.
fn blank_gopro(sample: &mut [u8]) {
    let mut at = 0;
    while let Some(&[a, b, c, d, kind, size, high, low]) = sample.get(at..at + 8) {
        at += 8;
        // Type zero has nested values, which the loop walks into.
        let length = if kind == 0 {
            0
        } else {
            usize::from(size) * usize::from(u16::from_be_bytes([high, low]))
        };
        if matches!(&[a, b, c, d], b"GPS5" | b"GPS9" | b"GPRI" | b"GLPI") {
            sample[at..].iter_mut().take(length).for_each(|byte| *byte = 0);
        }
        at += length.next_multiple_of(4);
    }
}

fn blank_camera_motion(sample: &mut [u8]) {
    if let [_, _, 5 | 6, 0, position @ ..] = sample {
        position.fill(0);
    }
}

/// The sample becomes one box with the key zero, which stands for no value.
fn blank_apple(sample: &mut [u8]) {
    let size = (sample.len() as u32).to_be_bytes();
    sample.fill(0);
    sample.iter_mut().zip(size).for_each(|(old, new)| *old = new);
}

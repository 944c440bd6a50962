//! Removes the GPS directory from an Exif block, which is a small TIFF file.

use std::ops::Range;

use image::metadata::Orientation;
use memchr::memmem;

use super::{iptc, xmp};

const GPS_VERSION: usize = 0;
const SUB_DIRECTORY: usize = 0x14a;
const THUMBNAIL: usize = 0x201;
const XMP: usize = 0x2bc;
const IPTC: usize = 0x83bb;
const PHOTOSHOP: usize = 0x8649;
const EXIF_DIRECTORY: usize = 0x8769;
const GPS_DIRECTORY: usize = 0x8825;
const ENTRY_BYTES: usize = 12;
/// Real blocks have a handful of directories and embedded blocks. This also ends a loop among them.
const MAX_STEPS: usize = 32;

/// Where the TIFF header is. Containers put different prefixes before it.
pub fn start(block: &[u8]) -> Option<usize> {
    block.windows(4).take(64).position(|magic| magic == b"II*\0" || magic == b"MM\0*")
}

pub fn blank(block: &mut [u8]) {
    let Some(start) = start(block) else { return block.fill(0) };
    let tiff = &mut block[start..];
    let orientation = Orientation::from_exif_chunk(tiff).map_or(1, Orientation::to_exif);
    if blank_gps(tiff).is_none() {
        tiff.fill(0);
        // The picture must stay the right way up, so the block keeps that one entry.
        let minimal =
            [b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0".as_slice(), &[orientation]]
                .concat();
        tiff.iter_mut().zip(minimal).for_each(|(old, new)| *old = new);
    }
}

/// Gives `None` if the block is so malformed that a location may be left in it.
pub fn blank_gps(bytes: &mut [u8]) -> Option<()> {
    Tiff::new(bytes).blank(&mut { MAX_STEPS })
}

struct Tiff<'a> {
    bytes: &'a mut [u8],
    is_little_endian: bool,
}

impl<'a> Tiff<'a> {
    fn new(bytes: &'a mut [u8]) -> Self {
        Self { is_little_endian: bytes.starts_with(b"II"), bytes }
    }

    fn blank(&mut self, steps: &mut usize) -> Option<()> {
        let first = self.number(4, 4)?;
        self.entries(first)?;
        let mut directories = vec![first];
        while let Some(directory) = directories.pop() {
            // Editors often leave a link to a directory that they dropped, and that hides nothing.
            let Some(entries) = self.entries(directory) else { continue };
            *steps = steps.checked_sub(1)?;
            directories.extend(self.number(entries.end, 4));
            let mut links = Vec::new();
            for entry in entries.clone().step_by(ENTRY_BYTES) {
                let (tag, offset) = (self.number(entry, 2)?, self.number(entry + 8, 4)?);
                if matches!(tag, GPS_DIRECTORY | THUMBNAIL | XMP | IPTC | PHOTOSHOP) {
                    *steps = steps.checked_sub(1)?;
                }
                match tag {
                    EXIF_DIRECTORY | SUB_DIRECTORY => directories.push(offset),
                    GPS_DIRECTORY => {
                        links.extend(self.blank_gps_directory(offset)?.then_some(entry))
                    }
                    THUMBNAIL => self.blank_thumbnail(offset, steps)?,
                    XMP => xmp::blank(self.value(entry)?),
                    IPTC => iptc::blank(self.value(entry)?),
                    // These resources belong in a segment of their own, and only matter here if they have IPTC.
                    PHOTOSHOP if memmem::find(self.value(entry)?, b"8BIM\x04\x04").is_some() => {
                        self.value(entry)?.fill(0);
                    }
                    _ => {}
                }
            }
            for entry in links.into_iter().rev() {
                self.remove(directory, entry)?;
            }
        }
        Some(())
    }

    /// Returns whether there was anything to blank. Cameras with no fix write only the version.
    fn blank_gps_directory(&mut self, directory: usize) -> Option<bool> {
        let entries = self.entries(directory)?;
        let each = || entries.clone().step_by(ENTRY_BYTES);
        if each().all(|entry| self.number(entry, 2) == Some(GPS_VERSION)) {
            return Some(false);
        }
        let values: Vec<_> = each().map(|entry| self.value_range(entry)).collect::<Option<_>>()?;
        // Values that add up to more than the block must overlap, and zeroing each would take quadratic time.
        if values.iter().map(Range::len).sum::<usize>() > self.bytes.len() {
            return None;
        }
        values.into_iter().for_each(|value| self.bytes[value].fill(0));
        self.bytes[directory..entries.end].fill(0);
        Some(true)
    }

    /// A thumbnail is a JPEG, which may start with an Exif block of its own.
    fn blank_thumbnail(&mut self, offset: usize, steps: &mut usize) -> Option<()> {
        let thumbnail = self.bytes.get_mut(offset..).unwrap_or_default();
        match memmem::find(&thumbnail[..thumbnail.len().min(64)], b"Exif\0\0") {
            Some(at) => Tiff::new(&mut thumbnail[at + 6..]).blank(steps),
            None => Some(()),
        }
    }

    /// The later entries and the link to the next directory move up.
    fn remove(&mut self, directory: usize, entry: usize) -> Option<()> {
        let entries = self.entries(directory).filter(|entries| entries.contains(&entry))?;
        let end = self.bytes.len().min(entries.end + 4);
        self.bytes.copy_within(entry + ENTRY_BYTES..end, entry);
        self.bytes[end - ENTRY_BYTES..end].fill(0);
        let count = (entries.len() / ENTRY_BYTES - 1) as u16;
        let count = if self.is_little_endian { count.to_le_bytes() } else { count.to_be_bytes() };
        self.bytes[directory..entries.start].copy_from_slice(&count);
        Some(())
    }

    fn entries(&self, directory: usize) -> Option<Range<usize>> {
        let end = directory + 2 + self.number(directory, 2)? * ENTRY_BYTES;
        (directory >= 8 && end <= self.bytes.len()).then_some(directory + 2..end)
    }

    fn value(&mut self, entry: usize) -> Option<&mut [u8]> {
        self.value_range(entry).map(|range| &mut self.bytes[range])
    }

    fn value_range(&self, entry: usize) -> Option<Range<usize>> {
        let count = self.number(entry + 4, 4)?;
        let width = match self.number(entry + 2, 2)? {
            1 | 2 | 6 | 7 | 129 => 1,
            3 | 8 => 2,
            4 | 9 | 11 | 13 => 4,
            5 | 10 | 12 => 8,
            _ if count == 0 => 0,
            _ => return None,
        };
        let length = count.checked_mul(width)?;
        let start = if length <= 4 { entry + 8 } else { self.number(entry + 8, 4)? };
        Some(start..start.checked_add(length)?).filter(|value| value.end <= self.bytes.len())
    }

    fn number(&self, at: usize, width: usize) -> Option<usize> {
        let bytes = self.bytes.get(at..)?.get(..width)?.iter();
        let push = |number, byte: &u8| number << 8 | usize::from(*byte);
        Some(if self.is_little_endian { bytes.rfold(0, push) } else { bytes.fold(0, push) })
    }
}

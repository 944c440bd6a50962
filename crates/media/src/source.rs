//! Random access to the file that is inspected.

use std::{
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
};

/// A read cannot fail, so no parser can mistake a failed read for a file with no location.
pub trait Source {
    fn size(&self) -> u64;

    /// Some of the bytes from this offset on. There are none only at the end of the file.
    fn at(&mut self, offset: u64) -> &[u8];

    /// As much of the range as lies in the file.
    fn read(&mut self, range: Range<u64>) -> Vec<u8> {
        let length = range.end.min(self.size()).saturating_sub(range.start) as usize;
        let mut bytes = Vec::with_capacity(length);
        while bytes.len() < length {
            let piece = self.at(range.start + bytes.len() as u64);
            bytes.extend_from_slice(&piece[..piece.len().min(length - bytes.len())]);
        }
        bytes
    }
}

#[cfg(test)]
impl Source for &[u8] {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn at(&mut self, offset: u64) -> &[u8] {
        self.get(offset as usize..).unwrap_or_default()
    }
}

/// A source as the decoders want it.
pub struct Reader<'a> {
    source: &'a mut dyn Source,
    position: u64,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a mut dyn Source) -> Self {
        Self { source, position: 0 }
    }
}

impl io::BufRead for Reader<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        Ok(self.source.at(self.position))
    }

    fn consume(&mut self, amount: usize) {
        self.position += amount as u64;
    }
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = Read::read(&mut self.source.at(self.position), buffer)?;
        self.position += amount as u64;
        Ok(amount)
    }
}

impl Seek for Reader<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(distance) => self.source.size().checked_add_signed(distance),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

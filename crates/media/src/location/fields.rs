//! Reads big-endian fields one after another.

pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn bytes(&mut self, length: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(length).ok()?)
    }

    /// A number that is this many bytes wide.
    pub fn number(&mut self, width: u64) -> Option<u64> {
        Some(self.bytes(width)?.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    /// A text that ends with a zero byte, which is left out.
    pub fn text(&mut self) -> Option<&'a [u8]> {
        let text = self.bytes(memchr::memchr(0, self.0)? as u64)?;
        self.bytes(1)?;
        Some(text)
    }
}

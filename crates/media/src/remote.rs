//! The file as a child sees it: ranges that it asks the server for.

use std::{
    collections::HashMap,
    io::{self, Read, Write},
};

use crate::{
    source::Source,
    wire::{self, MAX_READ_BYTES, Report},
};

const BLOCK_BYTES: u64 = 64 << 10;
/// A photo is read for its location and again for its pixels, and should be fetched only once.
const CACHED_BLOCKS: usize = 512;

pub struct Remote {
    size: u64,
    blocks: HashMap<u64, Vec<u8>>,
    last_fetch: std::ops::Range<u64>,
}

impl Remote {
    pub fn new(size: u64) -> Self {
        Self { size, blocks: HashMap::new(), last_fetch: 0..0 }
    }

    /// Each fetch may be a request to S3, so they grow while the reads go forward.
    fn fetch(&mut self, start: u64) -> io::Result<()> {
        let is_sequential =
            (self.last_fetch.end..self.last_fetch.end + MAX_READ_BYTES).contains(&start);
        let grown =
            if is_sequential { 4 * (self.last_fetch.end - self.last_fetch.start) } else { 0 };
        let end = self
            .size
            .min(start + grown.next_multiple_of(BLOCK_BYTES).clamp(BLOCK_BYTES, MAX_READ_BYTES));
        send(&Report::Read(start..end))?;
        if self.blocks.len() >= CACHED_BLOCKS {
            self.blocks.clear();
        }
        for offset in (start..end).step_by(BLOCK_BYTES as usize) {
            let mut block = vec![0; BLOCK_BYTES.min(end - offset) as usize];
            io::stdin().read_exact(&mut block)?;
            self.blocks.insert(offset, block);
        }
        self.last_fetch = start..end;
        Ok(())
    }
}

impl Source for Remote {
    fn size(&self) -> u64 {
        self.size
    }

    fn at(&mut self, offset: u64) -> &[u8] {
        if offset >= self.size {
            return &[];
        }
        let start = offset - offset % BLOCK_BYTES;
        if !self.blocks.contains_key(&start) && self.fetch(start).is_err() {
            // The server has gone, so nobody waits for an answer.
            std::process::exit(1);
        }
        &self.blocks[&start][(offset - start) as usize..]
    }
}

pub fn send(report: &Report) -> io::Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(&wire::frame(report)?)?;
    output.flush()
}

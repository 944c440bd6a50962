//! Sorts more items than fit in memory: sorted runs go to a temporary file, and are merged.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Write},
    ops::Range,
    os::unix::fs::FileExt,
};

use anyhow::{Context, Result};
use serde::{Serialize, de::DeserializeOwned};

const RUN_BYTES: usize = 16 << 20;
const BUFFER_BYTES: usize = 16 << 10;
const NO_ROOM: &str = "cannot write a temporary file; set TMPDIR to a folder that has room";

pub struct Sorter<T> {
    /// It has no name, so it goes with the process however that ends.
    file: File,
    runs: Vec<Range<u64>>,
    waiting: Vec<T>,
    waiting_bytes: usize,
}

impl<T: Ord + Serialize + DeserializeOwned> Sorter<T> {
    pub fn new() -> Result<Self> {
        let file = tempfile::tempfile().context(NO_ROOM)?;
        Ok(Self { file, runs: Vec::new(), waiting: Vec::new(), waiting_bytes: 0 })
    }

    /// `heap_bytes` is about what the item holds beyond its own size.
    pub fn push(&mut self, item: T, heap_bytes: usize) -> Result<()> {
        self.waiting.push(item);
        self.waiting_bytes += size_of::<T>() + heap_bytes;
        if self.waiting_bytes >= RUN_BYTES { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> Result<()> {
        let start = self.runs.last().map_or(0, |run| run.end);
        let (mut writer, mut end) = (BufWriter::new(&self.file), start);
        self.waiting.sort_unstable();
        for item in self.waiting.drain(..) {
            let bytes = postcard::to_stdvec(&item)?;
            let length = u32::try_from(bytes.len())?.to_le_bytes();
            writer.write_all(&length).and_then(|()| writer.write_all(&bytes)).context(NO_ROOM)?;
            end += (length.len() + bytes.len()) as u64;
        }
        writer.flush().context(NO_ROOM)?;
        self.runs.push(start..end);
        self.waiting_bytes = 0;
        Ok(())
    }

    /// All items so far, lowest first.
    pub fn sorted(&mut self) -> Result<Sorted<T>> {
        self.spill()?;
        self.waiting = Vec::new();
        let file = std::rc::Rc::new(self.file.try_clone()?);
        let open = |bytes: &Range<u64>| {
            BufReader::with_capacity(BUFFER_BYTES, Run { file: file.clone(), bytes: bytes.clone() })
        };
        let runs = self.runs.iter().map(open).collect();
        let mut sorted = Sorted { runs, heads: BinaryHeap::new(), buffer: Vec::new() };
        (0..self.runs.len()).try_for_each(|run| sorted.advance(run))?;
        Ok(sorted)
    }
}

struct Run {
    file: std::rc::Rc<File>,
    bytes: Range<u64>,
}

impl Read for Run {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = (self.bytes.end - self.bytes.start).min(buffer.len() as u64) as usize;
        let length = self.file.read_at(&mut buffer[..most], self.bytes.start)?;
        self.bytes.start += length as u64;
        Ok(length)
    }
}

pub struct Sorted<T> {
    runs: Vec<BufReader<Run>>,
    /// The next item of each run that has one.
    heads: BinaryHeap<Reverse<(T, usize)>>,
    buffer: Vec<u8>,
}

impl<T: Ord + DeserializeOwned> Sorted<T> {
    /// Takes the lowest item, if it passes the test.
    pub fn next_if(&mut self, is_wanted: impl FnOnce(&T) -> bool) -> Result<Option<T>> {
        let is_wanted = self.heads.peek().is_some_and(|Reverse((item, _))| is_wanted(item));
        let Some(Reverse((item, run))) = is_wanted.then(|| self.heads.pop()).flatten() else {
            return Ok(None);
        };
        self.advance(run)?;
        Ok(Some(item))
    }

    fn advance(&mut self, run: usize) -> Result<()> {
        let (reader, mut length) = (&mut self.runs[run], [0; 4]);
        if !reader.fill_buf()?.is_empty() {
            reader.read_exact(&mut length)?;
            self.buffer.resize(u32::from_le_bytes(length) as usize, 0);
            reader.read_exact(&mut self.buffer)?;
            self.heads.push(Reverse((postcard::from_bytes(&self.buffer)?, run)));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_of_many_runs_come_in_order_as_often_as_they_are_read() -> Result<()> {
        let mut sorter = Sorter::new()?;
        for number in 0..10_007_u32 {
            sorter.push(number * 7919 % 10_007, RUN_BYTES / 300)?;
        }
        assert!(sorter.runs.len() > 30 && sorter.waiting.len() < 300);
        for _ in 0..2 {
            let mut sorted = sorter.sorted()?;
            let all = std::iter::from_fn(|| sorted.next_if(|_| true).transpose());
            assert_eq!(all.collect::<Result<Vec<_>>>()?, Vec::from_iter(0..10_007));
        }
        Ok(())
    }
}

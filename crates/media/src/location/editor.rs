//! Reads a file within a budget, and records changes to it as patches.

use std::ops::Range;

use memchr::memmem::Finder;

use crate::{inspection::Failure, patch::Patch, source::Source};

/// A metadata block that is larger than this is blanked unread.
pub const MAX_BLOCK_BYTES: u64 = 64 << 20;
const MAX_PATCHES: usize = 100_000;
const SEARCH_BYTES: u64 = 64 << 10;

pub struct Editor<'a> {
    source: &'a mut dyn Source,
    patches: Vec<Patch>,
    /// How many more bytes may be read. This keeps the time linear when a file's structures overlap. Once it is
    /// `None`, reads are empty and the file is refused.
    budget: Option<u64>,
}

impl<'a> Editor<'a> {
    pub fn new(source: &'a mut dyn Source) -> Self {
        let budget = Some(source.size().saturating_mul(16).saturating_add(2 * MAX_BLOCK_BYTES));
        Self { source, patches: Vec::new(), budget }
    }

    pub fn size(&self) -> u64 {
        self.source.size()
    }

    /// Returns whether the budget allows this much work.
    pub fn spend(&mut self, bytes: u64) -> bool {
        self.budget = self.budget.and_then(|budget| budget.checked_sub(bytes.max(16)));
        self.budget.is_some()
    }

    /// As much of the range as lies in the file, up to `MAX_BLOCK_BYTES`.
    pub fn read(&mut self, range: Range<u64>) -> Vec<u8> {
        let length = range.end.min(self.size()).saturating_sub(range.start).min(MAX_BLOCK_BYTES);
        if self.spend(length) {
            self.source.read(range.start..range.start + length)
        } else {
            Vec::new()
        }
    }

    pub fn array<const N: usize>(&mut self, offset: u64) -> Option<[u8; N]> {
        self.read(offset..offset.saturating_add(N as u64)).try_into().ok()
    }

    /// Calls `found` with the offset of each signature in the range, in order.
    pub fn search(
        &mut self,
        range: Range<u64>,
        signatures: &[&[u8]],
        mut found: impl FnMut(&mut Self, u64),
    ) {
        let finders: Vec<_> = signatures.iter().map(Finder::new).collect();
        let overlap = signatures.iter().map(|signature| signature.len() as u64).max().unwrap_or(0);
        let end = range.end.min(self.size());
        for start in (range.start..end).step_by(SEARCH_BYTES as usize) {
            let piece = self.read(start..end.min(start + SEARCH_BYTES + overlap));
            let hits =
                finders.iter().flat_map(|finder| finder.find_iter(&piece)).map(|hit| hit as u64);
            let mut hits: Vec<_> = hits.filter(|hit| *hit < SEARCH_BYTES).collect();
            hits.sort_unstable();
            for hit in hits {
                found(self, start + hit);
            }
        }
    }

    pub fn fill(&mut self, range: Range<u64>, fill: u8) {
        let range = range.start..range.end.min(self.size());
        if self.patches.len() >= MAX_PATCHES {
            self.budget = None;
        } else if !range.is_empty() {
            self.patches.push(Patch { range, fill });
        }
    }

    pub fn write(&mut self, offset: u64, bytes: &[u8]) {
        for (offset, byte) in (offset..).zip(bytes) {
            self.fill(offset..offset + 1, *byte);
        }
    }

    pub fn edit(&mut self, block: Range<u64>, change: impl FnOnce(&mut [u8])) {
        self.edit_extents(&[block], change);
    }

    /// Lets `change` rewrite a block that is stored in several extents, and records the difference.
    pub fn edit_extents(&mut self, extents: &[Range<u64>], change: impl FnOnce(&mut [u8])) {
        let size = self.size();
        let length = |extent: &Range<u64>| extent.end.min(size).saturating_sub(extent.start);
        if extents.iter().map(length).sum::<u64>() > MAX_BLOCK_BYTES {
            return extents.iter().for_each(|extent| self.fill(extent.clone(), 0));
        }
        let old: Vec<_> = extents.iter().map(|extent| self.read(extent.clone())).collect();
        let mut new = old.concat();
        change(&mut new);
        let mut rest = new.as_slice();
        for (extent, old) in extents.iter().zip(&old) {
            let new;
            (new, rest) = rest.split_at(old.len());
            self.record(extent.start, old, new);
        }
    }

    fn record(&mut self, start: u64, old: &[u8], new: &[u8]) {
        if old == new {
            return;
        }
        let mut at = 0;
        for run in new.chunk_by(|a, b| a == b) {
            if *run != old[at..at + run.len()] {
                self.fill(start + at as u64..start + (at + run.len()) as u64, run[0]);
            }
            at += run.len();
        }
    }

    pub fn finish(mut self) -> Result<Vec<Patch>, Failure> {
        if self.budget.is_none() {
            return Err(Failure::TooLarge(
                "the file has too much metadata to remove its location".into(),
            ));
        }
        // Where patches overlap the outer one wins, since it blanks a whole block.
        self.patches.sort_by_key(|patch| (patch.range.start, std::cmp::Reverse(patch.range.end)));
        let mut end = 0;
        self.patches.retain_mut(|patch| {
            patch.range.start = patch.range.start.max(end);
            end = end.max(patch.range.end);
            !patch.range.is_empty()
        });
        Ok(self.patches)
    }
}

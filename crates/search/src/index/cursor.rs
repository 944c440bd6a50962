//! Moving forwards through the messages of one segment that have a term.

use std::ops::Range;

use tantivy::{
    DocId, DocSet, InvertedIndexReader, TERMINATED,
    postings::{Postings, SegmentPostings, TermInfo},
    schema::IndexRecordOption,
};

use super::layout::word_term;
use crate::text::query::{INDEXED_PHRASE_WORDS, Phrase};

/// The first message from `doc` on. tantivy's own `seek` must not be asked to go back.
#[inline]
pub fn seek(docs: &mut impl DocSet, doc: DocId) -> DocId {
    if docs.doc() >= doc { docs.doc() } else { docs.seek(doc) }
}

/// The messages that have any of some terms, as one bit each.
pub struct Union(Vec<u64>);

impl Union {
    /// It may lack those outside `range`.
    pub fn new(
        index: &InvertedIndexReader,
        terms: impl IntoIterator<Item = TermInfo>,
        range: &Range<DocId>,
    ) -> tantivy::Result<Self> {
        let mut bits = vec![0_u64; range.end.div_ceil(u64::BITS) as usize];
        for term in terms {
            let mut blocks =
                index.read_block_postings_from_terminfo(&term, IndexRecordOption::Basic)?;
            if blocks.docs().last().is_some_and(|last| *last < range.start) {
                blocks.seek(range.start);
            }
            while let Some(&last) = blocks.docs().last() {
                for doc in blocks.docs() {
                    let Some(word) = bits.get_mut((doc / u64::BITS) as usize) else { break };
                    *word |= 1 << (doc % u64::BITS);
                }
                if last >= range.end {
                    break;
                }
                blocks.advance();
            }
        }
        Ok(Self(bits))
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|word| u64::from(word.count_ones())).sum()
    }

    pub fn intersect(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own &= other);
    }

    /// The first message from `doc` on.
    #[inline]
    pub fn seek(&self, mut doc: DocId) -> DocId {
        while let Some(word) = self.0.get((doc / u64::BITS) as usize) {
            match word >> (doc % u64::BITS) {
                0 => doc = (doc + 1).next_multiple_of(u64::BITS),
                rest => return doc + rest.trailing_zeros(),
            }
        }
        TERMINATED
    }
}

/// The cursors of a query's words in one segment. Phrases refer to them by their place.
pub struct WordCursors<'a> {
    index: &'a InvertedIndexReader,
    words: Vec<&'a str>,
    pub cursors: Vec<SegmentPostings>,
    /// Where a phrase may start, and a word's positions. They are kept to save allocations.
    buffers: (Vec<u32>, Vec<u32>),
}

/// The place of each word's cursor.
pub type PhraseCursors = Vec<usize>;

impl<'a> WordCursors<'a> {
    pub fn new(index: &'a InvertedIndexReader) -> Self {
        Self { index, words: Vec::new(), cursors: Vec::new(), buffers: Default::default() }
    }

    pub fn open(&mut self, word: &'a str) -> tantivy::Result<usize> {
        if let Some(place) = self.words.iter().position(|known| *known == word) {
            return Ok(place);
        }
        let option = IndexRecordOption::WithFreqsAndPositions;
        let cursor = self.index.read_postings(&word_term(word), option)?;
        self.cursors.push(cursor.unwrap_or_else(SegmentPostings::empty));
        self.words.push(word);
        Ok(self.words.len() - 1)
    }

    pub fn open_phrase(&mut self, phrase: &'a Phrase) -> tantivy::Result<PhraseCursors> {
        phrase.whole_words().map(|word| self.open(word)).collect()
    }

    /// The first message from `doc` on that has the word at least so often.
    #[inline]
    pub fn seek(&mut self, (place, least): (usize, u32), doc: DocId) -> DocId {
        let cursor = &mut self.cursors[place];
        let mut at = seek(cursor, doc);
        while least > 1 && at != TERMINATED && cursor.term_freq() < least {
            at = cursor.advance();
        }
        at
    }

    /// How often the message has the word.
    #[inline]
    pub fn count(&mut self, place: usize, doc: DocId) -> u32 {
        let cursor = &mut self.cursors[place];
        if seek(cursor, doc) == doc { cursor.term_freq() } else { 0 }
    }

    /// Whether the message has the phrase's words, and the first of them in their order.
    pub fn has_phrase(&mut self, phrase: &PhraseCursors, doc: DocId) -> bool {
        if phrase.iter().any(|place| self.count(*place, doc) == 0) {
            return false;
        }
        let [place, rest @ ..] = &phrase[..phrase.len().min(INDEXED_PHRASE_WORDS)] else {
            return true;
        };
        if rest.is_empty() {
            return true;
        }
        let (starts, positions) = &mut self.buffers;
        self.cursors[*place].positions(starts);
        rest.iter().zip(1..).all(|(place, offset)| {
            self.cursors[*place].positions(positions);
            starts.retain(|start| positions.binary_search(&(start + offset)).is_ok());
            !starts.is_empty()
        })
    }
}

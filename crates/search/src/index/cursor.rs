//! Moving forwards through the messages of one segment that have a term.

use std::ops::Range;

use tantivy::{
    BitSet, DocId, DocSet, InvertedIndexReader,
    postings::{Postings, SegmentPostings, TermInfo},
    query::BitSetDocSet,
    schema::IndexRecordOption,
};

use super::layout::word_term;
use crate::text::query::{INDEXED_PHRASE_WORDS, Phrase};

/// The first message from `doc` on. tantivy's own `seek` must not be asked to go back.
#[inline]
pub fn seek(docs: &mut impl DocSet, doc: DocId) -> DocId {
    match docs.doc() {
        at if at >= doc => at,
        at if at + 1 == doc => docs.advance(),
        _ => docs.seek(doc),
    }
}

/// The messages in `range` that have any of the terms.
pub fn union(
    index: &InvertedIndexReader,
    terms: impl IntoIterator<Item = TermInfo>,
    range: &Range<DocId>,
) -> tantivy::Result<BitSetDocSet> {
    let mut found = BitSet::with_max_value(range.end);
    for term in terms {
        let mut blocks =
            index.read_block_postings_from_terminfo(&term, IndexRecordOption::Basic)?;
        if blocks.docs().last().is_some_and(|last| *last < range.start) {
            blocks.seek(range.start);
        }
        while let Some(&last) = blocks.docs().last() {
            for doc in blocks.docs().iter().take_while(|doc| **doc < range.end) {
                found.insert(*doc);
            }
            if last >= range.end {
                break;
            }
            blocks.advance();
        }
    }
    Ok(found.into())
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

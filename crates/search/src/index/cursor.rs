//! Moving forwards through the messages of one segment that have a term.

use std::ops::Range;

use tantivy::{
    DocId, DocSet, InvertedIndexReader, TERMINATED,
    postings::{Postings, SegmentPostings, TermInfo},
    schema::IndexRecordOption,
};

use super::layout::{indexed_part, word_term};
use crate::text::query::Phrase;

/// No query has so many words that this is the place of one.
const OTHER_WORD: u16 = u16::MAX;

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
    /// A message as the places of a phrase's words. This and `positions` are kept to save allocations.
    text: Vec<u16>,
    positions: Vec<u32>,
}

pub struct PhraseCursors {
    /// The place of each word's cursor.
    places: Vec<u16>,
    distinct: Vec<usize>,
}

impl<'a> WordCursors<'a> {
    pub fn new(index: &'a InvertedIndexReader) -> Self {
        let (words, cursors, text, positions) = Default::default();
        Self { index, words, cursors, text, positions }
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
        let mut distinct: Vec<_> =
            phrase.whole_words().map(|word| self.open(word)).collect::<Result<_, _>>()?;
        let places = distinct.iter().map(|place| *place as u16).collect();
        distinct.sort_unstable();
        distinct.dedup();
        Ok(PhraseCursors { places, distinct })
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

    pub fn has_phrase(&mut self, phrase: &PhraseCursors, doc: DocId) -> bool {
        match phrase.places[..] {
            [] => true,
            [place] => self.count(place.into(), doc) > 0,
            _ => self.phrase_ends(phrase, doc).next().is_some(),
        }
    }

    /// The position after each occurrence of the phrase in the message, in rising order.
    pub fn phrase_ends(&mut self, phrase: &PhraseCursors, doc: DocId) -> impl Iterator<Item = u32> {
        self.text.clear();
        if phrase.distinct.iter().all(|place| self.count(*place, doc) > 0) {
            // Each word is read once, however often a long phrase repeats it.
            for place in &phrase.distinct {
                self.cursors[*place].positions(&mut self.positions);
                let length = self.positions.last().map_or(0, |last| *last as usize + 1);
                self.text.resize(length.max(self.text.len()), OTHER_WORD);
                for position in &self.positions {
                    if let Some(word) = self.text.get_mut(*position as usize) {
                        *word = *place as u16;
                    }
                }
            }
        }
        let (places, length) = (&phrase.places[..], phrase.places.len().max(1));
        let is_phrase = move |words: &[u16]| words.first() == places.first() && words == places;
        let windows = self.text.windows(length).zip(length as u32..);
        windows.filter_map(move |(words, end)| is_phrase(words).then_some(end))
    }
}

/// The terms of all words that have the prefix.
pub fn terms_from(
    index: &InvertedIndexReader,
    prefix: &str,
) -> tantivy::Result<impl Iterator<Item = TermInfo>> {
    let prefix = indexed_part(prefix);
    // No text has this byte.
    let end = [prefix.as_bytes(), &[u8::MAX]].concat();
    let mut terms = index.terms().range().ge(prefix).lt(end).into_stream()?;
    Ok(std::iter::from_fn(move || terms.advance().then(|| terms.value().clone())))
}

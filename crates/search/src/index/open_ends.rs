//! Checks that a phrase goes on with a word that has its prefix.
//!
//! A prefix can stand for too many words to keep a cursor on each. So the messages are gathered, and
//! the words are then read one at a time.

use tantivy::{
    DocId, InvertedIndexReader, postings::Postings,
    schema::IndexRecordOption::WithFreqsAndPositions,
};

use super::cursor::{PhraseCursors, WordCursors, seek, terms_from};

/// The first batch has few messages, since they may fill the page. Later ones grow to save passes.
const FIRST_BATCH: usize = 1 << 12;
const MOST_WAITING: usize = 1 << 18;
/// One lookup reads at most this many words, in all segments together. A letter or two can stand
/// for millions, where messages have ids or encoded data.
pub const MOST_WORDS: usize = 1 << 18;

/// A position at which a message must have a word with the prefix.
struct OpenEnd {
    doc: DocId,
    position: u32,
    score: u32,
}

pub struct OpenEnds<'a> {
    phrase: PhraseCursors,
    prefix: &'a str,
    /// In the order of their messages.
    waiting: Vec<OpenEnd>,
    /// How many messages have been added in all, and at how many the batch is full.
    messages: usize,
    full_at: usize,
}

impl<'a> OpenEnds<'a> {
    pub fn new(phrase: PhraseCursors, prefix: &'a str) -> Self {
        Self { phrase, prefix, waiting: Vec::new(), messages: 0, full_at: FIRST_BATCH }
    }

    pub fn add(&mut self, words: &mut WordCursors, doc: DocId, score: u32) {
        self.messages += 1;
        let ends = words.phrase_ends(&self.phrase, doc);
        self.waiting.extend(ends.map(|position| OpenEnd { doc, position, score }));
    }

    pub fn is_full(&self) -> bool {
        self.messages >= self.full_at || self.waiting.len() >= MOST_WAITING
    }

    /// Empties the batch, and returns each message in which the phrase goes on, with its score.
    /// Once no words are left to read, it returns them all.
    pub fn settle(
        &mut self,
        index: &InvertedIndexReader,
        words_left: &mut usize,
    ) -> tantivy::Result<Vec<(DocId, u32)>> {
        let (mut found, mut positions) = (Vec::new(), Vec::new());
        self.full_at = self.messages * 4;
        if self.waiting.is_empty() {
            return Ok(found);
        }
        for term in terms_from(index, self.prefix)? {
            if *words_left == 0 {
                found = self.waiting.iter().map(|end| (end.doc, end.score)).collect();
                break;
            }
            *words_left -= 1;
            let mut cursor = index.read_postings_from_terminfo(&term, WithFreqsAndPositions)?;
            let mut rest = &self.waiting[..];
            while let Some(&OpenEnd { doc, score, .. }) = rest.first() {
                let at = seek(&mut cursor, doc);
                let passed;
                (passed, rest) = rest.split_at(rest.partition_point(|it| it.doc < at.max(doc + 1)));
                if at == doc {
                    cursor.positions(&mut positions);
                    let is_end = |at| passed.binary_search_by_key(at, |end| end.position).is_ok();
                    found.extend(positions.iter().any(is_end).then_some((doc, score)));
                }
            }
        }
        self.waiting.clear();
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }
}

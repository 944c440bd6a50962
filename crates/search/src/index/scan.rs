//! Finds a lookup's best candidates in one segment.
//!
//! It misses no match. It can give a message that does not match, where the query has a very long
//! word, or a phrase that ends in a prefix that [`OpenEnds`] has not checked.

use std::{ops::Range, sync::Arc};

use tantivy::{
    DocId, InvertedIndexReader, SegmentReader, postings::SegmentPostings, schema::IndexRecordOption,
};

use super::{
    cursor::{PhraseCursors, Union, WordCursors, seek, terms_from},
    layout::{Columns, TAGS, Tag, WORDS, has_own_term},
    open_ends::OpenEnds,
};
use crate::{
    lookup::{Best, Lookup, Rank, ScopeMap},
    text::query::{IN_ORDER_BONUS, Phrase, least_count, word_score},
};

/// Looking up a conversation's term takes about as long as checking this many messages.
const MESSAGES_PER_TERM: u64 = 64;
/// Adding this many messages to a union takes about as long as checking one.
const ADDED_PER_CHECK: u64 = 4;

pub struct Segment {
    reader: SegmentReader,
    words: Arc<InvertedIndexReader>,
    tags: Arc<InvertedIndexReader>,
    columns: Columns,
}

impl Segment {
    pub fn open(reader: &SegmentReader) -> tantivy::Result<Self> {
        // Opening these now shows at once if a file is missing.
        let (words, tags) = (reader.inverted_index(WORDS)?, reader.inverted_index(TAGS)?);
        Ok(Self { reader: reader.clone(), words, tags, columns: Columns::open(reader)? })
    }

    pub fn newest_time(&self) -> u64 {
        self.columns.time.max_value()
    }

    pub fn search(
        &self,
        lookup: &Lookup,
        scope: &ScopeMap,
        best: &mut Best,
        words_left: &mut usize,
    ) -> tantivy::Result<()> {
        let range = self.range(lookup, best);
        if range.is_empty() {
            return Ok(());
        }
        let Self { words, tags, .. } = self;
        let Some(mut scan) = Scan::open(lookup, (words, tags), &range, best)? else {
            return Ok(());
        };
        scan.narrow_to(scope, tags, &range, self.reader.max_doc())?;
        let Columns { time, conversation, seq, length } = &self.columns;
        let mut from = range.start;
        while let Some(doc) = scan.next(from..range.end) {
            from = doc + 1;
            let (mut score, mut bonus) = (0, 0);
            if lookup.is_by_relevance() {
                score = scan.word_score(doc, length.get_val(doc) as u8);
                bonus = if scan.in_order.is_some() { IN_ORDER_BONUS } else { 0 };
            }
            // The cheap checks come first, and positions are read last.
            if let Some(lowest) = best.lowest()
                && (score + bonus < lowest.score
                    || (score + bonus == lowest.score && time.get_val(doc) < lowest.time))
            {
                if lookup.is_by_relevance() { continue } else { break }
            }
            let conversation = conversation.get_val(doc);
            if !scope.includes(conversation, || seq.get_val(doc)) || self.reader.is_deleted(doc) {
                continue;
            }
            if bonus > 0 && scan.is_in_order(doc) {
                score += bonus;
            }
            let rank = self.rank(doc, score);
            if best.wants(rank) && scan.has_phrases(doc) {
                if let Some(ends) = &mut scan.open_ends {
                    ends.add(&mut scan.words, doc, score);
                    if ends.is_full() || *words_left == 0 {
                        self.settle(ends, best, words_left)?;
                    }
                } else {
                    best.offer(rank);
                }
                scan.demand(least_count_to_beat(lookup, best));
            }
        }
        scan.open_ends.map_or(Ok(()), |mut ends| self.settle(&mut ends, best, words_left))
    }

    fn settle(
        &self,
        ends: &mut OpenEnds,
        best: &mut Best,
        words_left: &mut usize,
    ) -> tantivy::Result<()> {
        for (doc, score) in ends.settle(&self.words, words_left)? {
            best.offer(self.rank(doc, score));
        }
        Ok(())
    }

    #[inline]
    fn rank(&self, doc: DocId, score: u32) -> Rank {
        let Columns { time, conversation, seq, .. } = &self.columns;
        Rank {
            score,
            time: time.get_val(doc),
            conversation: conversation.get_val(doc),
            seq: seq.get_val(doc),
        }
    }

    /// The messages whose time lets them be among the best.
    fn range(&self, lookup: &Lookup, best: &Best) -> Range<DocId> {
        let mut times = lookup.times.clone();
        if !lookup.is_by_relevance() {
            times.start = times.start.max(best.lowest().map_or(0, |lowest| lowest.time));
            times.end =
                times.end.min(lookup.below.map_or(u64::MAX, |it| it.time.saturating_add(1)));
        }
        self.first_before(times.end)..self.first_before(times.start)
    }

    fn first_before(&self, time: u64) -> DocId {
        let (mut low, mut high) = (0, self.reader.max_doc());
        while low < high {
            let middle = low.midpoint(high);
            if self.columns.time.get_val(middle) < time { high = middle } else { low = middle + 1 }
        }
        low
    }
}

/// A lookup's cursors in one segment.
struct Scan<'a> {
    words: WordCursors<'a>,
    /// The places of the words that every candidate has, rarest first.
    required: Vec<usize>,
    /// How often it has each of them.
    least_count: u32,
    /// The places of all words that count for the score.
    scored: Vec<usize>,
    tags: Vec<SegmentPostings>,
    /// The messages that have the prefix and are in the scope, where either is listed.
    listed: Option<Union>,
    phrases: Vec<PhraseCursors>,
    excluded: Vec<PhraseCursors>,
    in_order: Option<PhraseCursors>,
    open_ends: Option<OpenEnds<'a>>,
}

impl<'a> Scan<'a> {
    /// `None` if the segment lacks a word.
    fn open(
        lookup: &'a Lookup,
        (index, tag_index): (&'a InvertedIndexReader, &InvertedIndexReader),
        range: &Range<DocId>,
        best: &Best,
    ) -> tantivy::Result<Option<Self>> {
        let (query, mut words) = (&lookup.query, WordCursors::new(index));
        let phrases = open_all(&mut words, query.required.iter())?;
        let (mut prefix, least_count) =
            (query.required.iter().find_map(Phrase::prefix), least_count_to_beat(lookup, best));
        // Once only whole words score enough, the prefix's longer forms need not be read.
        prefix.take_if(|_| least_count > 0).map(|word| words.open(word)).transpose()?;
        let mut required = Vec::from_iter(0..words.cursors.len());
        required.sort_by_key(|place| words.cursors[*place].doc_freq());
        if required.first().is_some_and(|rarest| words.cursors[*rarest].doc_freq() == 0) {
            return Ok(None);
        }
        let open_ends = match query.open_phrase().filter(|_| lookup.is_strict) {
            Some((phrase, prefix)) => Some(OpenEnds::new(words.open_phrase(phrase)?, prefix)),
            None => None,
        };

        let initial = prefix.and_then(|prefix| prefix.parse::<char>().ok());
        let mut tags = Vec::new();
        let wanted =
            [lookup.sender.map(Tag::Sender), lookup.has.map(Tag::Has), initial.map(Tag::Initial)];
        for tag in wanted.into_iter().flatten() {
            let found = tag_index.read_postings(&tag.term(), IndexRecordOption::Basic)?;
            let Some(cursor) = found else { return Ok(None) };
            tags.push(cursor);
        }
        let list = |prefix| Union::new(index, terms_from(index, prefix)?, range);
        let listed = prefix.filter(|_| initial.is_none()).map(list).transpose()?;

        // An exclusion that the index can only approximate is left to the gateway.
        let is_exact = |phrase: &&Phrase| phrase.whole_words().all(has_own_term);
        let excluded = open_all(&mut words, query.excluded.iter().filter(is_exact))?;
        let (mut scored, mut in_order) = (Vec::new(), None);
        if lookup.is_by_relevance() {
            scored = query.words.iter().map(|word| words.open(word)).collect::<Result<_, _>>()?;
            in_order = open_all(&mut words, query.in_order.iter())?.pop();
        }
        Ok(Some(Self {
            words,
            required,
            least_count,
            scored,
            tags,
            listed,
            phrases,
            excluded,
            in_order,
            open_ends,
        }))
    }

    /// Steps through the scope's own messages, if listing them costs less than it saves.
    fn narrow_to(
        &mut self,
        scope: &ScopeMap,
        tags: &InvertedIndexReader,
        range: &Range<DocId>,
        segment_size: u32,
    ) -> tantivy::Result<()> {
        let in_range = |count: u32| u64::from(count) * range.len() as u64 / u64::from(segment_size);
        let terms = self.required.iter().map(|place| &self.words.cursors[*place]).chain(&self.tags);
        let sizes = (terms.map(|cursor| in_range(cursor.doc_freq())))
            .chain(self.listed.as_ref().map(Union::count));
        // Few messages have a word several times.
        let to_check =
            sizes.min().unwrap_or(range.len() as u64) / u64::from(self.least_count.max(1)).pow(3);
        if to_check < scope.0.len() as u64 * MESSAGES_PER_TERM {
            return Ok(());
        }
        let (mut terms, mut to_add) = (Vec::new(), 0);
        for conversation in scope.0.keys() {
            let Some(term) = tags.get_term_info(&Tag::Conversation(*conversation).term())? else {
                continue;
            };
            to_add += in_range(term.doc_freq);
            // Checking ends early where much of the segment is in the scope.
            if to_add > (to_check * ADDED_PER_CHECK).min(range.len() as u64 / ADDED_PER_CHECK) {
                return Ok(());
            }
            terms.push(term);
        }
        let mut in_scope = Union::new(tags, terms, range)?;
        self.listed.iter().for_each(|listed| in_scope.intersect(listed));
        self.listed = Some(in_scope);
        Ok(())
    }

    /// From here on, skips the messages that have some word less often.
    fn demand(&mut self, least_count: u32) {
        if least_count > 0 && self.least_count == 0 {
            let optional = self.scored.iter().filter(|place| !self.required.contains(place));
            self.required.extend(Vec::from_iter(optional));
        }
        self.least_count = least_count;
    }

    /// The first message in the range that all cursors have.
    #[inline]
    fn next(&mut self, Range { start: mut doc, end }: Range<DocId>) -> Option<DocId> {
        while doc < end {
            let ahead = |at: DocId| (at > doc).then_some(at);
            let (words, least) = (&mut self.words, self.least_count);
            let skip_to = (self.listed.as_ref().and_then(|listed| ahead(listed.seek(doc))))
                .or_else(|| {
                    self.required.iter().find_map(|it| ahead(words.seek((*it, least), doc)))
                })
                .or_else(|| self.tags.iter_mut().find_map(|tag| ahead(seek(tag, doc))));
            let Some(next) = skip_to else { return Some(doc) };
            doc = next;
        }
        None
    }

    #[inline]
    fn word_score(&mut self, doc: DocId, length: u8) -> u32 {
        word_score(self.scored.iter().map(|place| self.words.count(*place, doc)), length)
    }

    fn is_in_order(&mut self, doc: DocId) -> bool {
        self.in_order.as_ref().is_some_and(|phrase| self.words.has_phrase(phrase, doc))
    }

    fn has_phrases(&mut self, doc: DocId) -> bool {
        !self.excluded.iter().any(|phrase| self.words.has_phrase(phrase, doc))
            && self.phrases.iter().all(|phrase| self.words.has_phrase(phrase, doc))
    }
}

/// How often a message must have each word to be among the best so far.
fn least_count_to_beat(lookup: &Lookup, best: &Best) -> u32 {
    let bonus = if lookup.query.in_order.is_some() { IN_ORDER_BONUS } else { 0 };
    match best.lowest().map_or(0, |lowest| lowest.score.saturating_sub(bonus)) {
        0 => 0,
        score => least_count(lookup.query.words.len(), score),
    }
}

fn open_all<'a>(
    words: &mut WordCursors<'a>,
    phrases: impl Iterator<Item = &'a Phrase>,
) -> tantivy::Result<Vec<PhraseCursors>> {
    phrases.map(|phrase| words.open_phrase(phrase)).collect()
}

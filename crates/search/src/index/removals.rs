//! Messages to take out of the index.
//!
//! They are found through their conversation's term, because a term for each message would make
//! the index a fifth larger.

use std::{collections::BTreeSet, sync::Arc};

use foldhash::HashMap;
use tantivy::{
    BitSet, DocId, DocSet, Score, SegmentReader, TERMINATED,
    query::{BitSetDocSet, ConstScorer, EnableScoring, Explanation, Query, Scorer, Weight},
    schema::IndexRecordOption,
};

use super::layout::{Columns, TAGS, Tag};
use crate::document::ConversationKey;

#[derive(Debug, Default)]
pub struct Removals(HashMap<ConversationKey, Removed>);

#[derive(Debug, Default)]
struct Removed {
    through: u64,
    seqs: BTreeSet<u64>,
}

impl Removed {
    fn contains(&self, seq: u64) -> bool {
        seq <= self.through || self.seqs.contains(&seq)
    }
}

impl Removals {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, conversation: ConversationKey, seq: u64) {
        self.0.entry(conversation).or_default().seqs.insert(seq);
    }

    pub fn add_through(&mut self, conversation: ConversationKey, seq: u64) {
        let removed = self.0.entry(conversation).or_default();
        removed.through = removed.through.max(seq);
    }

    pub fn add_all(&mut self, other: &Self) {
        for (conversation, more) in &other.0 {
            let removed = self.0.entry(*conversation).or_default();
            removed.through = removed.through.max(more.through);
            removed.seqs.extend(&more.seqs);
        }
    }

    pub fn contains(&self, conversation: ConversationKey, seq: u64) -> bool {
        self.0.get(&conversation).is_some_and(|removed| removed.contains(seq))
    }

    pub(super) fn into_query(self) -> Box<dyn Query> {
        Box::new(RemovalQuery(Arc::new(self)))
    }
}

#[derive(Clone, Debug)]
struct RemovalQuery(Arc<Removals>);

impl Query for RemovalQuery {
    fn weight(&self, _: EnableScoring<'_>) -> tantivy::Result<Box<dyn Weight>> {
        Ok(Box::new(self.clone()))
    }
}

impl Weight for RemovalQuery {
    fn scorer(&self, segment: &SegmentReader, score: Score) -> tantivy::Result<Box<dyn Scorer>> {
        let (tags, columns) = (segment.inverted_index(TAGS)?, Columns::open(segment)?);
        let mut found = BitSet::with_max_value(segment.max_doc());
        for (conversation, removed) in &self.0.0 {
            let term = Tag::Conversation(*conversation).term();
            let Some(mut docs) = tags.read_postings(&term, IndexRecordOption::Basic)? else {
                continue;
            };
            while docs.doc() != TERMINATED {
                if removed.contains(columns.seq.get_val(docs.doc())) {
                    found.insert(docs.doc());
                }
                docs.advance();
            }
        }
        Ok(Box::new(ConstScorer::new(BitSetDocSet::from(found), score)))
    }

    fn explain(&self, _: &SegmentReader, _: DocId) -> tantivy::Result<Explanation> {
        Ok(Explanation::new("removed", 1.0))
    }
}

//! Changes to a shard that are not in its files yet.

use std::sync::Arc;

use tidings_protocol::ConversationId;
use tidings_schema::record::Message;

use crate::{
    background,
    document::{Document, conversation_key},
    index::Removals,
    lookup::{Best, Candidates, Lookup, Rank, ScopeMap},
    text::content::Fields,
};

/// A message as the store has it now.
pub struct Update {
    pub conversation: ConversationId,
    pub seq: u64,
    pub message: Option<Message>,
    /// Whether the shard may hold a version of it already.
    pub replaces: bool,
}

/// Its removals apply to earlier batches and to the files.
pub struct Batch {
    pub documents: Vec<Document>,
    removals: Removals,
    /// About how much memory it takes.
    pub bytes: usize,
    /// Whether a build has read it, and not the log.
    pub is_history: bool,
}

impl Batch {
    /// Each message has at most one update.
    pub fn new(updates: Vec<Update>, mut removals: Removals, fields: &Fields) -> Self {
        let (mut documents, mut bytes) = (Vec::with_capacity(updates.len()), size_of::<Self>());
        for Update { conversation, seq, message, replaces } in updates {
            background::give_way();
            let key = conversation_key(conversation);
            let message = message.filter(|_| !removals.contains(key, seq));
            let document =
                message.and_then(|it| Document::new((key, seq), &it, &fields.texts(&it)));
            bytes += size_of::<Document>() + document.as_ref().map_or(0, |it| it.words.len());
            documents.extend(document);
            if replaces {
                removals.add(key, seq);
            }
        }
        Self { documents, removals, bytes, is_history: false }
    }
}

/// Batches, oldest first.
#[derive(Clone, Default)]
pub struct Pending(pub Vec<Arc<Batch>>);

impl Pending {
    pub fn bytes(&self) -> usize {
        self.0.iter().map(|batch| batch.bytes).sum()
    }

    pub fn bytes_from_log(&self) -> usize {
        self.0.iter().filter(|batch| !batch.is_history).map(|batch| batch.bytes).sum()
    }

    /// Their effect as one step: what to remove from the files, and what to add after that.
    pub fn combine(&self) -> (Removals, Vec<&Document>) {
        let (mut removals, mut documents) = (Removals::default(), Vec::new());
        for batch in self.0.iter().rev() {
            let all = batch.documents.iter().rev();
            documents.extend(all.filter(|one| !removals.contains(one.conversation, one.seq)));
            removals.add_all(&batch.removals);
        }
        (removals, documents)
    }

    /// Brings the files' candidates up to date.
    pub fn search(&self, lookup: &Lookup, scope: &ScopeMap, mut stored: Candidates) -> Candidates {
        let (mut best, mut later) = (Best::new(lookup), Vec::<&Removals>::new());
        let is_removed = |later: &[&Removals], Rank { conversation, seq, .. }| {
            later.iter().any(|removals| removals.contains(conversation, seq))
        };
        for batch in self.0.iter().rev() {
            for one in batch.documents.iter().rev() {
                let may_be_wanted = lookup.is_by_relevance() || best.wants(Rank::of(one, lookup));
                if may_be_wanted
                    && scope.includes(one.conversation, || one.seq)
                    && lookup.matches(one)
                {
                    let rank = Rank::of(one, lookup);
                    if best.wants(rank) && !is_removed(&later, rank) {
                        best.offer(rank);
                    }
                }
            }
            later.extend(Some(&batch.removals).filter(|removals| !removals.is_empty()));
        }
        stored.ranks.retain(|rank| !is_removed(&later, *rank));
        Candidates::merge([stored, best.finish()], lookup.count)
    }
}

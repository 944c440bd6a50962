//! Which of a conversation's messages a page of its history may have.

use std::{collections::BTreeMap, ops};

use tidings_protocol::ConversationId;
use tidings_schema::{
    row::Range,
    tables::{self, HISTORY_BUCKET},
};
use tidings_store::{Result, Store};

/// A run of replies is crossed this many buckets at a time.
const BUCKETS_PER_READ: u64 = 64;

/// A part of the history. Neither kind reads a message that it leaves out.
#[derive(Clone, Copy)]
pub enum HistoryFilter {
    TopLevel,
    Thread(u64),
}

impl HistoryFilter {
    /// Up to `limit` of the `seqs` that it admits, from one end. Fewer means that there are no more.
    pub async fn take(
        self,
        store: &Store,
        conversation: ConversationId,
        seqs: ops::Range<u64>,
        descending: bool,
        limit: usize,
    ) -> Result<Vec<u64>> {
        match self {
            _ if seqs.is_empty() => Ok(Vec::new()),
            Self::TopLevel => top_level(store, conversation, seqs, descending, limit).await,
            Self::Thread(root) => {
                let range = Range {
                    descending,
                    ..Range::first(limit).from(seqs.start).through(seqs.end - 1)
                };
                let rows = store.scan(tables::thread(conversation, root), range).await?;
                Ok(rows.into_iter().map(|(seq, _)| seq).collect())
            }
        }
    }
}

async fn top_level(
    store: &Store,
    conversation: ConversationId,
    mut seqs: ops::Range<u64>,
    descending: bool,
    limit: usize,
) -> Result<Vec<u64>> {
    let (mut found, mut span) = (Vec::new(), HISTORY_BUCKET);
    while found.len() < limit && !seqs.is_empty() {
        let length = span.min(seqs.end - seqs.start);
        let part =
            if descending { seqs.end - length..seqs.end } else { seqs.start..seqs.start + length };
        let buckets = Range::first(BUCKETS_PER_READ as usize + 1)
            .from(part.start / HISTORY_BUCKET)
            .through((part.end - 1) / HISTORY_BUCKET);
        let replies =
            BTreeMap::from_iter(store.scan(tables::replies(conversation), buckets).await?);
        let admitted = part.clone().filter(|seq| {
            replies.get(&(seq / HISTORY_BUCKET)).is_none_or(|bits| !bits.contains(*seq))
        });
        let missing = limit - found.len();
        if descending {
            found.extend(admitted.rev().take(missing));
            seqs.end = part.start;
        } else {
            found.extend(admitted.take(missing));
            seqs.start = part.end;
        }
        span = HISTORY_BUCKET * BUCKETS_PER_READ;
    }
    Ok(found)
}

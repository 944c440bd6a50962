//! Reads of the mentions of one member in one conversation.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    ops,
};

use futures_util::try_join;
use tidings_protocol::{ConversationId, UserId, limits::COUNTED};
use tidings_schema::{
    mention::Mention,
    record::{Head, Membership},
    row::Range,
    tables::{self, place},
};

use crate::{Result, Store};

impl Store {
    /// The last `limit` messages among `seqs` that mention the member or everybody, newest first.
    /// Not every one [concerns](Mention::concerns) the member.
    pub async fn mentions(
        &self,
        (user, member): (&UserId, &Membership),
        (conversation, head): (ConversationId, &Head),
        seqs: ops::Range<u64>,
        limit: usize,
    ) -> Result<Vec<(u64, Mention)>> {
        let last = |highest: u64| highest.min(seqs.end.saturating_sub(1));
        let named = Range::last(limit)
            .from(place(conversation, seqs.start))
            .through(place(conversation, last(member.last_mention)));
        let all = Range::last(limit).from(seqs.start).through(last(head.last_mention_of_all));
        let (named, mut found) = try_join!(
            self.scan(tables::mentions(user, conversation), named),
            self.scan(tables::mentions_of_all(conversation), all),
        )?;
        found.extend(named.into_iter().map(|(place, mention)| (tables::seq_of(place), mention)));
        found.sort_unstable_by_key(|(seq, _)| Reverse(*seq));
        // A cluster may be halfway through an edit that moves a message from one index to the other.
        found.dedup_by_key(|(seq, _)| *seq);
        found.truncate(limit);
        Ok(found)
    }

    /// It reads the store only if there may be any.
    pub async fn unread_mentions(
        &self,
        reader @ (user, member): (&UserId, &Membership),
        (conversation, head): (ConversationId, &Head),
    ) -> Result<u64> {
        let seqs = member.unread_after(head) + 1..head.seq + 1;
        let mut found = self.mentions(reader, (conversation, head), seqs, COUNTED).await?;
        found.retain(|(_, mention)| mention.concerns(user, member));
        let roots = BTreeSet::from_iter(found.iter().filter_map(|(_, mention)| mention.thread_seq));
        let roots = Vec::from_iter(roots);
        let marks = self.thread_marks(reader, conversation, &roots).await?;
        let marks: BTreeMap<_, _> = roots.into_iter().zip(marks).collect();
        found.retain(|(seq, mention)| {
            mention.thread_seq.is_none_or(|root| marks[&root].read_seq < *seq)
        });
        Ok(found.len() as u64)
    }
}

//! Reads of a user's place in threads.

use tidings_protocol::{ConversationId, UserId};
use tidings_schema::{
    ids::NameHash,
    record::Membership,
    row::Range,
    tables,
    thread::{Reply, ThreadMark},
};

use crate::{Result, Store};

impl Store {
    /// The member's mark in the thread of each root.
    pub async fn thread_marks(
        &self,
        (user, member): (&UserId, &Membership),
        conversation: ConversationId,
        roots: &[u64],
    ) -> Result<Vec<ThreadMark>> {
        let slots: Vec<_> =
            roots.iter().map(|root| tables::thread_mark(user, conversation, *root)).collect();
        let stored = self.get_many(slots).await?;
        Ok(stored.into_iter().map(|mark| ThreadMark::current(mark, member)).collect())
    }

    /// Counts, up to `most`, the replies after `read_seq` that are neither deleted nor the user's own.
    pub async fn unread_replies(
        &self,
        user: &UserId,
        (conversation, root): (ConversationId, u64),
        mut read_seq: u64,
        most: usize,
    ) -> Result<u64> {
        let (own, mut count, mut rows) = (Reply::From(NameHash::of(Some(user))), 0, most);
        loop {
            let range = Range::first(rows).above(Some(read_seq));
            let page = self.scan(tables::thread(conversation, root), range).await?;
            count +=
                page.iter().filter(|(_, reply)| ![own, Reply::Deleted].contains(reply)).count();
            match page.get(rows - 1) {
                Some((last, _)) if count < most => (read_seq, rows) = (*last, rows.max(256)),
                _ => return Ok(count.min(most) as u64),
            }
        }
    }
}

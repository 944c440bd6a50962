//! `message.list`.

use tidings_protocol::{Error, UserId, answer::Messages, frame::encode, request::MessageList};
use tidings_schema::{row::Range, tables};

use super::{no_such_conversation, target};
use crate::{
    Gateway,
    budget::{Budget, page_items},
    unavailable,
};

pub async fn list(
    gateway: &Gateway,
    actor: &UserId,
    request: MessageList,
) -> Result<Messages, Error> {
    let target = target(actor, request.conversation, request.to)?;
    let mut budget = Budget::new(page_items(request.limit)?);
    let membership = gateway
        .store
        .get(tables::membership(actor, target.conversation))
        .await
        .map_err(unavailable)?;
    let head = membership
        .or_else(|| target.peer.map(|_| Default::default()))
        .ok_or_else(no_such_conversation)?
        .head;

    // What is still to be read. There are no holes in it, so its size tells whether there is more.
    let (mut seqs, descending) = match (request.before_seq, request.after_seq) {
        (Some(_), Some(_)) => {
            return Err(Error::bad_field(
                "after_seq",
                "give `before_seq` or `after_seq`, not both",
            ));
        }
        (None, Some(after)) => (after.saturating_add(1)..head.seq + 1, false),
        (before, None) => (1..before.unwrap_or(u64::MAX).min(head.seq + 1), true),
    };
    let mut messages = Vec::new();
    while !seqs.is_empty() && budget.next_read() > 0 {
        let partition = tables::history(
            target.conversation,
            if descending { seqs.end - 1 } else { seqs.start },
        );
        let range = Range {
            descending,
            ..Range::first(budget.next_read()).from(seqs.start).through(seqs.end - 1)
        };
        let rows = gateway.store.scan(partition, range).await.map_err(unavailable)?;
        if rows.is_empty() {
            return Err(unavailable(tidings_schema::row::Unreadable::Damaged.into()));
        }
        for (seq, message) in rows {
            let message = message.to_wire(target.conversation, seq);
            if budget.admits(encode(&message).len()) {
                seqs = if descending { seqs.start..seq } else { seq + 1..seqs.end };
                messages.push(message);
            }
        }
    }
    messages.sort_by_key(|message| message.seq);
    Ok(Messages { messages, more: !seqs.is_empty() })
}

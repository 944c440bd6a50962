//! `message.list`: a page of one conversation's history.

use tidings_delivery::command::target;
use tidings_protocol::{Error, UserId, answer::Messages, frame::encode, request::MessageList};
use tidings_store::Store;

use crate::{
    budget::{Budget, page_items},
    conversation_access,
    error::unavailable,
    messages::{self, MessageView},
};

pub async fn list(
    store: &Store,
    actor: Option<&UserId>,
    request: MessageList,
) -> Result<Messages, Error> {
    let mut budget = Budget::new(page_items(request.limit)?);
    if request.before_seq.is_some() && request.after_seq.is_some() {
        return Err(Error::bad_field("after_seq", "give `before_seq` or `after_seq`, not both"));
    }
    let access =
        conversation_access::read(store, actor, target(actor, request.conversation, request.to)?)
            .await?;
    let (conversation, member) = (access.conversation, access.membership.unwrap_or_default());

    // `seqs` is what remains to be read. History has no gaps, so there is more unless it is empty.
    let hidden_seq = member.hidden_seq.max(access.state.head.floor);
    let first = request.after_seq.unwrap_or(0).max(hidden_seq).saturating_add(1);
    let mut seqs = first..request.before_seq.unwrap_or(u64::MAX).min(access.state.head.seq + 1);
    let (descending, mut page) = (request.after_seq.is_none(), Vec::new());
    while !seqs.is_empty() && budget.next_read() > 0 {
        let rows = messages::read(store, conversation, &seqs, descending, budget.next_read())
            .await
            .map_err(unavailable)?;
        let rows = rows.into_iter().map(|(seq, message)| MessageView {
            conversation,
            seq,
            member_at: member.joined,
            message,
        });
        for shown in
            messages::personalize(store, actor, rows.collect()).await.map_err(unavailable)?
        {
            let message = shown.to_wire();
            if budget.admits(encode(&message).len()) {
                seqs = if descending { seqs.start..shown.seq } else { shown.seq + 1..seqs.end };
                page.push(message);
            }
        }
    }
    page.sort_by_key(|message| message.seq);
    Ok(Messages { messages: page, more: !seqs.is_empty() })
}

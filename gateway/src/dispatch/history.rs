//! `message.list`.

use tidings_protocol::{Error, UserId, answer::Messages, frame::encode, request::MessageList};

use super::{standing::standing, target};
use crate::{
    Gateway,
    budget::{Budget, page_items},
    messages::{self, Showing},
    unavailable,
};

pub async fn list(
    gateway: &Gateway,
    actor: Option<&UserId>,
    request: MessageList,
) -> Result<Messages, Error> {
    let mut budget = Budget::new(page_items(request.limit)?);
    if request.before_seq.is_some() && request.after_seq.is_some() {
        return Err(Error::bad_field("after_seq", "give `before_seq` or `after_seq`, not both"));
    }
    let standing =
        standing(gateway, actor, target(actor, request.conversation, request.to)?).await?;
    let (conversation, member) = (standing.conversation, standing.membership.unwrap_or_default());

    // What is still to be read. There are no holes in it, so its size tells whether there is more.
    let hidden_seq = member.hidden_seq.max(standing.state.head.floor);
    let first = request.after_seq.unwrap_or(0).max(hidden_seq).saturating_add(1);
    let mut seqs = first..request.before_seq.unwrap_or(u64::MAX).min(standing.state.head.seq + 1);
    let (descending, mut page) = (request.after_seq.is_none(), Vec::new());
    while !seqs.is_empty() && budget.next_read() > 0 {
        let rows =
            messages::read(&gateway.store, conversation, &seqs, descending, budget.next_read())
                .await
                .map_err(unavailable)?;
        let rows = rows.into_iter().map(|(seq, message)| Showing {
            conversation,
            seq,
            member_at: member.joined,
            message,
        });
        for shown in messages::personalize(&gateway.store, actor, rows.collect())
            .await
            .map_err(unavailable)?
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

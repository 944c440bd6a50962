//! `pin.list`.

use tidings_delivery::command::target;
use tidings_protocol::{Error, UserId, answer::Pins, request::PinList};
use tidings_schema::tables;
use tidings_store::Store;

use crate::{
    budget::{self, page_items},
    conversation_access,
    error::unavailable,
    history::Reader,
    paging::{parse_token, token},
};

pub async fn list(store: &Store, actor: Option<&UserId>, request: PinList) -> Result<Pins, Error> {
    let limit = page_items(request.limit)?;
    // There are few pins and any may be taken away, so a token lists those that are left.
    let left: Option<Vec<u64>> = parse_token(request.page_token.as_deref())?;
    let access =
        conversation_access::read(store, actor, target(actor, request.conversation, request.to)?)
            .await?;
    let mut seqs = store
        .get(tables::pins(access.conversation))
        .await
        .map_err(unavailable)?
        .unwrap_or_default();
    seqs.retain(|seq| {
        access.readable().contains(seq) && left.as_ref().is_none_or(|left| left.contains(seq))
    });
    seqs.reverse();
    let reader = Reader { store, actor, access: &access };
    let mut messages =
        budget::fill(&seqs, limit, |seqs| reader.each(seqs)).await.map_err(unavailable)?;
    let left = &seqs[messages.len()..];
    messages.retain(|message| message.pinned);
    Ok(Pins { messages, next_page_token: (!left.is_empty()).then(|| token(&left)) })
}

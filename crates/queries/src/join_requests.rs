//! `join_request.list`.

use tidings_protocol::{
    Error, EventId, JoinRequest, UserId, answer::JoinRequests, request::JoinRequestList,
};
use tidings_schema::{IdParts, permission::Operation, tables};
use tidings_store::Store;

use crate::{
    budget::page_items,
    conversation_access,
    error::unavailable,
    paging::{next_token, parse_token},
};

pub async fn list(
    store: &Store,
    reader: Option<&UserId>,
    request: JoinRequestList,
    now_ms: u64,
) -> Result<JoinRequests, Error> {
    let limit = page_items(request.limit)?;
    let after: Option<EventId> = parse_token(request.page_token.as_deref())?;
    let access = conversation_access::preview(store, reader, request.conversation.into()).await?;
    access.check(Operation::Oversee)?;
    let stored =
        store.get(tables::join_requests(access.conversation)).await.map_err(unavailable)?;
    let mut waiting = stored.unwrap_or_default();
    waiting.retain(|one| one.is_waiting(now_ms));
    let total = waiting.len() as u64;
    waiting.retain(|one| Some(one.id) > after);
    let next_page_token = next_token(&waiting, limit, |one| one.id);
    let requests = waiting
        .into_iter()
        .take(limit)
        .map(|one| JoinRequest { user: one.user, at: one.id.unix_ms() });
    Ok(JoinRequests { requests: requests.collect(), total, next_page_token })
}

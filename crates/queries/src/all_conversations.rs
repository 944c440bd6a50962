//! `conversation.list_all`, for the app's backend.

use futures_util::{StreamExt, TryStreamExt, stream};
use tidings_protocol::{
    ConversationId, Error,
    backend::{AllConversations, ConversationListAll, ConversationSummary},
};
use tidings_schema::{Dataset, ids::kind_of, record::Info, tables};
use tidings_store::{Result, Store};

use crate::{
    budget::page_items,
    error::unavailable,
    paging::{parse_token, token},
};

/// The most conversations that one page examines, including those that its filters leave out.
const EXAMINED_PER_PAGE: usize = 5000;
const IDS_PER_READ: usize = 500;
const CONCURRENT_READS: usize = 16;

pub async fn list(
    store: &Store,
    dataset: &Dataset,
    request: ConversationListAll,
) -> std::result::Result<AllConversations, Error> {
    let (limit, after) = (page_items(request.limit)?, parse_token(request.page_token.as_deref())?);
    let read = async {
        let (found, next) = find(store, &request, after, limit).await?;
        let summaries = stream::iter(found).map(|(id, info)| summarize(store, dataset, id, info));
        let summaries: Vec<_> = summaries.buffered(CONCURRENT_READS).try_collect().await?;
        let conversations = summaries.into_iter().flatten().collect();
        Ok(AllConversations { conversations, next_page_token: next.as_ref().map(token) })
    };
    read.await.map_err(unavailable)
}

/// Also returns the id after which the next page starts.
async fn find(
    store: &Store,
    ConversationListAll { kind, tenant, .. }: &ConversationListAll,
    mut after: Option<ConversationId>,
    limit: usize,
) -> Result<(Vec<(ConversationId, Info)>, Option<ConversationId>)> {
    let mut found = Vec::new();
    for _ in 0..EXAMINED_PER_PAGE / IDS_PER_READ {
        let mut ids = store.conversations(after, IDS_PER_READ).await?;
        after = ids.get(IDS_PER_READ - 1).copied();
        ids.retain(|id| kind.is_none_or(|kind| kind == kind_of(*id)));
        let infos =
            store.get_many(ids.iter().copied().map(tables::info).collect::<Vec<_>>()).await?;
        let stored = ids.into_iter().zip(infos).filter_map(|(id, info)| Some((id, info?)));
        found
            .extend(stored.filter(|(_, info)| tenant.is_none() || info.owning_tenant() == *tenant));
        if found.len() > limit {
            found.truncate(limit);
            after = found.last().map(|(id, _)| *id);
        }
        if found.len() == limit || after.is_none() {
            break;
        }
    }
    Ok((found, after))
}

/// `None` if the conversation is deleted.
async fn summarize(
    store: &Store,
    dataset: &Dataset,
    conversation: ConversationId,
    info: Info,
) -> Result<Option<ConversationSummary>> {
    let state = store.state(conversation).await?;
    let members = store.size(conversation, &state).await?;
    let tenant = info.owning_tenant().filter(|_| dataset.has_tenants());
    let mut users = Vec::from_iter(info.pair.into_iter().flatten());
    users.sort();
    users.dedup();
    Ok((!state.head.deleted).then(|| ConversationSummary {
        conversation,
        kind: kind_of(conversation),
        tenant,
        title: info.title,
        users,
        external_id: info.external_id,
        join: info.room.join,
        post: info.room.post,
        listed: info.room.is_listed,
        category: info.room.category,
        members,
        last_seq: state.head.seq,
        active_at: state.head.timestamp().unix_ms,
    }))
}

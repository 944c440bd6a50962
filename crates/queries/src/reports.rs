//! `report.list`.

use tidings_delivery::command::target;
use tidings_protocol::{
    Error, EventId, UserId, answer::Reports, frame::encode, request::ReportList,
};
use tidings_schema::{
    permission::Operation,
    row::Range,
    tables::{self, ReportQueue},
};
use tidings_store::{Result, Store};

use crate::{
    budget::{self, Budget, page_items},
    conversation_access,
    error::unavailable,
    paging::{parse_token, token},
};

/// A queue holds open and resolved reports together. One page looks at this many, in a few reads.
const ROWS_PER_READ: usize = 1024;
const READS_PER_PAGE: usize = 32;

pub async fn list(
    store: &Store,
    reader: Option<&UserId>,
    request: ReportList,
    now_ms: u64,
) -> std::result::Result<Reports, Error> {
    let ReportList { conversation, to, resolved, limit, page_token, tenant } = request;
    let (limit, before) = (page_items(limit)?, parse_token(page_token.as_deref())?);
    let mut began = EventId::default();
    let queue = if reader.is_none() && conversation.is_none() && to.is_none() {
        tenant.map_or(ReportQueue::All, ReportQueue::Tenant)
    } else {
        let target = target(reader, conversation, to)?;
        let conversation = target.conversation;
        // The system still reads the reports of a conversation that was deleted.
        if reader.is_some() {
            conversation_access::preview(store, reader, target).await?.check(Operation::Oversee)?;
            let info = store.get(tables::info(conversation)).await.map_err(unavailable)?;
            began = info.unwrap_or_default().recreated;
        }
        ReportQueue::Conversation(conversation)
    };
    let is_open = resolved != Some(true);
    let (ids, unread) =
        find(store, &queue, (began, before), is_open, limit).await.map_err(unavailable)?;
    let read = async |ids: &[EventId]| {
        let stored =
            store.get_many(ids.iter().map(|id| tables::report(*id)).collect::<Vec<_>>()).await?;
        let current = stored.into_iter().map(|one| {
            one.filter(|one| now_ms < one.expires_at && one.resolution.is_none() == is_open)
        });
        Result::Ok(current.map(|one| one.map(|one| one.to_wire(reader))).collect::<Vec<_>>())
    };
    let reports = budget::fill_by(&ids, Budget::new(limit), &read, |one| encode(one).len())
        .await
        .map_err(unavailable)?;
    let next = if reports.len() < ids.len() { Some(ids[reports.len() - 1]) } else { unread };
    Ok(Reports {
        reports: reports.into_iter().flatten().collect(),
        next_page_token: next.as_ref().map(token),
    })
}

/// Returns more than `limit` ids if there are so many, and the id below which the queue is unread.
async fn find(
    store: &Store,
    queue: &ReportQueue,
    (after, mut before): (EventId, Option<EventId>),
    is_open: bool,
    limit: usize,
) -> Result<(Vec<EventId>, Option<EventId>)> {
    let mut ids = Vec::new();
    for _ in 0..READS_PER_PAGE {
        let range = Range::last(ROWS_PER_READ).above(Some(after));
        let range = before
            .iter()
            .fold(range, |range, id| range.through(id.0.saturating_sub(1).min(i64::MAX as u64)));
        let rows = store.scan(tables::report_queue(queue), range).await?;
        before = rows.get(ROWS_PER_READ - 1).map(|(id, _)| *id);
        ids.extend(rows.into_iter().filter(|(_, state)| *state == is_open).map(|(id, _)| id));
        if before.is_none() || ids.len() > limit {
            break;
        }
    }
    Ok((ids, before))
}

//! `invitation.list`.

use tidings_protocol::{
    ConversationId, Error, Invitation, UserId, answer::Invitations, request::InvitationList,
};
use tidings_schema::{IdParts, record, row::Range, tables};
use tidings_store::Store;

use crate::{
    budget::page_items,
    error::unavailable,
    paging::{next_token, parse_token},
};

pub async fn list(
    store: &Store,
    user: &UserId,
    request: InvitationList,
) -> Result<Invitations, Error> {
    let limit = page_items(request.limit)?;
    let range = Range::first(limit + 1)
        .above(parse_token::<ConversationId>(request.page_token.as_deref())?);
    let mut rows = store.scan(tables::invitations(user), range).await.map_err(unavailable)?;
    let next_page_token = next_token(&rows, limit, |(group, _)| *group);
    rows.truncate(limit);
    let block = |(_, one): &(_, record::Invitation)| Some(tables::blocks(user).at(one.by.clone()?));
    let blocks = store.get_many(rows.iter().filter_map(block).collect::<Vec<_>>()).await;
    let mut blocks = blocks.map_err(unavailable)?.into_iter();
    // A blocked user could otherwise go on showing text, through the group's title.
    rows.retain(|(_, one)| one.by.is_none() || blocks.next().flatten().is_none());
    let infos: Vec<_> = rows.iter().map(|(group, _)| tables::info(*group)).collect();
    let infos = store.get_many(infos).await.map_err(unavailable)?;
    // An invitation outlives its group until it expires.
    let open = rows.into_iter().zip(infos).filter_map(|((conversation, one), info)| {
        let title = info.filter(|info| one.opens(info))?.title;
        Some(Invitation { conversation, title, role: one.role, by: one.by, at: one.id.unix_ms() })
    });
    Ok(Invitations { invitations: open.collect(), next_page_token })
}

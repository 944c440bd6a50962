//! `restriction.list`.

use tidings_protocol::{
    Error, Restriction, RestrictionKind, UserId, answer::Restrictions, request::RestrictionList,
};
use tidings_schema::{IdParts, moderation, permission::Operation, row::Range, tables};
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
    request: RestrictionList,
    now_ms: u64,
) -> Result<Restrictions, Error> {
    let (limit, conversation) = (page_items(request.limit)?, request.conversation);
    let after: Option<(UserId, RestrictionKind)> = parse_token(request.page_token.as_deref())?;
    conversation_access::preview(store, reader, conversation.into())
        .await?
        .check(Operation::Oversee)?;
    let info =
        store.get(tables::info(conversation)).await.map_err(unavailable)?.unwrap_or_default();
    let mut rows = Vec::new();
    for kind in [RestrictionKind::Timeout, RestrictionKind::Ban] {
        // One more row tells whether there is a next page, and the first may be the last page's.
        let range =
            after.iter().fold(Range::first(limit + 2), |range, (user, _)| range.from(user.clone()));
        let found = store
            .scan(tables::restrictions(conversation, kind), range)
            .await
            .map_err(unavailable)?;
        rows.extend(found.into_iter().map(|(user, restriction)| ((user, kind), restriction)));
    }
    rows.retain(|(key, _)| Some(key) > after.as_ref());
    rows.sort_by(|(a, _), (b, _)| a.cmp(b));
    let next_page_token = next_token(&rows, limit, |(key, _)| key.clone());
    let current = rows.into_iter().take(limit).filter(|(_, one)| one.holds(&info, now_ms));
    let restrictions = current.map(|((user, restriction), one)| Restriction {
        user,
        restriction,
        until: moderation::end(one.until),
        at: one.id.unix_ms(),
    });
    Ok(Restrictions { restrictions: restrictions.collect(), next_page_token })
}

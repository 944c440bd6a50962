//! Reads of invite links.

use futures_util::try_join;
use tidings_protocol::{
    ConversationId, Error, EventId, UserId,
    answer::{InvitePreview, Invites},
    request::InviteList,
};
use tidings_schema::{
    ids::kind_of,
    invite::{Invite, InviteCode, InviteUrl},
    permission::Operation,
    record::Info,
    tables,
};
use tidings_store::{Result, Store};

use crate::{
    budget::page_items,
    conversation_access,
    error::unavailable,
    paging::{next_token, parse_token},
};

/// A conversation's working links, newest first.
pub(crate) async fn working(
    store: &Store,
    conversation: ConversationId,
    now_ms: u64,
) -> Result<Vec<Invite>> {
    let stored = store.get(tables::invites(conversation)).await?.unwrap_or_default();
    Ok(stored.into_iter().rev().filter(|invite| invite.works(now_ms)).collect())
}

pub(crate) async fn list(
    store: &Store,
    reader: Option<&UserId>,
    request: InviteList,
    url: Option<&InviteUrl>,
    now_ms: u64,
) -> std::result::Result<Invites, Error> {
    let (limit, conversation) = (page_items(request.limit)?, request.conversation);
    let before = parse_token(request.page_token.as_deref())?.unwrap_or(EventId(u64::MAX));
    conversation_access::preview(store, reader, conversation.into())
        .await?
        .check(Operation::Oversee)?;
    let mut invites = working(store, conversation, now_ms).await.map_err(unavailable)?;
    invites.retain(|invite| invite.id < before);
    let next_page_token = next_token(&invites, limit, |invite| invite.id);
    let invites = invites.into_iter().take(limit).map(|invite| invite.to_wire(conversation, url));
    Ok(Invites { invites: invites.collect(), next_page_token })
}

/// A link, and where it leads.
pub struct FoundInvite {
    pub conversation: ConversationId,
    pub invite: Invite,
    info: Info,
    is_member: bool,
}

/// To a user of another tenant, a code is simply wrong. A used-up link is found only for a member,
/// who may be repeating a request whose answer was lost.
pub async fn find(
    store: &Store,
    reader: Option<&UserId>,
    code: InviteCode,
    now_ms: u64,
) -> Result<Option<FoundInvite>> {
    let Some(conversation) = store.get(tables::invite_code(code)).await? else { return Ok(None) };
    let own = reader.map(|user| tables::membership(user, conversation));
    let (invites, info, own) = try_join!(
        store.get(tables::invites(conversation)),
        store.get(tables::info(conversation)),
        store.get_many(own)
    )?;
    let is_member = own.iter().any(Option::is_some);
    let info = info.filter(|info| !reader.is_some_and(|reader| info.is_foreign_to(reader)));
    let invite = invites.into_iter().flatten().find(|invite| {
        invite.code == code && !invite.has_expired(now_ms) && (is_member || !invite.is_used_up())
    });
    Ok(invite.zip(info).map(|(invite, info)| FoundInvite { conversation, invite, info, is_member }))
}

impl FoundInvite {
    pub async fn preview(self, store: &Store) -> Result<InvitePreview> {
        let Self { conversation, invite, info, is_member } = self;
        let state = store.state(conversation).await?;
        Ok(InvitePreview {
            conversation,
            kind: kind_of(conversation),
            title: info.title,
            data: info.data,
            members: store.size(conversation, &state).await?,
            joined: is_member,
            expires_at: invite.expires_at,
        })
    }
}

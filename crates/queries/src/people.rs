//! Reads about users: contacts, blocks, members, settings and account status.

use async_trait::async_trait;
use futures_util::try_join;
use tidings_delivery::command::target;
use tidings_protocol::{
    Error, Kind, Member, Presence, UserId,
    answer::{Blocks, Contacts, CurrentSettings, Members},
    request::{BlockList, ContactList, MemberList},
};
use tidings_schema::{
    IdParts,
    access::Access,
    permission::{Operation, not_found},
    row::{Partition, Range},
    tables,
};
use tidings_store::Store;

use crate::{
    budget::page_items,
    conversation_access::{self, ConversationAccess},
    error::unavailable,
    paging::{next_token, parse_token},
};

/// Presence is not stored, so the gateway supplies it.
#[async_trait]
pub trait PresenceLookup: Send + Sync {
    /// Returns the users' presence as `viewer` may see it. With no viewer, nothing is hidden.
    async fn lookup(
        &self,
        viewer: Option<&UserId>,
        users: &[UserId],
    ) -> Result<Vec<Presence>, Error>;
}

/// Users, and the token of the next page.
type Page = (Vec<UserId>, Option<String>);

fn page(mut users: Vec<UserId>, limit: usize) -> Page {
    let next = next_token(&users, limit, UserId::clone);
    users.truncate(limit);
    (users, next)
}

async fn page_of_set(
    store: &Store,
    set: Partition<UserId, ()>,
    limit: Option<usize>,
    token: Option<&str>,
) -> Result<Page, Error> {
    let limit = page_items(limit)?;
    let range = Range::first(limit + 1).above(parse_token::<UserId>(token)?);
    Ok(page(store.items(set, range).await.map_err(unavailable)?, limit))
}

pub async fn contacts(
    store: &Store,
    presence: &dyn PresenceLookup,
    actor: &UserId,
    request: ContactList,
) -> Result<Contacts, Error> {
    let (users, next_page_token) =
        page_of_set(store, tables::contacts(actor), request.limit, request.page_token.as_deref())
            .await?;
    Ok(Contacts { contacts: presence.lookup(Some(actor), &users).await?, next_page_token })
}

pub async fn blocks(store: &Store, actor: &UserId, request: BlockList) -> Result<Blocks, Error> {
    let (users, next_page_token) =
        page_of_set(store, tables::blocks(actor), request.limit, request.page_token.as_deref())
            .await?;
    Ok(Blocks { users, next_page_token })
}

pub async fn members(
    store: &Store,
    actor: Option<&UserId>,
    request: MemberList,
) -> Result<Members, Error> {
    let access =
        conversation_access::read(store, actor, target(actor, request.conversation, request.to)?)
            .await?;
    access.check(Operation::SeeMembers)?;
    if !access.has_begun() {
        return Err(not_found());
    }
    let (users, next_page_token) =
        member_page(store, &access, request.limit, request.page_token.as_deref()).await?;

    let memberships: Vec<_> =
        users.iter().map(|user| tables::membership(user, access.conversation)).collect();
    let settings: Vec<_> = users.iter().map(tables::settings).collect();
    let (memberships, settings) =
        try_join!(store.get_many(memberships), store.get_many(settings)).map_err(unavailable)?;
    let members = users.into_iter().zip(memberships).zip(settings).filter_map(
        |((user, member), settings)| {
            let (member, sees_all) = (member?, actor.is_none_or(|actor| *actor == user));
            let marks = if sees_all { member.marks() } else { member.marks_for_others() };
            let shows_reading = sees_all || !settings.unwrap_or_default().hides_reading;
            Some(Member {
                user,
                role: member.role,
                joined_at: member.joined.unix_ms(),
                delivered_seq: marks.delivered_seq,
                read_seq: shows_reading.then_some(marks.read_seq),
            })
        },
    );
    Ok(Members { members: members.collect(), next_page_token })
}

/// Members are ordered by name, except that a channel's followers come oldest first.
async fn member_page(
    store: &Store,
    access: &ConversationAccess,
    limit: Option<usize>,
    token: Option<&str>,
) -> Result<Page, Error> {
    match access.kind {
        Kind::Group => page_of_set(store, tables::members(access.conversation), limit, token).await,
        Kind::Direct => {
            let after = parse_token::<UserId>(token)?;
            let pair = store.members(access.conversation).await.map_err(unavailable)?;
            Ok(page(
                pair.into_iter().filter(|user| Some(user) > after.as_ref()).collect(),
                page_items(limit)?,
            ))
        }
        Kind::Channel => {
            let (limit, from) = (
                page_items(limit)?,
                parse_token::<u64>(token)?.map_or(0, |last| last.saturating_add(1)),
            );
            let followers = store
                .followers(access.conversation, &access.state, from, limit + 1)
                .await
                .map_err(unavailable)?;
            let next = next_token(&followers, limit, |(number, _)| *number);
            Ok((followers.into_iter().take(limit).map(|(_, user)| user).collect(), next))
        }
    }
}

pub async fn settings(store: &Store, user: &UserId) -> Result<CurrentSettings, Error> {
    let settings = store.get(tables::settings(user)).await.map_err(unavailable)?;
    Ok(CurrentSettings { settings: settings.unwrap_or_default().to_wire() })
}

/// Reads the user's bans, kicks, revocations and erasures.
pub async fn user_access(store: &Store, user: &UserId) -> Result<Access, Error> {
    Ok(store.get(tables::access(user)).await.map_err(unavailable)?.unwrap_or_default())
}

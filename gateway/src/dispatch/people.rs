//! Lists of users: contacts, blocks and members. And typing, which goes to the members.

use futures_util::try_join;
use tidings_bus::messages::typing::Typing;
use tidings_delivery::command::Actor;
use tidings_protocol::{
    Error, ErrorCode, Kind, Member, UserId,
    answer::{Blocks, Contacts, Done, Members},
    request::{self, BlockList, ContactList, MemberList},
};
use tidings_schema::{
    IdParts,
    row::{Partition, Range},
    tables,
};

use super::{
    paging::{next_token, place},
    standing::{ConversationAccess, no_such_conversation, standing},
    target,
};
use crate::{Gateway, budget::page_items, unavailable};

/// Users, and the token of the next page.
type Page = (Vec<UserId>, Option<String>);

fn page(mut users: Vec<UserId>, limit: usize) -> Page {
    let next = next_token(&users, limit, UserId::clone);
    users.truncate(limit);
    (users, next)
}

async fn page_of_set(
    gateway: &Gateway,
    set: Partition<UserId, ()>,
    limit: Option<usize>,
    token: Option<&str>,
) -> Result<Page, Error> {
    let limit = page_items(limit)?;
    let range = Range::first(limit + 1).above(place::<UserId>(token)?);
    Ok(page(gateway.store.items(set, range).await.map_err(unavailable)?, limit))
}

pub async fn contacts(
    gateway: &Gateway,
    actor: &UserId,
    request: ContactList,
) -> Result<Contacts, Error> {
    let (users, next_page_token) =
        page_of_set(gateway, tables::contacts(actor), request.limit, request.page_token.as_deref())
            .await?;
    Ok(Contacts { contacts: gateway.presences.look(Some(actor), &users).await?, next_page_token })
}

pub async fn blocks(
    gateway: &Gateway,
    actor: &UserId,
    request: BlockList,
) -> Result<Blocks, Error> {
    let (users, next_page_token) =
        page_of_set(gateway, tables::blocks(actor), request.limit, request.page_token.as_deref())
            .await?;
    Ok(Blocks { users, next_page_token })
}

pub async fn members(
    gateway: &Gateway,
    actor: Option<&UserId>,
    request: MemberList,
) -> Result<Members, Error> {
    let standing =
        standing(gateway, actor, target(actor, request.conversation, request.to)?).await?;
    if actor.is_some() {
        standing.check_may_know_members()?;
    }
    if !standing.has_begun() {
        return Err(no_such_conversation());
    }
    let (users, next_page_token) =
        member_page(gateway, &standing, request.limit, request.page_token.as_deref()).await?;

    let memberships: Vec<_> =
        users.iter().map(|user| tables::membership(user, standing.conversation)).collect();
    let settings: Vec<_> = users.iter().map(tables::settings).collect();
    let (memberships, settings) =
        try_join!(gateway.store.get_many(memberships), gateway.store.get_many(settings))
            .map_err(unavailable)?;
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

/// By name, but a channel's followers oldest first.
async fn member_page(
    gateway: &Gateway,
    standing: &ConversationAccess,
    limit: Option<usize>,
    token: Option<&str>,
) -> Result<Page, Error> {
    match standing.kind {
        Kind::Group => {
            page_of_set(gateway, tables::members(standing.conversation), limit, token).await
        }
        Kind::Direct => {
            let after = place::<UserId>(token)?;
            let pair = gateway.store.members(standing.conversation).await.map_err(unavailable)?;
            Ok(page(
                pair.into_iter().filter(|user| Some(user) > after.as_ref()).collect(),
                page_items(limit)?,
            ))
        }
        Kind::Channel => {
            let (limit, from) =
                (page_items(limit)?, place::<u64>(token)?.map_or(0, |last| last.saturating_add(1)));
            let followers = gateway
                .store
                .followers(standing.conversation, &standing.state, from, limit + 1)
                .await
                .map_err(unavailable)?;
            let next = next_token(&followers, limit, |(number, _)| *number);
            Ok((followers.into_iter().take(limit).map(|(_, user)| user).collect(), next))
        }
    }
}

pub async fn typing(
    gateway: &Gateway,
    actor: &Actor,
    request: request::Typing,
) -> Result<Done, Error> {
    let user = actor.person()?;
    let standing =
        standing(gateway, Some(user), target(Some(user), request.conversation, request.to)?)
            .await?;
    standing.check_may_know_members()?;
    if !actor.is_backend {
        standing.check_client_may_begin(gateway)?;
    }
    if standing.state.head.frozen {
        return Err(ErrorCode::Forbidden.because("this conversation is frozen"));
    }
    let conversation = standing.conversation;
    // A member's own row knows whether the peer has been erased.
    let mut recipients = match standing.membership.map_or(standing.peer, |member| member.peer) {
        Some(peer) => vec![peer],
        None => gateway.store.members(conversation).await.map_err(unavailable)?,
    };
    recipients.retain(|recipient| recipient != user);
    gateway.bus.publish(Typing { conversation, user: user.clone(), recipients }).await;
    Ok(Done {})
}

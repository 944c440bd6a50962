//! `member.list`.

use futures_util::try_join;
use serde::Deserialize;
use tidings_delivery::command::target;
use tidings_protocol::{Error, Kind, Member, UserId, answer::Members, request::MemberList};
use tidings_schema::{
    IdParts,
    permission::{Operation, not_found},
    tables,
};
use tidings_store::{Result, Store};

use crate::{
    budget::page_items,
    conversation_access::{self, ConversationAccess},
    error::unavailable,
    paging::{next_token, parse_token},
    people::{Page, page},
};

/// The last member of the page before.
#[derive(Deserialize)]
#[serde(untagged)]
enum After {
    Number(u64),
    Name(UserId),
}

pub async fn list(
    store: &Store,
    actor: Option<&UserId>,
    request: MemberList,
) -> std::result::Result<Members, Error> {
    let access =
        conversation_access::read(store, actor, target(actor, request.conversation, request.to)?)
            .await?;
    access.check(Operation::SeeMembers)?;
    if !access.has_begun() {
        return Err(not_found());
    }
    let (limit, after) = (page_items(request.limit)?, parse_token(request.page_token.as_deref())?);
    if access.kind == Kind::Channel && matches!(after, Some(After::Name(_))) {
        return Err(Error::bad_field("page_token", "this is not a `next_page_token` of this list"));
    }
    let ((users, next_page_token), total) =
        names(store, &access, limit, after).await.map_err(unavailable)?;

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
    Ok(Members { members: members.collect(), total, next_page_token })
}

/// Returns a page and the number of all members. They are ordered by name, except that those of a
/// channel or a crowded group come in the order of joining.
async fn names(
    store: &Store,
    access: &ConversationAccess,
    limit: usize,
    after: Option<After>,
) -> Result<(Page, u64)> {
    let id = access.conversation;
    let (name, from) = match &after {
        Some(After::Name(name)) => (Some(name), 0),
        Some(After::Number(last)) => (None, last.saturating_add(1)),
        None => (None, 0),
    };
    let mut all = match access.kind {
        Kind::Direct => store.members(id).await?,
        Kind::Channel => {
            let followers = store.followers(id, &access.state, from, limit + 1).await?;
            let next = next_token(&followers, limit, |(number, _)| *number);
            let users = followers.into_iter().take(limit).map(|(_, user)| user).collect();
            return Ok(((users, next), access.state.followers));
        }
        Kind::Group => match store.roster(id).await? {
            roster if !roster.is_large() => roster.users,
            // Sorting a crowd by name would mean reading all of it. If the group has become one since
            // the first page, the listing starts again, so that it misses nobody.
            roster if roster.is_crowded() || from > 0 => {
                let numbers: Vec<_> = roster.numbers_from(from).take(limit + 1).collect();
                let users =
                    store.numbered_members(id, &numbers[..numbers.len().min(limit)]).await?;
                return Ok((
                    (users, next_token(&numbers, limit, |number| *number)),
                    roster.numbers.len(),
                ));
            }
            roster => store.numbered_members(id, &Vec::from_iter(roster.numbers)).await?,
        },
    };
    let total = all.len() as u64;
    all.retain(|user| Some(user) > name);
    all.sort_unstable();
    Ok((page(all, limit), total))
}

//! `conversation.list` and `conversation.get`.
//!
//! Channels and large groups write nothing for their members when a message comes, so their rows
//! are worked out here from cached heads. The other conversations come from the store in order.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures_util::try_join;
use tidings_delivery::command::target;
use tidings_protocol::{
    Conversation, ConversationId, Error, JoinRule, Kind, RestrictionKind, UserId,
    answer::Conversations,
    request::{ConversationGet, ConversationList},
};
use tidings_schema::{
    ids::kind_of,
    lists::{Filter, ListRow, Listing, Selection, SortKey, Totals, Upkeep},
    moderation,
    permission::{Operation, not_found},
    record::{Head, Membership},
    room::request_expiry,
    tables,
};
use tidings_store::{Indexed, Result, Store, UnlessUnreadable, UserSets};

use crate::{
    budget::{self, page_items},
    channel_cache::{CachedChannel, ChannelCache},
    conversation_access,
    error::unavailable,
    messages::{MessageView, personalize},
    paging::{next_token, parse_token},
};

/// How many versions of an index a read tries before it scans instead.
const ATTEMPTS: usize = 4;

type Follows = Vec<(ConversationId, Membership, Arc<CachedChannel>)>;

pub async fn list(
    store: &Store,
    channels: &ChannelCache,
    actor: &UserId,
    request: ConversationList,
    now_ms: u64,
) -> std::result::Result<Conversations, Error> {
    let (limit, after) = (page_items(request.limit)?, parse_token(request.page_token.as_deref())?);
    let selection = Selection {
        filter: Filter::new(request.archived, request.unread, request.pinned),
        after: after.map(|(active, conversation)| SortKey::new(active, conversation)),
        // One more row tells whether there is a next page.
        count: limit + 1,
    };
    let Listing { rows, totals, .. } =
        listing(store, channels, actor, selection).await.map_err(unavailable)?;
    let conversations =
        budget::fill(&rows, limit, |rows| describe(store, Some(actor), rows, now_ms))
            .await
            .map_err(unavailable)?;
    let in_token = |row: &ListRow| (row.key().active(), row.conversation);
    Ok(Conversations {
        next_page_token: next_token(&rows, conversations.len(), in_token),
        conversations,
        unread_total: totals.unread,
        mention_total: totals.mentions,
    })
}

pub async fn totals(store: &Store, channels: &ChannelCache, user: &UserId) -> Result<Totals> {
    let nothing = Selection { filter: Filter::new(None, None, None), after: None, count: 0 };
    Ok(listing(store, channels, user, nothing).await?.totals)
}

/// The user's latest conversations, latest first.
pub async fn latest(
    store: &Store,
    channels: &ChannelCache,
    user: &UserId,
    count: usize,
) -> Result<Vec<ListRow>> {
    let selection = Selection { filter: Filter::new(None, None, None), after: None, count };
    Ok(listing(store, channels, user, selection).await?.rows)
}

pub async fn get(
    store: &Store,
    actor: Option<&UserId>,
    request: ConversationGet,
    now_ms: u64,
) -> std::result::Result<Conversation, Error> {
    let access = conversation_access::preview(
        store,
        actor,
        target(actor, request.conversation, request.to)?,
    )
    .await?;
    if !access.has_begun() {
        return Err(not_found());
    }
    let (conversation, head) = (access.conversation, access.state.head);
    let role = access.membership.as_ref().map(|member| member.role);
    let is_readable = access.check(Operation::Read).is_ok();
    let rows = match actor.zip(access.membership) {
        Some((user, member)) => {
            store.list_rows(user, vec![(conversation, member, head)]).await.map_err(unavailable)?
        }
        None => {
            let hidden_seq = if is_readable { 0 } else { head.seq };
            vec![ListRow {
                conversation,
                membership: Membership { hidden_seq, ..Membership::default() },
                head,
                unread: 0,
                unread_mentions: 0,
            }]
        }
    };
    let entry = describe(store, actor, &rows, now_ms).await.map_err(unavailable)?.pop();
    let entry = Conversation { role, ..entry.ok_or_else(not_found)? };
    let Some(outsider) = actor.filter(|_| role.is_none()) else { return Ok(entry) };
    let (members, request) = try_join!(
        store.size(conversation, &access.state),
        store.get(tables::own_join_requests(outsider).at(conversation))
    )
    .map_err(unavailable)?;
    // Once the group is open, the user need not wait for an answer.
    let requested =
        entry.join != JoinRule::Open && request.is_some_and(|id| now_ms < request_expiry(id));
    Ok(Conversation {
        external_id: None,
        read_seq: 0,
        members: Some(members),
        readable: Some(is_readable),
        restriction: access.ban.map(|_| RestrictionKind::Ban),
        restricted_until: access.ban.and_then(|ban| moderation::end(ban.until)),
        requested,
        ..entry
    })
}

/// The channels that a user follows, as they are now.
pub async fn follows(store: &Store, channels: &ChannelCache, user: &UserId) -> Result<Follows> {
    follows_in(&store.sets(user).await?, channels).await
}

async fn follows_in(sets: &UserSets<'_>, channels: &ChannelCache) -> Result<Follows> {
    let follows = sets.follows().await?;
    let cached =
        channels.get_current(follows.iter().map(|(channel, _)| *channel).collect()).await?;
    let all = follows.into_iter().zip(cached).filter(|(_, cached)| !cached.state.head.deleted);
    Ok(all.map(|((channel, member), cached)| (channel, member, cached)).collect())
}

async fn listing(
    store: &Store,
    channels: &ChannelCache,
    user: &UserId,
    selection: Selection,
) -> Result<Listing> {
    let (mut failed_version, mut attempts) = (None, 0);
    loop {
        let (index, sets) = try_join!(store.list_index(user), store.sets(user))?;
        let (logged, large_groups) = logged_rows(store, channels, user, &sets).await?;
        let is_damaged = index.as_ref().is_some_and(|it| Some(it.version) == failed_version);
        let mut listing = None;
        if let Some(index) = index.filter(|it| it.is_complete && !is_damaged && attempts < ATTEMPTS)
        {
            let indexed = store.indexed_chats(user, &index, &large_groups, selection).await;
            match indexed.unless_unreadable()? {
                Some(Indexed::Listing(found)) => listing = Some(found),
                Some(Indexed::Unusable) => {}
                Some(Indexed::Outdated) | None => {
                    (failed_version, attempts) = (Some(index.version), attempts + 1);
                    continue;
                }
            }
        }
        let mut listing = match listing {
            Some(listing) => listing,
            None => store.scan_chats(user, &large_groups, selection).await?,
        };
        // Only now is it clear that the damage is in the index, and not in what it is built from.
        if is_damaged {
            store.ask_for_upkeep(user, Upkeep::Rebuild);
        }
        listing.add(logged);
        return Ok(listing);
    }
}

/// The rows of the user's channels and large groups, and the ids of those groups.
async fn logged_rows(
    store: &Store,
    channels: &ChannelCache,
    user: &UserId,
    sets: &UserSets<'_>,
) -> Result<(Vec<ListRow>, BTreeSet<ConversationId>)> {
    let (all, groups) = logged(store, channels, user, sets).await?;
    Ok((store.list_rows(user, all).await?, groups))
}

/// The user's channels and large groups with their heads, and the ids of those groups.
pub async fn logged(
    store: &Store,
    channels: &ChannelCache,
    user: &UserId,
    sets: &UserSets<'_>,
) -> Result<(Vec<(ConversationId, Membership, Head)>, BTreeSet<ConversationId>)> {
    let groups = async {
        let ids: Vec<_> = sets.large_groups().await?.into_iter().map(|(id, _)| id).collect();
        // The heads are read first, so that somebody who is removed meanwhile sees no later message.
        let heads = channels.get_current(ids.clone()).await?;
        let slots: Vec<_> = ids.iter().map(|id| tables::membership(user, *id)).collect();
        let members = ids.iter().zip(store.get_many(slots).await?).zip(heads);
        let current = members.filter_map(|((id, member), cached)| {
            let member = member?;
            let head = member.current_head(&cached.state);
            Some((*id, member, head))
        });
        Ok((current.collect::<Vec<_>>(), BTreeSet::from_iter(ids)))
    };
    let (follows, (mut all, ids)) = try_join!(follows_in(sets, channels), groups)?;
    all.extend(follows.into_iter().map(|(id, member, cached)| (id, member, cached.state.head)));
    Ok((all, ids))
}

async fn describe(
    store: &Store,
    actor: Option<&UserId>,
    rows: &[ListRow],
    now_ms: u64,
) -> Result<Vec<Conversation>> {
    let has_info = |row: &ListRow| kind_of(row.conversation) != Kind::Direct;
    let infos: Vec<_> =
        rows.iter().filter(|row| has_info(row)).map(|row| tables::info(row.conversation)).collect();
    let with_last: Vec<_> =
        rows.iter().filter(|row| row.head.count_after(row.membership.hidden_seq) > 0).collect();
    let lasts: Vec<_> =
        with_last.iter().map(|row| tables::message(row.conversation, row.head.seq)).collect();
    let with_data = rows.iter().filter(|row| row.membership.preferences.has_private_data);
    let with_data: Vec<_> = with_data.map(|row| row.conversation).collect();
    let data: Vec<_> =
        with_data.iter().filter_map(|id| Some(tables::private_data(actor?).at(*id))).collect();
    let (infos, lasts, data) =
        try_join!(store.get_many(infos), store.get_each(lasts), store.get_many(data))?;
    let mut data: BTreeMap<_, _> = with_data.into_iter().zip(data).collect();
    let lasts = with_last.iter().zip(lasts).filter_map(|(row, last)| {
        Some(MessageView {
            conversation: row.conversation,
            seq: row.head.seq,
            member_at: row.key().active().id,
            // If the message is damaged, the conversation is listed without a preview.
            message: last.ok()??,
        })
    });
    let lasts = lasts.collect();
    let (mut infos, mut lasts) =
        (infos.into_iter(), personalize(store, actor, lasts).await?.into_iter().peekable());

    let entries = rows.iter().map(|row| {
        let info = has_info(row).then(|| infos.next()).flatten().flatten().unwrap_or_default();
        let member = row.membership.clone();
        let timeout = Some(member.timed_out_until).filter(|until| now_ms < *until);
        Conversation {
            conversation: row.conversation,
            kind: kind_of(row.conversation),
            title: info.title,
            data: info.data,
            external_id: info.external_id,
            managed: info.managed,
            join: info.room.join,
            post: info.room.post,
            listed: info.room.is_listed,
            category: info.room.category,
            slow_mode_ms: info.room.slow_mode_ms,
            restriction: timeout.map(|_| RestrictionKind::Timeout),
            restricted_until: timeout.and_then(moderation::end),
            members: None,
            readable: None,
            requested: false,
            frozen: row.head.frozen,
            role: Some(member.role),
            last: lasts
                .next_if(|last| last.conversation == row.conversation)
                .map(|last| last.to_wire()),
            read_seq: member.own_read_seq(),
            unread: row.unread,
            unread_mentions: row.unread_mentions,
            muted: member.muted,
            archived: member.is_archived(&row.head),
            pinned: member.preferences.pinned,
            cleared: member.is_cleared(&row.head),
            notify: member.preferences.notify,
            private_data: data.remove(&row.conversation).flatten(),
            peer: member.peer,
            active_at: row.key().active().unix_ms,
        }
    });
    Ok(entries.collect())
}

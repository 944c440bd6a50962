//! `conversation.list` and `conversation.get`. A user has one row per conversation, sorted here.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use futures_util::{StreamExt, TryStreamExt, stream, try_join};
use tidings_delivery::command::target;
use tidings_protocol::{
    Conversation, ConversationId, Error, EventId, Kind, UserId,
    answer::Conversations,
    limits::{CONVERSATIONS_PER_USER, FOLLOWS_PER_USER, LARGE_GROUPS_PER_USER},
    request::{ConversationGet, ConversationList},
};
use tidings_schema::{
    Timestamp,
    ids::kind_of,
    permission::not_found,
    record::{Head, Membership},
    row::Range,
    tables,
};
use tidings_store::{Result, Store};

use crate::{
    budget::{self, page_items},
    channel_cache::{CachedChannel, ChannelCache},
    conversation_access,
    error::unavailable,
    messages::{MessageView, personalize},
    paging::{next_token, parse_token},
};

const CONCURRENT_READS: usize = 32;

struct Row {
    conversation: ConversationId,
    membership: Option<Membership>,
    head: Head,
    unread: u64,
}

impl Row {
    fn new(conversation: ConversationId, membership: Option<Membership>, head: Head) -> Self {
        let unread = membership.as_ref().map_or(0, |member| member.count_unread(&head));
        Self { conversation, membership, head, unread }
    }

    fn sort_key(&self) -> (Timestamp, ConversationId) {
        let joined = self.membership.as_ref().map_or(EventId(0), |member| member.joined);
        let latest = if joined > self.head.id { joined.into() } else { self.head.timestamp() };
        (latest, self.conversation)
    }

    fn is_wanted(&self, request: &ConversationList) -> bool {
        let Some(member) = &self.membership else { return false };
        let passes = |filter: Option<bool>, value| filter.is_none_or(|wanted| wanted == value);
        !member.is_cleared(&self.head)
            && passes(request.archived, member.is_archived(&self.head))
            && passes(request.unread, self.unread > 0)
            && passes(request.pinned, member.preferences.pinned)
    }

    fn has_readable_last(&self) -> bool {
        self.head.count_after(self.membership.as_ref().map_or(0, |member| member.hidden_seq)) > 0
    }
}

pub async fn list(
    store: &Store,
    channels: &ChannelCache,
    actor: &UserId,
    request: ConversationList,
) -> std::result::Result<Conversations, Error> {
    let (limit, after) = (page_items(request.limit)?, parse_token(request.page_token.as_deref())?);
    let mut rows = rows(store, channels, actor).await.map_err(unavailable)?;
    let unread_total = total(&rows);
    rows.retain(|row| row.is_wanted(&request) && after.is_none_or(|after| row.sort_key() < after));
    rows.sort_unstable_by_key(|row| Reverse(row.sort_key()));
    let conversations = budget::fill(&rows, limit, |rows| describe(store, Some(actor), rows))
        .await
        .map_err(unavailable)?;
    Ok(Conversations {
        next_page_token: next_token(&rows, conversations.len(), Row::sort_key),
        conversations,
        unread_total,
    })
}

pub async fn unread_total(store: &Store, channels: &ChannelCache, user: &UserId) -> Result<u64> {
    Ok(total(&rows(store, channels, user).await?))
}

fn total(rows: &[Row]) -> u64 {
    let unmuted =
        rows.iter().filter(|row| row.membership.as_ref().is_some_and(|member| !member.muted));
    unmuted.map(|row| row.unread).sum()
}

pub async fn get(
    store: &Store,
    actor: Option<&UserId>,
    request: ConversationGet,
) -> std::result::Result<Conversation, Error> {
    let access =
        conversation_access::read(store, actor, target(actor, request.conversation, request.to)?)
            .await?;
    if !access.has_begun() {
        return Err(not_found());
    }
    let mut rows = [Row::new(access.conversation, access.membership, access.state.head)];
    discount_deleted(store, &mut rows).await.map_err(unavailable)?;
    describe(store, actor, &rows).await.map_err(unavailable)?.pop().ok_or_else(not_found)
}

/// The channels that a user follows, as they are now.
pub async fn follows(
    store: &Store,
    channels: &ChannelCache,
    user: &UserId,
) -> Result<Vec<(ConversationId, Membership, Arc<CachedChannel>)>> {
    let follows = store.scan(tables::follows(user), Range::whole(FOLLOWS_PER_USER)).await?;
    let cached =
        channels.get_current(follows.iter().map(|(channel, _)| *channel).collect()).await?;
    let all = follows.into_iter().zip(cached).filter(|(_, cached)| !cached.state.head.deleted);
    Ok(all.map(|((channel, member), cached)| (channel, member, cached)).collect())
}

async fn rows(store: &Store, channels: &ChannelCache, actor: &UserId) -> Result<Vec<Row>> {
    // The heads are read before the memberships, so that a removed member sees no later message.
    let large =
        store.scan(tables::large_groups(actor), Range::whole(LARGE_GROUPS_PER_USER)).await?;
    let large: Vec<_> = large.into_iter().map(|(group, _)| group).collect();
    let heads: BTreeMap<_, _> =
        large.iter().zip(channels.get_current(large.clone()).await?).collect();
    let (chats, follows) = try_join!(
        store.scan(tables::chats(actor), Range::whole(CONVERSATIONS_PER_USER)),
        follows(store, channels, actor)
    )?;
    let follows = follows
        .into_iter()
        .map(|(channel, member, cached)| Row::new(channel, Some(member), cached.state.head));
    let chats = chats
        .into_iter()
        .map(|(conversation, member)| {
            let head =
                heads.get(&conversation).map_or(member.head, |one| member.current_head(&one.state));
            Row::new(conversation, Some(member), head)
        })
        .filter(|row| !row.head.deleted);
    let mut rows: Vec<_> = chats.chain(follows).collect();
    discount_deleted(store, &mut rows).await?;
    Ok(rows)
}

/// Takes deleted messages out of the unread counts.
async fn discount_deleted(store: &Store, rows: &mut [Row]) -> Result<()> {
    let with_deletions: Vec<_> = (rows.iter().enumerate())
        .filter_map(|(at, row)| Some((at, row.conversation, row.head, row.membership.as_ref()?)))
        .filter(|(_, _, head, member)| head.last_deleted > member.unread_after(head))
        .map(|(at, conversation, head, member)| (at, conversation, head, member.clone()))
        .collect();
    let counts = stream::iter(with_deletions).map(|(at, conversation, head, member)| async move {
        Result::Ok((at, store.unread(conversation, head, &member).await?))
    });
    for (at, unread) in counts.buffer_unordered(CONCURRENT_READS).try_collect::<Vec<_>>().await? {
        rows[at].unread = unread;
    }
    Ok(())
}

async fn describe(
    store: &Store,
    actor: Option<&UserId>,
    rows: &[Row],
) -> Result<Vec<Conversation>> {
    let has_info = |row: &Row| kind_of(row.conversation) != Kind::Direct;
    let infos: Vec<_> =
        rows.iter().filter(|row| has_info(row)).map(|row| tables::info(row.conversation)).collect();
    let with_last: Vec<_> = rows.iter().filter(|row| row.has_readable_last()).collect();
    let lasts: Vec<_> =
        with_last.iter().map(|row| tables::message(row.conversation, row.head.seq)).collect();
    let has_data =
        |row: &Row| row.membership.as_ref().is_some_and(|one| one.preferences.has_private_data);
    let data: Vec<_> = (rows.iter().filter(|row| has_data(row)))
        .filter_map(|row| Some(tables::private_data(actor?).at(row.conversation)))
        .collect();
    let (infos, lasts, data) =
        try_join!(store.get_many(infos), store.get_each(lasts), store.get_many(data))?;
    let mut data = data.into_iter();
    let lasts = with_last.iter().zip(lasts).filter_map(|(row, last)| {
        Some(MessageView {
            conversation: row.conversation,
            seq: row.head.seq,
            member_at: row.sort_key().0.id,
            // If the message is damaged, the conversation is listed without a preview.
            message: last.ok()??,
        })
    });
    let lasts = lasts.collect();
    let (mut infos, mut lasts) =
        (infos.into_iter(), personalize(store, actor, lasts).await?.into_iter().peekable());

    let entries = rows.iter().map(|row| {
        let info = has_info(row).then(|| infos.next()).flatten().flatten().unwrap_or_default();
        let member = row.membership.clone().unwrap_or_default();
        Conversation {
            conversation: row.conversation,
            kind: kind_of(row.conversation),
            title: info.title,
            peer: member.peer.clone(),
            data: info.data,
            external_id: info.external_id,
            managed: info.managed,
            frozen: row.head.frozen,
            role: row.membership.is_some().then_some(member.role),
            last: lasts
                .next_if(|last| last.conversation == row.conversation)
                .map(|last| last.to_wire()),
            read_seq: member.own_read_seq(),
            unread: row.unread,
            muted: member.muted,
            archived: member.is_archived(&row.head),
            pinned: member.preferences.pinned,
            cleared: member.is_cleared(&row.head),
            notify: member.preferences.notify,
            private_data: has_data(row).then(|| data.next()).flatten().flatten(),
            active_at: row.sort_key().0.unix_ms,
        }
    });
    Ok(entries.collect())
}

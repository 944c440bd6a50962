//! `conversation.list` and `conversation.get`. A user has one row per conversation, sorted here.

use std::{cmp::Reverse, sync::Arc};

use futures_util::{StreamExt, TryStreamExt, stream, try_join};
use tidings_delivery::command::target;
use tidings_protocol::{
    Conversation, ConversationId, Error, EventId, Kind, UserId,
    answer::Conversations,
    limits::{CONVERSATIONS_PER_USER, FOLLOWS_PER_USER},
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
        let unread = membership.as_ref().map_or(0, |member| head.count_after(member.read_seq));
        Self { conversation, membership, head, unread }
    }

    fn sort_key(&self) -> (Timestamp, ConversationId) {
        let joined = self.membership.as_ref().map_or(EventId(0), |member| member.joined);
        let latest = if joined > self.head.id { joined.into() } else { self.head.timestamp() };
        (latest, self.conversation)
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
    rows.retain(|row| after.is_none_or(|after| row.sort_key() < after));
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
    let (chats, follows) = try_join!(
        store.scan(tables::chats(actor), Range::whole(CONVERSATIONS_PER_USER)),
        follows(store, channels, actor)
    )?;
    let follows = follows
        .into_iter()
        .map(|(channel, member, cached)| Row::new(channel, Some(member), cached.state.head));
    let chats = chats
        .into_iter()
        .map(|(conversation, member)| Row::new(conversation, Some(member.clone()), member.head));
    let mut rows: Vec<_> = chats.chain(follows).collect();
    discount_deleted(store, &mut rows).await?;
    Ok(rows)
}

/// Takes deleted messages out of the unread counts.
async fn discount_deleted(store: &Store, rows: &mut [Row]) -> Result<()> {
    let with_deletions: Vec<_> = (rows.iter().enumerate())
        .map(|(at, row)| (at, row.conversation, row.head, row.head.seq - row.unread))
        .filter(|(_, _, head, read_seq)| head.last_deleted > *read_seq)
        .collect();
    let counts =
        stream::iter(with_deletions).map(|(at, conversation, head, read_seq)| async move {
            Result::Ok((at, store.unread(conversation, head, read_seq).await?))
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
    let (infos, lasts) = try_join!(store.get_many(infos), store.get_each(lasts))?;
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
            peer: member.peer,
            data: info.data,
            external_id: info.external_id,
            managed: info.managed,
            frozen: row.head.frozen,
            role: row.membership.is_some().then_some(member.role),
            last: lasts
                .next_if(|last| last.conversation == row.conversation)
                .map(|last| last.to_wire()),
            read_seq: member.read_seq,
            unread: row.unread,
            muted: member.muted,
            active_at: row.sort_key().0.unix_ms,
        }
    });
    Ok(entries.collect())
}

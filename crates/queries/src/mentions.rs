//! `mention.list`. The indexes only find candidates, and each is checked against its message.

use std::cmp::Reverse;

use futures_util::{StreamExt, TryStreamExt, stream};
use tidings_delivery::command::target;
use tidings_protocol::{
    ConversationId, Error, EventId, UserId, answer::Feed, request::MentionList,
};
use tidings_schema::{
    mention::Mention,
    record::{Head, Membership, Message, Pointer},
    row::Range,
    tables::{self, Timeline},
};
use tidings_store::{Result, Store};

use crate::{
    budget::{self, page_items},
    channel_cache::ChannelCache,
    conversation_access, conversations,
    error::unavailable,
    own_view::OwnView,
    paging::{parse_token, token},
};

const CONCURRENT_READS: usize = 32;
/// A page goes on this many times if too many of its candidates turn out to be gone.
const ROUNDS: usize = 16;

type Candidate = (EventId, Pointer);

pub async fn list(
    store: &Store,
    channels: &ChannelCache,
    user: &UserId,
    request: MentionList,
    now_ms: u64,
) -> std::result::Result<Feed, Error> {
    let MentionList { conversation, to, limit, page_token } = request;
    let limit = page_items(limit)?;
    let mut before: Option<(EventId, u64)> = parse_token(page_token.as_deref())?;
    let only = match (conversation, to) {
        (None, None) => None,
        (conversation, to) => Some(
            conversation_access::read(store, Some(user), target(Some(user), conversation, to)?)
                .await?,
        ),
    };
    let is_mention = |message: &Message, member: &Membership| {
        message.mentions.as_ref().is_some_and(|mentions| mentions.include(user))
            && Mention::of(message).concerns(user, member)
    };
    let mut messages = Vec::new();
    for _ in 0..ROUNDS {
        // One more candidate tells whether there is a next page.
        let found = match &only {
            Some(access) => {
                in_one(store, user, access, before.map(|(_, seq)| seq), limit + 1).await
            }
            None => {
                everywhere(store, channels, user, before.map(|(id, _)| id), limit + 1, now_ms).await
            }
        };
        let (ids, pointers): (Vec<_>, Vec<_>) = found.map_err(unavailable)?.into_iter().unzip();
        let view =
            &OwnView::open(store, user, pointers.iter().map(|one| one.conversation).collect())
                .await?;
        let read = |some| async move {
            let shown = view.shown(some, is_mention).await?;
            Ok::<Vec<_>, Error>(shown.iter().map(|one| Some(one.as_ref()?.to_wire())).collect())
        };
        let page = budget::fill(&pointers, limit, read).await?;
        before = (page.len() < pointers.len())
            .then(|| (ids[page.len() - 1], pointers[page.len() - 1].seq));
        messages.extend(page.into_iter().flatten());
        if !messages.is_empty() || before.is_none() {
            break;
        }
    }
    Ok(Feed { messages, next_page_token: before.as_ref().map(token) })
}

async fn in_one(
    store: &Store,
    user: &UserId,
    access: &conversation_access::ConversationAccess,
    before_seq: Option<u64>,
    limit: usize,
) -> Result<Vec<Candidate>> {
    let Some(member) = &access.membership else { return Ok(Vec::new()) };
    let (conversation, mut seqs) = (access.conversation, access.readable());
    seqs.end = seqs.end.min(before_seq.unwrap_or(u64::MAX));
    let found =
        store.mentions((user, member), (conversation, &access.state.head), seqs, limit).await?;
    let since_joining = found.into_iter().filter(|(_, mention)| mention.id > member.joined);
    Ok(since_joining.map(|(seq, mention)| (mention.id, Pointer { conversation, seq })).collect())
}

/// The user's timeline, merged with the mentions of everybody in their channels and large groups.
async fn everywhere(
    store: &Store,
    channels: &ChannelCache,
    user: &UserId,
    before: Option<EventId>,
    limit: usize,
    now_ms: u64,
) -> Result<Vec<Candidate>> {
    let mut found = store.timeline((Timeline::Mentions, user), before, limit, now_ms).await?;
    let (logged, _) =
        conversations::logged(store, channels, user, &store.sets(user).await?).await?;
    let mut reads = stream::iter(logged)
        .map(|one| of_all(store, one, before, limit))
        .buffer_unordered(CONCURRENT_READS);
    loop {
        found.sort_by_key(|(id, _)| Reverse(*id));
        found.dedup();
        found.truncate(limit);
        let Some(more) = reads.try_next().await? else { return Ok(found) };
        found.extend(more);
    }
}

async fn of_all(
    store: &Store,
    (conversation, member, head): (ConversationId, Membership, Head),
    before: Option<EventId>,
    limit: usize,
) -> Result<Vec<Candidate>> {
    let (mut found, mut last) = (Vec::new(), Some(head.last_mention_of_all));
    while let Some(seq) = last.filter(|_| found.len() < limit) {
        let range =
            Range::last(limit.max(64)).above(Some(member.hidden_seq.max(head.floor))).through(seq);
        let rows = store.scan(tables::mentions_of_all(conversation), range).await?;
        last = rows
            .get(limit.max(64) - 1)
            .filter(|(_, mention)| mention.id > member.joined)
            .map(|(seq, _)| seq - 1);
        let wanted = rows.into_iter().filter(|(_, mention)| {
            mention.id > member.joined && before.is_none_or(|before| mention.place() < before)
        });
        found.extend(wanted.map(|(seq, mention)| (mention.place(), Pointer { conversation, seq })));
    }
    Ok(found)
}

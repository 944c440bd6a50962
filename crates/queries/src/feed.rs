//! `feed.list`: the followed channels' posts, merged by time, newest first.

use std::{collections::BinaryHeap, ops, sync::Arc};

use futures_util::{StreamExt, TryStreamExt, stream};
use tidings_protocol::{ConversationId, Error, EventId, UserId, answer::Feed, request::FeedList};
use tidings_schema::{Event, Timestamp, record::Message, row::Range, tables};
use tidings_store::{Result, Store};

use crate::{
    budget::{Budget, page_items},
    channel_cache::{CachedChannel, ChannelCache},
    conversations::follows,
    error::unavailable,
    messages::{self, MessageView},
    paging::{parse_token, token},
};

/// The most posts that are examined for one page, including deleted ones.
const EXAMINED_PER_PAGE: usize = 1000;
const LOGGED_EVENTS: usize = 8;
const POSTS_PER_READ: usize = 32;
const CONCURRENT_READS: usize = 32;

/// One channel's posts, from the page's start backwards.
struct ChannelPosts {
    channel: ConversationId,
    /// Oldest first.
    buffered: Vec<(u64, Arc<Message>)>,
    /// The `seq` numbers that have not been fetched from the store.
    unfetched: ops::Range<u64>,
}

impl ChannelPosts {
    async fn before(
        store: &Store,
        channel: ConversationId,
        cached: Arc<CachedChannel>,
        hidden_seq: u64,
        before: Timestamp,
    ) -> Result<Self> {
        let first = cached.state.head.floor.max(hidden_seq) + 1;
        let shown =
            cached.posts.iter().filter(|(seq, post)| *seq >= first && post.timestamp() < before);
        let buffered: Vec<_> = shown.cloned().collect();
        let unfetched = first..cached.posts.front().map_or(first, |(seq, _)| first.max(*seq));
        let mut source = Self { channel, buffered, unfetched };
        if source.buffered.is_empty() {
            source.unfetched.end =
                first_from(store, channel, before, source.unfetched.clone()).await?;
            // Fetch a single post, because most channels will not appear on this page.
            source.refill(store, 1).await?;
        }
        Ok(source)
    }

    async fn refill(&mut self, store: &Store, posts: usize) -> Result<()> {
        if self.buffered.is_empty() && !self.unfetched.is_empty() {
            let newest_first =
                messages::read(store, self.channel, &self.unfetched, true, posts).await?;
            self.buffered =
                newest_first.into_iter().rev().map(|(seq, post)| (seq, Arc::new(post))).collect();
            self.unfetched.end = self.buffered.first().map_or(0, |(seq, _)| *seq);
        }
        Ok(())
    }

    fn newest(&self) -> Option<Timestamp> {
        self.buffered.last().map(|(_, post)| post.timestamp())
    }
}

/// Finds the first `seq` in `seqs` that was posted at or after `start`, or else `seqs.end`.
async fn first_from(
    store: &Store,
    channel: ConversationId,
    start: Timestamp,
    seqs: ops::Range<u64>,
) -> Result<u64> {
    let (mut low, mut high, id) = (seqs.start, seqs.end, start.id);
    let mut guess = None;
    // The channel's log gives a first guess, if it reaches back that far. It is ordered by id and
    // not by time, so the guess must be checked.
    if high > low + 1 && !start.has_own_time() {
        let earlier = Range::last(LOGGED_EVENTS).through(id.0.saturating_sub(1));
        for (_, event) in store.scan(tables::log(channel, tables::time_bucket(id)), earlier).await?
        {
            if let Event::Message { seq, .. } = event {
                low = (seq + 1).clamp(low, high);
                guess = Some(low);
                break;
            }
        }
    }
    // Time rises with `seq`, so a binary search finds the post.
    while low < high {
        let middle = guess.take().unwrap_or(low.midpoint(high));
        let missing = || store.missing(&tables::history(channel, middle).key);
        let post = store.get(tables::message(channel, middle)).await?.ok_or_else(missing)?;
        if post.timestamp() < start {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    Ok(low)
}

pub async fn list(
    store: &Store,
    channels: &ChannelCache,
    actor: &UserId,
    request: FeedList,
) -> std::result::Result<Feed, Error> {
    let (limit, before) = (
        page_items(request.limit)?,
        parse_token(request.page_token.as_deref())?.unwrap_or(EventId(u64::MAX).into()),
    );
    page(store, channels, actor, before, limit).await.map_err(unavailable)
}

async fn page(
    store: &Store,
    channels: &ChannelCache,
    actor: &UserId,
    mut before: Timestamp,
    limit: usize,
) -> Result<Feed> {
    let sources = stream::iter(follows(store, channels, actor).await?).map(
        move |(channel, member, cached)| {
            ChannelPosts::before(store, channel, cached, member.hidden_seq, before)
        },
    );
    let mut sources: Vec<_> = sources.buffer_unordered(CONCURRENT_READS).try_collect().await?;

    let mut next: BinaryHeap<_> = sources
        .iter()
        .enumerate()
        .filter_map(|(at, source)| Some((source.newest()?, at)))
        .collect();
    let (mut budget, mut posts) = (Budget::new(limit), Vec::new());
    for _ in 0..EXAMINED_PER_PAGE {
        let Some((source, at)) = next.peek().map(|(_, at)| (&mut sources[*at], *at)) else { break };
        let Some((seq, post)) = source.buffered.pop() else { break };
        if !post.is_deleted() {
            let shown = MessageView {
                conversation: source.channel,
                seq,
                member_at: post.id,
                message: (*post).clone(),
            };
            if !budget.admits(tidings_protocol::frame::encode(&shown.to_wire()).len()) {
                break;
            }
            posts.push(shown);
        }
        before = post.timestamp();
        next.pop();
        source.refill(store, budget.next_read().clamp(1, POSTS_PER_READ)).await?;
        next.extend(source.newest().map(|newest| (newest, at)));
    }
    let messages = messages::personalize(store, Some(actor), posts)
        .await?
        .iter()
        .map(MessageView::to_wire)
        .collect();
    Ok(Feed { messages, next_page_token: (!next.is_empty()).then(|| token(&before)) })
}

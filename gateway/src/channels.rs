//! The heads and recent posts of hot channels. Commits keep them current, so a hit reads nothing.

use std::{collections::VecDeque, sync::Arc};

use futures_util::{
    FutureExt, StreamExt, TryStreamExt,
    future::{BoxFuture, Shared},
    stream,
};
use lru::LruCache;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use tidings_bus::CommitNotification;
use tidings_protocol::ConversationId;
use tidings_schema::{
    Event, Recipients, StateUpdate,
    record::{ChannelHead, Message},
    tables,
};
use tidings_store::{Error, Result, Store};

use crate::messages;

const CACHE_BYTES: usize = 64 << 20;
const RECENT_POSTS: usize = 32;
/// For one channel, though its last post is always kept. All of one user's follows fit the cache.
const RECENT_BYTES: usize = 40 << 10;
/// What an entry or a post costs besides its text.
const OVERHEAD_BYTES: usize = 256;
/// Updates that wait for a read to finish. Beyond them it is abandoned.
const WAITING_UPDATES: usize = 4096;
const CONCURRENT_READS: usize = 32;

#[derive(Clone, Default)]
pub struct Recent {
    /// Its count of followers is not kept current.
    pub state: ChannelHead,
    /// Oldest first, above the floor, with no holes, up to the head.
    pub posts: VecDeque<(u64, Arc<Message>)>,
}

enum Update {
    Post(u64, Arc<Message>),
    Head(ChannelHead),
}

impl Recent {
    /// What was read may be newer than the update, so only what is newer still is taken.
    fn apply(&mut self, update: Update) {
        match update {
            Update::Head(state) if state.last_event > self.state.last_event => self.state = state,
            Update::Head(_) => {}
            Update::Post(seq, post)
                if seq
                    == self.posts.back().map_or(self.state.head.floor, |(last, _)| *last) + 1 =>
            {
                self.posts.push_back((seq, post))
            }
            Update::Post(seq, post) => {
                if let Some((_, known)) =
                    self.posts.iter_mut().find(|(at, known)| *at == seq && known.rev < post.rev)
                {
                    *known = post;
                }
            }
        }
        self.trim();
    }

    fn trim(&mut self) {
        while self.posts.len() > RECENT_POSTS
            || self.posts.front().is_some_and(|(seq, _)| *seq <= self.state.head.floor)
            || (self.posts.len() > 1 && self.bytes() > RECENT_BYTES)
        {
            self.posts.pop_front();
        }
    }

    fn bytes(&self) -> usize {
        let of_post = |post: &Message| {
            post.body.as_ref().map_or(0, |body| body.text().len())
                + OVERHEAD_BYTES * (1 + post.reactions.len())
        };
        OVERHEAD_BYTES + self.posts.iter().map(|(_, post)| of_post(post)).sum::<usize>()
    }
}

/// `None` if its entry was dropped meanwhile, and with it the updates that it needs.
type Reading = Shared<BoxFuture<'static, Option<Result<Arc<Recent>>>>>;

enum Entry {
    Ready(Arc<Recent>),
    /// All who miss meanwhile share the one read.
    Loading {
        ticket: u64,
        reading: Reading,
        updates: Vec<Update>,
    },
}

impl Entry {
    fn bytes(&self) -> usize {
        match self {
            Self::Ready(recent) => recent.bytes(),
            Self::Loading { .. } => OVERHEAD_BYTES,
        }
    }
}

struct Entries {
    by_channel: LruCache<ConversationId, Entry>,
    bytes: usize,
    tickets: u64,
}

impl Entries {
    fn take(&mut self, channel: ConversationId) -> Option<Entry> {
        self.by_channel.pop(&channel).inspect(|entry| self.bytes -= entry.bytes())
    }

    fn put(&mut self, channel: ConversationId, entry: Entry) {
        self.bytes += entry.bytes();
        self.by_channel.put(channel, entry);
        while self.bytes > CACHE_BYTES
            && let Some((_, oldest)) = self.by_channel.pop_lru()
        {
            self.bytes -= oldest.bytes();
        }
    }

    fn update(&mut self, channel: ConversationId, update: impl FnOnce() -> Update) {
        let Some(mut entry) = self.take(channel) else { return };
        match &mut entry {
            Entry::Ready(recent) => Arc::make_mut(recent).apply(update()),
            Entry::Loading { updates, .. } if updates.len() < WAITING_UPDATES => {
                updates.push(update())
            }
            Entry::Loading { .. } => return,
        }
        self.put(channel, entry);
    }

    fn finish(
        &mut self,
        channel: ConversationId,
        finished: u64,
        read: Result<Recent>,
    ) -> Option<Result<Arc<Recent>>> {
        self.by_channel.peek(&channel).filter(
            |entry| matches!(entry, Entry::Loading { ticket, .. } if *ticket == finished),
        )?;
        let Entry::Loading { updates, .. } = self.take(channel)? else { return None };
        Some(read.map(|mut recent| {
            updates.into_iter().for_each(|update| recent.apply(update));
            let recent = Arc::new(recent);
            self.put(channel, Entry::Ready(recent.clone()));
            recent
        }))
    }
}

pub struct Channels {
    store: Store,
    entries: Arc<Mutex<Entries>>,
    reads: Counter,
}

impl Channels {
    pub fn new(store: Store, reads: Counter) -> Self {
        Self {
            store,
            entries: Arc::new(Mutex::new(Entries {
                by_channel: LruCache::unbounded(),
                bytes: 0,
                tickets: 0,
            })),
            reads,
        }
    }

    /// Each is at least as new as the gateway's position at the time of the call.
    pub async fn recent(&self, channels: Vec<ConversationId>) -> Result<Vec<Arc<Recent>>> {
        stream::iter(channels)
            .map(|channel| self.one(channel))
            .buffered(CONCURRENT_READS)
            .try_collect()
            .await
    }

    async fn one(&self, channel: ConversationId) -> Result<Arc<Recent>> {
        loop {
            let reading = {
                let mut entries = self.entries.lock();
                match entries.by_channel.get(&channel) {
                    Some(Entry::Ready(recent)) => return Ok(recent.clone()),
                    Some(Entry::Loading { reading, .. }) => reading.clone(),
                    None => self.begin_reading(&mut entries, channel),
                }
            };
            if let Some(read) = reading.await {
                return read;
            }
        }
    }

    /// In a task of its own, so that it does not depend on whoever missed first.
    fn begin_reading(&self, entries: &mut Entries, channel: ConversationId) -> Reading {
        self.reads.inc();
        entries.tickets += 1;
        let (ticket, store, shared) = (entries.tickets, self.store.clone(), self.entries.clone());
        let task = tokio::spawn(async move {
            let read = read(&store, channel).await;
            shared.lock().finish(channel, ticket, read)
        });
        let reading = task
            .map(|ended| {
                ended.unwrap_or_else(|cause| Some(Err(Error::Unavailable(cause.to_string()))))
            })
            .boxed()
            .shared();
        entries
            .put(channel, Entry::Loading { ticket, reading: reading.clone(), updates: Vec::new() });
        reading
    }

    /// Must be called before the gateway's position moves past the commit.
    pub fn learn(&self, step: &CommitNotification) {
        let mut entries = self.entries.lock();
        if step.after_gap {
            entries.by_channel.clear();
            entries.bytes = 0;
        }
        for delivery in &step.events.deliveries {
            if let (Recipients::Followers(channel), Some(post)) =
                (&delivery.recipients, &delivery.message)
                && let Event::Message { seq, .. }
                | Event::Edited { seq, .. }
                | Event::Deleted { seq, .. }
                | Event::Reaction { seq, .. } = delivery.event
            {
                entries.update(*channel, || Update::Post(seq, Arc::new(post.clone())));
            }
        }
        for change in &step.events.updates {
            if let StateUpdate::Channel(channel, state) = change {
                entries.update(*channel, || Update::Head(*state));
            }
        }
    }
}

async fn read(store: &Store, channel: ConversationId) -> Result<Recent> {
    let mut recent = Recent {
        state: store.get(tables::channel_head(channel)).await?.unwrap_or_default(),
        ..Recent::default()
    };
    let seqs = recent.state.head.floor + 1..recent.state.head.seq + 1;
    if !seqs.is_empty() {
        let newest_first = messages::read(store, channel, &seqs, true, RECENT_POSTS).await?;
        recent.posts =
            newest_first.into_iter().rev().map(|(seq, post)| (seq, Arc::new(post))).collect();
        recent.trim();
    }
    Ok(recent)
}

#[cfg(test)]
mod tests {
    use tidings_protocol::{EventId, Json, Kind};
    use tidings_schema::{CommitEvents, Delivery, ids, record::Head};

    use super::*;

    fn post(seq: u64, rev: u64, body: Option<&str>) -> Message {
        Message {
            rev,
            body: body.map(|text| Json::of(&text).unwrap()),
            ..Message::blank(EventId(seq))
        }
    }

    #[tokio::test]
    async fn a_thousand_misses_make_one_read_and_a_deletion_during_it_is_not_lost() {
        let (folder, channel) = (tempfile::tempdir().unwrap(), ids::named(Kind::Channel, &[]));
        let store =
            Store::new(tidings_store::Embedded::open(folder.path(), Default::default()).unwrap());
        let state =
            ChannelHead { head: Head { seq: 1, ..Head::default() }, ..ChannelHead::default() };
        let rows = [
            tables::channel_head(channel).put(&state),
            tables::message(channel, 1).put(&post(1, 0, Some("secret"))),
        ];
        store.write(&rows, 0).await.unwrap();

        let channels = Channels::new(store, Counter::default());
        let mut misses =
            Box::pin(futures_util::future::try_join_all((0..1000).map(|_| channels.one(channel))));
        assert!((&mut misses).now_or_never().is_none());
        let event = Event::Deleted { conversation: channel, seq: 1, rev: 1, by: None };
        let delivery = Delivery {
            id: EventId(2),
            recipients: Recipients::Followers(channel),
            event,
            message: Some(post(1, 1, None)),
        };
        channels.learn(&CommitNotification {
            lane: 0,
            events: Arc::new(CommitEvents {
                deliveries: vec![delivery],
                ..CommitEvents::default()
            }),
            after_gap: false,
        });

        assert!(misses.await.unwrap().iter().all(|recent| recent.posts[0].1.is_deleted()));
        assert!(channels.one(channel).await.unwrap().posts[0].1.is_deleted());
        assert_eq!(channels.reads.get(), 1);

        // A read during which commits were missed may be stale, so it is made again.
        let gap = CommitNotification { lane: 0, events: Arc::default(), after_gap: true };
        channels.learn(&gap);
        let mut miss = Box::pin(channels.one(channel));
        assert!((&mut miss).now_or_never().is_none());
        channels.learn(&gap);
        miss.await.unwrap();
        assert_eq!(channels.reads.get(), 3);
    }

    #[test]
    fn the_cache_keeps_within_its_bytes() {
        let mut entries = Entries { by_channel: LruCache::unbounded(), bytes: 0, tickets: 0 };
        let large = Arc::new(post(1, 0, Some(&"x".repeat(30_000))));
        for number in 0..3000u32 {
            let channel = ids::named(Kind::Channel, &[&number.to_be_bytes()]);
            entries.put(channel, Entry::Ready(Arc::default()));
            (1..=10).for_each(|seq| entries.update(channel, || Update::Post(seq, large.clone())));
        }
        assert_eq!(
            entries.bytes,
            entries.by_channel.iter().map(|(_, entry)| entry.bytes()).sum::<usize>()
        );
        assert_eq!(
            entries.by_channel.len(),
            CACHE_BYTES / (OVERHEAD_BYTES + 30_002 + OVERHEAD_BYTES)
        );
    }
}

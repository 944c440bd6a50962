//! Caches the heads and recent posts of busy channels, and the heads of large groups. Commit notifications keep the entries
//! current, so a hit needs no read from the store.

use std::{collections::VecDeque, sync::Arc};

use futures_util::{
    FutureExt, StreamExt, TryStreamExt,
    future::{BoxFuture, Shared},
    stream,
};
use lru::LruCache;
use parking_lot::Mutex;
use prometheus_client::{metrics::counter::Counter, registry::Registry};
use tidings_bus::CommitNotification;
use tidings_protocol::{ConversationId, Kind};
use tidings_schema::format::encoded_size;
use tidings_schema::{
    Recipients, StateUpdate,
    ids::kind_of,
    record::{ChannelHead, Message},
    tables,
};
use tidings_store::{Error, Result, Store};

use crate::{messages, position::NodePosition};

const CACHE_BYTES: usize = 64 << 20;
const RECENT_POSTS: usize = 32;
/// The limit per channel, chosen so that all the channels one user may follow fit the cache. A
/// channel's last post is kept even if it is larger.
const RECENT_BYTES: usize = 40 << 10;
/// What an entry or a post costs besides its text.
const OVERHEAD_BYTES: usize = 256;
/// How many updates may queue up during a read from the store. One more abandons the read.
const WAITING_UPDATES: usize = 4096;
const CONCURRENT_READS: usize = 32;

#[derive(Clone, Default)]
pub struct CachedChannel {
    /// Commits do not update the count of followers in it.
    pub state: ChannelHead,
    /// The newest posts above the retention floor, oldest first and without gaps. A group has none.
    pub posts: VecDeque<(u64, Arc<Message>)>,
}

enum Update {
    Post(u64, Arc<Message>),
    Head(ChannelHead),
}

impl CachedChannel {
    /// Ignores an outdated update, because the read from the store may already include it.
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
                + post.attachments.iter().map(encoded_size).sum::<usize>()
                + OVERHEAD_BYTES * (1 + post.reactions.len() + post.mentioned().len())
        };
        OVERHEAD_BYTES + self.posts.iter().map(|(_, post)| of_post(post)).sum::<usize>()
    }
}

/// Yields `None` if the entry was evicted during the read, which loses the queued updates.
type SharedRead = Shared<BoxFuture<'static, Option<Result<Arc<CachedChannel>>>>>;

enum Entry {
    Ready(Arc<CachedChannel>),
    /// A read is in progress, and every caller that misses meanwhile shares it.
    Loading {
        read_id: u64,
        reading: SharedRead,
        updates: Vec<Update>,
    },
}

impl Entry {
    fn bytes(&self) -> usize {
        match self {
            Self::Ready(cached) => cached.bytes(),
            Self::Loading { .. } => OVERHEAD_BYTES,
        }
    }
}

struct Entries {
    by_channel: LruCache<ConversationId, Entry>,
    bytes: usize,
    last_read_id: u64,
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
            Entry::Ready(cached) => Arc::make_mut(cached).apply(update()),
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
        read: Result<CachedChannel>,
    ) -> Option<Result<Arc<CachedChannel>>> {
        self.by_channel.peek(&channel).filter(
            |entry| matches!(entry, Entry::Loading { read_id, .. } if *read_id == finished),
        )?;
        let Entry::Loading { updates, .. } = self.take(channel)? else { return None };
        Some(read.map(|mut cached| {
            updates.into_iter().for_each(|update| cached.apply(update));
            let cached = Arc::new(cached);
            self.put(channel, Entry::Ready(cached.clone()));
            cached
        }))
    }
}

pub struct ChannelCache {
    store: Store,
    position: Arc<NodePosition>,
    entries: Arc<Mutex<Entries>>,
    reads: Counter,
}

impl ChannelCache {
    pub fn new(store: Store, position: Arc<NodePosition>, registry: &mut Registry) -> Self {
        let reads = Counter::default();
        let help = "Times that a channel's recent posts were not cached";
        registry.register("channel_reads", help, reads.clone());
        let entries = Entries { by_channel: LruCache::unbounded(), bytes: 0, last_read_id: 0 };
        Self { store, position, entries: Arc::new(Mutex::new(entries)), reads }
    }

    /// The position that the cache has reached.
    pub(crate) fn position(&self) -> &NodePosition {
        &self.position
    }

    /// Each entry is at least as new as the node's position at the time of the call.
    pub async fn get_many(&self, channels: Vec<ConversationId>) -> Result<Vec<Arc<CachedChannel>>> {
        stream::iter(channels)
            .map(|channel| self.get(channel))
            .buffered(CONCURRENT_READS)
            .try_collect()
            .await
    }

    /// First waits for all commits so far to reach the cache, so that no deleted post is served.
    pub async fn get_current(
        &self,
        channels: Vec<ConversationId>,
    ) -> Result<Vec<Arc<CachedChannel>>> {
        if !channels.is_empty() {
            self.position.wait_until_current().await?;
        }
        self.get_many(channels).await
    }

    async fn get(&self, channel: ConversationId) -> Result<Arc<CachedChannel>> {
        loop {
            let reading = {
                let mut entries = self.entries.lock();
                match entries.by_channel.get(&channel) {
                    Some(Entry::Ready(cached)) => return Ok(cached.clone()),
                    Some(Entry::Loading { reading, .. }) => reading.clone(),
                    None => self.begin_reading(&mut entries, channel),
                }
            };
            if let Some(read) = reading.await {
                return read;
            }
        }
    }

    /// Reads in a separate task, so that the read goes on if its first caller is cancelled.
    fn begin_reading(&self, entries: &mut Entries, channel: ConversationId) -> SharedRead {
        self.reads.inc();
        entries.last_read_id += 1;
        let (read_id, store, shared) =
            (entries.last_read_id, self.store.clone(), self.entries.clone());
        let task = tokio::spawn(async move {
            let read = read(&store, channel).await;
            shared.lock().finish(channel, read_id, read)
        });
        let reading = task
            .map(|ended| {
                ended.unwrap_or_else(|cause| Some(Err(Error::Unavailable(cause.to_string()))))
            })
            .boxed()
            .shared();
        entries.put(
            channel,
            Entry::Loading { read_id, reading: reading.clone(), updates: Vec::new() },
        );
        reading
    }

    /// Must be called before the node's position moves past the commit.
    pub fn on_commit(&self, commit: &CommitNotification) {
        let mut entries = self.entries.lock();
        if commit.after_gap {
            entries.by_channel.clear();
            entries.bytes = 0;
        }
        for delivery in &commit.events.deliveries {
            if let (Recipients::Followers(channel), Some(post)) =
                (&delivery.recipients, &delivery.message)
                && kind_of(*channel) == Kind::Channel
                && let Some(seq) =
                    delivery.event.revises().or(delivery.event.points_at().map(|(_, seq)| seq))
            {
                entries.update(*channel, || Update::Post(seq, Arc::new(post.clone())));
            }
        }
        for change in &commit.events.updates {
            match change {
                StateUpdate::Channel(channel, state) => {
                    entries.update(*channel, || Update::Head(*state))
                }
                StateUpdate::Imported(channel) => drop(entries.take(*channel)),
                _ => {}
            }
        }
    }
}

async fn read(store: &Store, channel: ConversationId) -> Result<CachedChannel> {
    let mut cached = CachedChannel {
        state: store.get(tables::channel_head(channel)).await?.unwrap_or_default(),
        ..CachedChannel::default()
    };
    let seqs = cached.state.head.floor + 1..cached.state.head.seq + 1;
    if !seqs.is_empty() && kind_of(channel) == Kind::Channel {
        let newest_first = messages::read(store, channel, &seqs, true, RECENT_POSTS).await?;
        cached.posts =
            newest_first.into_iter().rev().map(|(seq, post)| (seq, Arc::new(post))).collect();
        cached.trim();
    }
    Ok(cached)
}

#[cfg(test)]
mod tests {
    use tidings_protocol::{EventId, Json, Kind};
    use tidings_schema::{CommitEvents, Dataset, Delivery, Lanes, ids, record::Head};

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

        let dataset = Arc::new(Dataset::new(Lanes::ONE, 1, 0));
        let position = Arc::new(NodePosition::new(store.clone(), dataset, &[]));
        let channels = ChannelCache::new(store, position, &mut Registry::default());
        let mut misses =
            Box::pin(futures_util::future::try_join_all((0..1000).map(|_| channels.get(channel))));
        assert!((&mut misses).now_or_never().is_none());
        let event =
            tidings_schema::Event::Deleted { conversation: channel, seq: 1, rev: 1, by: None };
        let delivery = Delivery {
            id: EventId(2),
            recipients: Recipients::Followers(channel),
            event,
            message: Some(post(1, 1, None)),
            span: None,
        };
        channels.on_commit(&CommitNotification {
            lane: 0,
            events: Arc::new(CommitEvents {
                deliveries: vec![delivery],
                ..CommitEvents::default()
            }),
            after_gap: false,
        });

        assert!(misses.await.unwrap().iter().all(|cached| cached.posts[0].1.is_deleted()));
        assert!(channels.get(channel).await.unwrap().posts[0].1.is_deleted());
        assert_eq!(channels.reads.get(), 1);

        // A read during which commits were missed may be stale, so it is made again.
        let gap = CommitNotification { lane: 0, events: Arc::default(), after_gap: true };
        channels.on_commit(&gap);
        let mut miss = Box::pin(channels.get(channel));
        assert!((&mut miss).now_or_never().is_none());
        channels.on_commit(&gap);
        miss.await.unwrap();
        assert_eq!(channels.reads.get(), 3);
    }

    #[test]
    fn the_cache_keeps_within_its_bytes() {
        let mut entries = Entries { by_channel: LruCache::unbounded(), bytes: 0, last_read_id: 0 };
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

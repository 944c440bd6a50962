//! Goes through the history that existed before a shard did, a step at a time.

use std::{collections::VecDeque, ops::Range};

use futures_util::{StreamExt, TryStreamExt, stream};
use tidings_protocol::{ConversationId, admin::BuildProgress};
use tidings_schema::Lanes;
use tidings_store::{Result, Store, UnlessUnreadable};

use super::state::BuildState;

const IDS_PER_READ: usize = 1024;
const CONCURRENT_READS: usize = 16;

pub struct Build {
    pub state: BuildState,
    lane: (Lanes, u16),
    /// How many conversations are left. They are counted first, so that there is progress to show.
    left: u64,
    counting: Listing,
    listing: Listing,
    queue: VecDeque<(ConversationId, Range<u64>)>,
}

/// A place in the list of all conversations.
#[derive(Clone, Copy)]
struct Listing {
    after: Option<ConversationId>,
    has_ended: bool,
}

impl Listing {
    /// The lane's conversations on the next page, and the place after it.
    async fn next(
        self,
        store: &Store,
        (lanes, lane): (Lanes, u16),
    ) -> Result<(Vec<ConversationId>, Self)> {
        let mut ids = store.conversations(self.after, IDS_PER_READ).await?;
        let next = Self { after: ids.last().copied(), has_ended: ids.len() < IDS_PER_READ };
        ids.retain(|id| lanes.of_conversation(*id) == lane);
        Ok((ids, next))
    }
}

impl Build {
    pub fn new(state: BuildState, lanes: Lanes, lane: u16) -> Self {
        let listing = Listing { after: state.after, has_ended: false };
        Self {
            state,
            lane: (lanes, lane),
            left: 0,
            counting: listing,
            listing,
            queue: VecDeque::new(),
        }
    }

    pub fn progress(&self) -> BuildProgress {
        BuildProgress { done: self.state.done, total: self.state.done + self.left }
    }

    pub fn has_begun(&self) -> bool {
        self.counting.after.is_some() || self.counting.has_ended || self.state.within.is_some()
    }

    pub fn is_finished(&self) -> bool {
        self.listing.has_ended && self.queue.is_empty()
    }

    /// Returns up to `limit` more messages to read, and moves past them. A failure changes nothing.
    pub async fn step(
        &mut self,
        store: &Store,
        limit: usize,
    ) -> Result<Vec<(ConversationId, u64)>> {
        if !self.counting.has_ended {
            let ids;
            (ids, self.counting) = self.counting.next(store, self.lane).await?;
            self.left += ids.len() as u64;
            return Ok(Vec::new());
        }
        if self.queue.is_empty() {
            let (ids, listing) = self.listing.next(store, self.lane).await?;
            let within = self.state.within;
            let histories = stream::iter(ids).map(|id| history(store, id, within));
            self.queue = histories.buffered(CONCURRENT_READS).try_collect().await?;
            self.listing = listing;
        }
        let mut messages = Vec::new();
        while let Some((id, seqs)) = self.queue.front_mut() {
            messages.extend(seqs.take(limit - messages.len()).map(|seq| (*id, seq)));
            if !Range::is_empty(seqs) {
                self.state.within = Some((*id, seqs.start));
                break;
            }
            (self.state.after, self.state.within) = (Some(*id), None);
            (self.state.done, self.left) = (self.state.done + 1, self.left.saturating_sub(1));
            self.queue.pop_front();
        }
        Ok(messages)
    }
}

/// A conversation whose head is damaged has none, so that it does not stop the others.
async fn history(
    store: &Store,
    id: ConversationId,
    within: Option<(ConversationId, u64)>,
) -> Result<(ConversationId, Range<u64>)> {
    let head = store.state(id).await.unless_unreadable()?.unwrap_or_default().head;
    let resumed = within.filter(|(half_done, _)| *half_done == id).map_or(0, |(_, seq)| seq);
    Ok((id, resumed.max(head.floor + 1)..head.seq + 1))
}

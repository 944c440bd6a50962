//! What a gateway asks of the shards, and what they answer.

use std::{cmp::Reverse, collections::BinaryHeap, ops::Range, time::Duration};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tidings_bus::Request;
use tidings_protocol::search::{Has, SearchOrder};

use crate::{
    document::{ConversationKey, Document},
    text::query::Query,
};

/// The highest `count` of a lookup.
pub const MOST_CANDIDATES: usize = 1024;
/// How long a gateway waits for a node.
pub const NODE_TIMEOUT: Duration = Duration::from_secs(3);

/// A message and its place in the results, where the highest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rank {
    /// Zero unless the order is by relevance.
    pub score: u32,
    pub time: u64,
    pub conversation: ConversationKey,
    pub seq: u64,
}

impl Rank {
    pub fn of(document: &Document, lookup: &Lookup) -> Self {
        let Document { conversation, seq, time, ref words, length, .. } = *document;
        let score = if lookup.is_by_relevance() { lookup.query.score(words, length) } else { 0 };
        Self { score, time, conversation, seq }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Lookup {
    pub query: Query,
    pub sender: Option<u64>,
    pub has: Option<Has>,
    pub times: Range<u64>,
    pub order: SearchOrder,
    /// Only ranks below this are wanted.
    pub below: Option<Rank>,
    pub count: usize,
    /// Whether the index checks the place of a prefix that ends a phrase, which is slower.
    pub is_strict: bool,
}

impl Lookup {
    pub fn matches(&self, document: &Document) -> bool {
        self.times.contains(&document.time)
            && self.sender.is_none_or(|sender| document.sender == Some(sender))
            && self.has.is_none_or(|has| document.has.contains(&has))
            && self.query.matches(&document.words)
    }

    pub fn is_by_relevance(&self) -> bool {
        self.order == SearchOrder::Relevance
    }
}

/// The conversations to search, each with the `seq` up to which its messages are hidden.
pub type ScopeList = Vec<(ConversationKey, u64)>;

pub struct ScopeMap(pub HashMap<ConversationKey, u64>);

impl ScopeMap {
    pub fn new(list: &ScopeList) -> Self {
        Self(list.iter().copied().collect())
    }

    pub fn includes(&self, conversation: ConversationKey, seq: impl FnOnce() -> u64) -> bool {
        self.0.get(&conversation).is_some_and(|hidden| *hidden == 0 || seq() > *hidden)
    }
}

/// Asks a node to search some of its shards.
#[derive(Clone, Serialize, Deserialize)]
pub struct FindCandidates {
    pub lookup: Lookup,
    /// By lane.
    pub scopes: Vec<(u16, ScopeList)>,
}

impl Request for FindCandidates {
    const SERVICE: &'static str = "search";
    type Reply = Candidates;
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Candidates {
    /// Highest first.
    pub ranks: Vec<Rank>,
    /// There may be more below this rank.
    pub more_below: Option<Rank>,
    pub is_incomplete: bool,
}

impl Candidates {
    pub fn missing() -> Self {
        Self { is_incomplete: true, ..Self::default() }
    }

    /// The best `count` of several lists. It ends where one of them does, so that it has no gap.
    pub fn merge(lists: impl IntoIterator<Item = Self>, count: usize) -> Self {
        let mut all = Self::default();
        for list in lists {
            all.ranks.extend(list.ranks);
            all.more_below = all.more_below.max(list.more_below);
            all.is_incomplete |= list.is_incomplete;
        }
        all.ranks.retain(|rank| Some(*rank) >= all.more_below);
        all.ranks.sort_unstable_by_key(|rank| Reverse(*rank));
        all.ranks.dedup();
        if all.ranks.len() > count {
            all.ranks.truncate(count);
            all.more_below = all.ranks.last().copied();
        }
        all
    }
}

/// Keeps the highest ranks that a lookup wants.
pub struct Best {
    ranks: BinaryHeap<Reverse<Rank>>,
    below: Option<Rank>,
    count: usize,
}

impl Best {
    pub fn new(lookup: &Lookup) -> Self {
        Self { ranks: BinaryHeap::new(), below: lookup.below, count: lookup.count }
    }

    /// The rank to beat, once there are enough.
    pub fn lowest(&self) -> Option<Rank> {
        self.ranks.peek().filter(|_| self.ranks.len() >= self.count).map(|lowest| lowest.0)
    }

    pub fn wants(&self, rank: Rank) -> bool {
        self.below.is_none_or(|below| rank < below) && Some(rank) > self.lowest()
    }

    pub fn offer(&mut self, rank: Rank) {
        if self.wants(rank) {
            if self.ranks.len() >= self.count {
                self.ranks.pop();
            }
            self.ranks.push(Reverse(rank));
        }
    }

    pub fn finish(self) -> Candidates {
        let more_below = self.lowest();
        let ranks = self.ranks.into_sorted_vec().into_iter().map(|rank| rank.0).collect();
        Candidates { ranks, more_below, is_incomplete: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(times: &[u64], more_below: Option<u64>) -> Candidates {
        let rank = |time| Rank { score: 0, time, conversation: 0, seq: 0 };
        let ranks = times.iter().copied().map(rank).collect();
        Candidates { ranks, more_below: more_below.map(rank), is_incomplete: false }
    }

    #[test]
    fn a_merged_list_has_no_gap() {
        let lists = || [list(&[9], Some(6)), list(&[9, 8, 7, 5], None)];
        assert_eq!(Candidates::merge(lists(), 9), list(&[9, 8, 7], Some(6)));
        assert_eq!(Candidates::merge(lists(), 2), list(&[9, 8], Some(8)));
        assert_eq!(Candidates::merge([list(&[2], None), list(&[3], None)], 2), list(&[3, 2], None));
    }
}

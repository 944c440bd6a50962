//! Who is alive, judged only by the order and the timestamps that the server gives to renewals.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;

use crate::roster::{Node, Roster};

pub(super) const RENEWAL: Duration = Duration::from_millis(500);
/// How long other nodes treat a node as alive after its last renewal.
pub(super) const LIFE_MS: u64 = 3000;
/// How long a node trusts its own lease after sending a renewal. It ends before the others give up on it.
pub(super) const VALIDITY: Duration = Duration::from_millis(2500);
/// The most time that can pass between two entries. After a longer silence from all nodes, the fault
/// was with NATS or with this node, so the first node to renew must not evict the rest.
const STEP_MS: u64 = 750;
const MAX_SKEW_MS: u64 = 5000;

/// One write to the bucket.
pub(super) struct Entry {
    pub sequence: u64,
    /// By the server's clock.
    pub at_ms: u64,
    pub id: u64,
    /// `None` when the node has left.
    pub node: Option<Node>,
    /// It has no version of messages in common with this build.
    pub is_incompatible: bool,
    /// The highest version that it reads, if it works together with this node.
    pub format: Option<u8>,
}

#[derive(Default)]
pub(super) struct Liveness {
    /// The newest entry's sequence and timestamp.
    newest: (u64, u64),
    /// A clock that follows the server's, but leaves out its stalls and jumps.
    elapsed_ms: u64,
    /// By id.
    nodes: BTreeMap<u64, LiveNode>,
}

struct LiveNode {
    node: Node,
    format: Option<u8>,
    /// The value of `elapsed_ms` at its last renewal.
    renewed_ms: u64,
}

impl Liveness {
    /// Starts from the bucket's contents, in order. There a gap in the sequences stands for renewals
    /// that were made and then replaced, so its time counts.
    pub fn of(stored: Vec<Entry>) -> Self {
        let mut liveness = Self::default();
        for entry in stored {
            liveness.advance(entry.sequence.saturating_sub(liveness.newest.0), entry);
        }
        liveness
    }

    pub fn hear(&mut self, entry: Entry) {
        // A lower sequence at a later time comes from a bucket that was made anew.
        if entry.sequence > self.newest.0 || entry.at_ms > self.newest.1 {
            self.advance(1, entry);
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values().map(|live| &live.node)
    }

    /// The highest version that every live node reads.
    pub fn common_format(&self) -> Option<u8> {
        self.nodes.values().filter_map(|live| live.format).min()
    }

    fn advance(&mut self, steps: u64, entry: Entry) {
        let passed = entry.at_ms.saturating_sub(self.newest.1);
        self.elapsed_ms += passed.min(steps.saturating_mul(STEP_MS));
        self.newest = (entry.sequence, entry.at_ms);
        match entry.node {
            Some(node) => self.nodes.insert(
                entry.id,
                LiveNode { node, format: entry.format, renewed_ms: self.elapsed_ms },
            ),
            None => self.nodes.remove(&entry.id),
        };
        self.nodes.retain(|_, live| self.elapsed_ms - live.renewed_ms < LIFE_MS);
    }
}

/// Extends this node's own lease by a renewal that it has heard back.
pub(super) fn confirm(roster: &mut Roster, sent: Instant, now: Instant) {
    let until = Some(sent + VALIDITY);
    if Some(now) < until && roster.valid_until < until {
        roster.term += u64::from(!roster.is_valid(now));
        roster.valid_until = until;
    }
}

/// How far the node's clock is ahead of the server's, if too far either way. The server stamped
/// the entry at some moment of the round trip, so a slow one is no skew.
pub(super) fn skew_ms(stamped_ms: u64, now_ms: u64, round_trip: Duration) -> Option<i64> {
    let sent_ms = now_ms.saturating_sub(round_trip.as_millis() as u64);
    let skew = stamped_ms.clamp(sent_ms, now_ms) as i64 - stamped_ms as i64;
    (skew.unsigned_abs() > MAX_SKEW_MS).then_some(skew)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(sequence: u64, at_ms: u64, id: u64) -> Entry {
        let node = Node { id, ..Node::default() };
        Entry {
            sequence,
            at_ms,
            id,
            node: Some(node),
            is_incompatible: false,
            format: Some(id as u8),
        }
    }

    fn ids(liveness: &Liveness) -> Vec<u64> {
        liveness.nodes().map(|node| node.id).collect()
    }

    /// Node 1 renews alone from `from_ms` on. Returns how long it takes to evict the others.
    fn time_to_evict(liveness: &mut Liveness, from_ms: u64) -> u64 {
        let is_alone = |after: &u64| {
            liveness.hear(entry(liveness.newest.0 + 1, from_ms + after, 1));
            ids(liveness) == [1]
        };
        (0..10_000).step_by(500).find(is_alone).unwrap()
    }

    fn pair() -> Liveness {
        Liveness::of(vec![entry(50, 100_000, 1), entry(51, 100_000, 2)])
    }

    #[test]
    fn a_silent_node_is_out_after_three_seconds() {
        assert_eq!(time_to_evict(&mut pair(), 100_000), 3000);
        assert_eq!(time_to_evict(&mut pair(), 100_499), 3000);
    }

    #[test]
    fn the_common_format_is_that_of_the_oldest_live_node() {
        let mut liveness = Liveness::of(vec![entry(50, 100_000, 3), entry(51, 100_000, 2)]);
        assert_eq!(liveness.common_format(), Some(2));
        liveness.hear(Entry { node: None, ..entry(52, 100_001, 2) });
        assert_eq!(liveness.common_format(), Some(3));
    }

    #[test]
    fn after_a_stall_or_a_jump_of_the_clock_the_others_have_time_to_renew() {
        assert_eq!(time_to_evict(&mut pair(), 160_000), 2500);
        assert_eq!(time_to_evict(&mut pair(), 40_000), 3000);
    }

    #[test]
    fn missed_entries_and_a_new_bucket_evict_nobody() {
        for sequence in [900, 1] {
            let mut liveness = pair();
            liveness.hear(entry(sequence, 160_000, 3));
            assert_eq!(ids(&liveness), [1, 2, 3]);
        }
    }

    #[test]
    fn a_newcomer_tells_a_dead_node_from_a_stall() {
        assert_eq!(ids(&Liveness::of(vec![entry(5, 1000, 2), entry(21, 9000, 1)])), [1]);
        assert_eq!(ids(&Liveness::of(vec![entry(5, 1000, 2), entry(6, 9000, 1)])), [1, 2]);
    }

    #[test]
    fn a_node_that_left_is_out_at_once_and_an_old_entry_does_not_bring_it_back() {
        let mut liveness = pair();
        liveness.hear(Entry { node: None, ..entry(52, 100_001, 2) });
        liveness.hear(entry(51, 100_000, 2));
        assert_eq!(ids(&liveness), [1]);
    }

    #[test]
    fn a_lease_runs_from_the_sending_and_each_lapse_starts_a_term() {
        let start = Instant::now();
        let at = |ms| start + Duration::from_millis(ms);
        let mut roster = Roster { valid_until: Some(start), ..Roster::default() };
        for (sent, heard, until, term) in [
            (0, 900, 2500, 1),
            (2000, 2499, 4500, 1),
            (1500, 2600, 4500, 1),
            (2500, 5000, 4500, 1),
            (4400, 5100, 6900, 2),
        ] {
            confirm(&mut roster, at(sent), at(heard));
            assert_eq!((roster.valid_until, roster.term), (Some(at(until)), term));
        }
    }

    #[test]
    fn skew_is_what_the_round_trip_cannot_explain() {
        let second = Duration::from_secs(1);
        assert_eq!(skew_ms(100_000, 106_000, second), None);
        assert_eq!(skew_ms(100_000, 106_001, second), Some(5001));
        assert_eq!(skew_ms(100_000, 95_000, second), None);
        assert_eq!(skew_ms(100_000, 94_999, second), Some(-5001));
    }
}

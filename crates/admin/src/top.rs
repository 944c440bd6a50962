//! `tidings top`: the busiest users and conversations.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
    slice,
};

use tidings_bus::{
    Bus, Node,
    messages::node::{Board, GetCounts, Subject},
};
use tidings_idgen::Clock;
use tidings_protocol::{
    Error,
    admin::{Top, TopConversation, TopGet, TopUser},
};
use tidings_schema::{ids::kind_of, tables};
use tidings_store::Store;
use tokio::time::timeout;

use crate::{
    departures::Departures,
    nodes::{NODE_TIMEOUT, nodes},
    traffic::{LONGEST_WINDOW_MS, SLOT_MS, SUBJECTS},
};

const TOP_ENTRIES: usize = 10;
const DEFAULT_WINDOW_MS: u64 = 60_000;
/// If a share of the subjects is too large for one reply, it is split into this many.
const SPLIT: u64 = 4;

pub struct TopReports {
    pub bus: Bus,
    pub store: Store,
    pub departures: Departures,
    pub clock: Clock,
}

impl TopReports {
    pub async fn show(&self, TopGet { window_ms }: TopGet) -> Result<Top, Error> {
        let window_ms = Some(window_ms.unwrap_or(DEFAULT_WINDOW_MS))
            .filter(|ms| (1..=LONGEST_WINDOW_MS).contains(ms));
        let window_ms = window_ms.ok_or_else(|| {
            Error::bad_field("window_ms", "the window is at most five minutes, and not empty")
        })?;
        let (until, nodes) = (self.clock.now_ms(), nodes(&self.bus));
        let since = until.saturating_sub(window_ms) / SLOT_MS * SLOT_MS;
        let left = self.departures.names_since(since).into_iter();
        let caveats = left.map(|name| {
            format!("{name} stopped, so the refusals and costs that it counted are lost")
        });
        let mut collector =
            Collector { bus: &self.bus, since, caveats: caveats.collect(), silent: Vec::new() };
        let throttled = users(collector.busiest(Board::Throttled, &nodes).await);
        let storage = users(collector.busiest(Board::Storage, &nodes).await);
        let reach = users(collector.busiest(Board::Reach, &nodes).await);
        // Every node counts all messages, and the oldest has done so for longest.
        let oldest = nodes
            .iter()
            .filter(|node| !collector.silent.contains(&node.id))
            .min_by_key(|node| node.started_at);
        let oldest = oldest.map_or(&[][..], slice::from_ref);
        let senders = users(collector.busiest(Board::Senders, oldest).await);
        let conversations =
            conversations(&self.store, collector.busiest(Board::Conversations, oldest).await).await;

        let recently_started = nodes.iter().filter(|node| node.started_at > since).map(|node| {
            let lacking =
                if oldest.contains(node) { "nothing" } else { "no refusal or cost of its own" };
            format!(
                "{} started {} s ago, so {lacking} from before then is counted",
                node.name,
                until.saturating_sub(node.started_at) / 1000
            )
        });
        let (exact, notes) = (
            collector.caveats.is_empty(),
            collector.caveats.into_iter().chain(recently_started).collect(),
        );
        Ok(Top { since, until, exact, notes, senders, throttled, storage, reach, conversations })
    }
}

/// Collects the nodes' counts for one report.
struct Collector<'a> {
    bus: &'a Bus,
    since: u64,
    /// Why the result is not exact.
    caveats: BTreeSet<String>,
    silent: Vec<u64>,
}

impl Collector<'_> {
    /// Sums the counts for one share of the subjects at a time. Every node splits them by the same
    /// hash, so the sums are exact while memory stays bounded.
    async fn busiest(&mut self, board: Board, nodes: &[Node]) -> Vec<(Subject, u64)> {
        let (mut busiest, mut shares, mut shortfall) = (Vec::new(), vec![(0, 1_u64)], 0);
        while let Some((part, parts)) = shares.pop() {
            let nodes: Vec<_> =
                nodes.iter().filter(|node| !self.silent.contains(&node.id)).cloned().collect();
            let request = GetCounts { board, since_ms: self.since, part, parts };
            let replies = self.bus.ask(&nodes, request, NODE_TIMEOUT).await;
            if let Some(more) = parts.checked_mul(SPLIT).filter(|_| replies.contains(&Some(None))) {
                shares.extend((0..SPLIT).map(|index| (part + index * parts, more)));
                continue;
            }
            let (mut sums, mut short) = (HashMap::<Subject, u64>::new(), 0);
            for (node, reply) in nodes.iter().zip(replies) {
                let Some(reply) = reply.flatten() else {
                    self.silent.push(node.id);
                    self.caveats.insert(format!("{} did not answer", node.name));
                    continue;
                };
                self.caveats
                    .extend(reply.has_gap.then(|| format!("{} missed some commits", node.name)));
                reply
                    .counts
                    .into_iter()
                    .for_each(|(subject, count)| *sums.entry(subject).or_default() += count);
                short += reply.shortfall;
            }
            shortfall = short.max(shortfall);
            busiest.extend(sums);
            busiest.sort_unstable_by(|a, b| (Reverse(a.1), &a.0).cmp(&(Reverse(b.1), &b.0)));
            busiest.truncate(TOP_ENTRIES);
        }
        if shortfall > 0 {
            let what = match board {
                Board::Senders => "senders",
                Board::Conversations => "conversations",
                Board::Throttled => "throttled users",
                Board::Storage => "users who stored something",
                Board::Reach => "users who reached somebody new",
            };
            self.caveats.insert(format!("there were over {SUBJECTS} {what} within ten seconds, so their counts may be up to {shortfall} too low"));
        }
        busiest
    }
}

fn users(busiest: Vec<(Subject, u64)>) -> Vec<TopUser> {
    let user = |(subject, count)| match subject {
        Subject::User(user) => Some(TopUser { user, count }),
        Subject::Conversation(_) => None,
    };
    busiest.into_iter().filter_map(user).collect()
}

/// Adds titles if the store answers in time. The counts matter most when it does not.
async fn conversations(store: &Store, busiest: Vec<(Subject, u64)>) -> Vec<TopConversation> {
    let counted = busiest.into_iter().filter_map(|(subject, count)| match subject {
        Subject::Conversation(conversation) => Some((conversation, count)),
        Subject::User(_) => None,
    });
    let counted: Vec<_> = counted.collect();
    let slots: Vec<_> = counted.iter().map(|(id, _)| tables::info(*id)).collect();
    let infos = timeout(NODE_TIMEOUT, store.get_many(slots)).await;
    let mut infos = infos.ok().and_then(Result::ok).unwrap_or_default().into_iter();
    let described = counted.into_iter().map(|(conversation, count)| {
        let info = infos.next().flatten().unwrap_or_default();
        TopConversation {
            conversation,
            count,
            kind: kind_of(conversation),
            title: info.title,
            users: BTreeSet::from_iter(info.pair.into_iter().flatten()).into_iter().collect(),
        }
    });
    described.collect()
}

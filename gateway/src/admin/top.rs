//! The busiest users and conversations.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
    slice,
};

use tidings_bus::{
    Node,
    messages::node::{Board, GetCounts, Subject},
};
use tidings_protocol::{
    Error,
    admin::{Top, TopConversation, TopGet, TopUser},
};
use tidings_schema::{ids::kind_of, tables};
use tokio::time::timeout;

use super::{NODE_PATIENCE, nodes};
use crate::{
    Gateway,
    traffic::{LONGEST_WINDOW_MS, SLOT_MS, SUBJECTS},
};

const PLACES: usize = 10;
const USUAL_WINDOW_MS: u64 = 60_000;
/// The shares into which one is split that is too large for a reply.
const SPLIT: u64 = 4;

pub async fn show(gateway: &Gateway, TopGet { window_ms }: TopGet) -> Result<Top, Error> {
    let window_ms = Some(window_ms.unwrap_or(USUAL_WINDOW_MS))
        .filter(|ms| (1..=LONGEST_WINDOW_MS).contains(ms));
    let window_ms = window_ms.ok_or_else(|| {
        Error::bad_field("window_ms", "the window is at most five minutes, and not empty")
    })?;
    let (until, nodes) = (gateway.clock.now_ms(), nodes(gateway));
    let since = until.saturating_sub(window_ms) / SLOT_MS * SLOT_MS;
    let mut poll = Poll { gateway, since, flaws: BTreeSet::new(), silent: Vec::new() };
    let throttled = users(poll.leaders(Board::Throttled, &nodes).await);
    // Every node counts all messages, and the oldest has done so for longest.
    let oldest = nodes
        .iter()
        .filter(|node| !poll.silent.contains(&node.id))
        .min_by_key(|node| node.started_at);
    let oldest = oldest.map_or(&[][..], slice::from_ref);
    let senders = users(poll.leaders(Board::Senders, oldest).await);
    let conversations =
        conversations(gateway, poll.leaders(Board::Conversations, oldest).await).await;

    let young = nodes.iter().filter(|node| node.started_at > since).map(|node| {
        let lacking = if oldest.contains(node) { "nothing" } else { "no refusal of its own" };
        format!(
            "{} started {} s ago, so {lacking} from before then is counted",
            node.name,
            until.saturating_sub(node.started_at) / 1000
        )
    });
    let (exact, notes) = (poll.flaws.is_empty(), poll.flaws.into_iter().chain(young).collect());
    Ok(Top { since, until, exact, notes, senders, throttled, conversations })
}

struct Poll<'a> {
    gateway: &'a Gateway,
    since: u64,
    /// Why the result is not exact.
    flaws: BTreeSet<String>,
    silent: Vec<u64>,
}

impl Poll<'_> {
    /// Sums whole shares of the subjects, one at a time, so that it is exact in bounded memory.
    async fn leaders(&mut self, board: Board, nodes: &[Node]) -> Vec<(Subject, u64)> {
        let (mut leaders, mut shares, mut shortfall) = (Vec::new(), vec![(0, 1_u64)], 0);
        while let Some((part, parts)) = shares.pop() {
            let nodes: Vec<_> =
                nodes.iter().filter(|node| !self.silent.contains(&node.id)).cloned().collect();
            let request = GetCounts { board, since_ms: self.since, part, parts };
            let replies = self.gateway.bus.ask(&nodes, request, NODE_PATIENCE).await;
            if let Some(more) = parts.checked_mul(SPLIT).filter(|_| replies.contains(&Some(None))) {
                shares.extend((0..SPLIT).map(|step| (part + step * parts, more)));
                continue;
            }
            let (mut sums, mut short) = (HashMap::<Subject, u64>::new(), 0);
            for (node, reply) in nodes.iter().zip(replies) {
                let Some(reply) = reply.flatten() else {
                    self.silent.push(node.id);
                    self.flaws.insert(format!("{} did not answer", node.name));
                    continue;
                };
                self.flaws
                    .extend(reply.has_gap.then(|| format!("{} missed some commits", node.name)));
                reply
                    .counts
                    .into_iter()
                    .for_each(|(subject, count)| *sums.entry(subject).or_default() += count);
                short += reply.shortfall;
            }
            shortfall = short.max(shortfall);
            leaders.extend(sums);
            leaders.sort_unstable_by(|a, b| (Reverse(a.1), &a.0).cmp(&(Reverse(b.1), &b.0)));
            leaders.truncate(PLACES);
        }
        if shortfall > 0 {
            let what = match board {
                Board::Senders => "senders",
                Board::Conversations => "conversations",
                Board::Throttled => "throttled users",
            };
            self.flaws.insert(format!("there were over {SUBJECTS} {what} within ten seconds, so their counts may be up to {shortfall} too low"));
        }
        leaders
    }
}

fn users(leaders: Vec<(Subject, u64)>) -> Vec<TopUser> {
    let user = |(subject, count)| match subject {
        Subject::User(user) => Some(TopUser { user, count }),
        Subject::Conversation(_) => None,
    };
    leaders.into_iter().filter_map(user).collect()
}

/// The counts are wanted most when the store is in trouble, so they do not depend on it.
async fn conversations(gateway: &Gateway, leaders: Vec<(Subject, u64)>) -> Vec<TopConversation> {
    let counted = leaders.into_iter().filter_map(|(subject, count)| match subject {
        Subject::Conversation(conversation) => Some((conversation, count)),
        Subject::User(_) => None,
    });
    let counted: Vec<_> = counted.collect();
    let slots: Vec<_> = counted.iter().map(|(id, _)| tables::info(*id)).collect();
    let infos = timeout(NODE_PATIENCE, gateway.store.get_many(slots)).await;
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

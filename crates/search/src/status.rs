//! The index's part of `tidings health`.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use tidings_bus::{Bus, Node, Request};
use tidings_protocol::admin::Search;
use tidings_schema::Lanes;

use crate::{placement, shard::ShardStatus};

#[derive(Clone, Serialize, Deserialize)]
pub struct GetSearchStatus;

impl Request for GetSearchStatus {
    const SERVICE: &'static str = "search-status";
    type Reply = NodeStatus;
}

#[derive(Serialize, Deserialize)]
pub struct NodeStatus {
    pub shards: BTreeMap<u16, ShardStatus>,
    pub failure: Option<String>,
}

/// Sums up the shards, unless no node has search on. Also returns each failing node's name and cause.
pub async fn health(
    bus: &Bus,
    nodes: &[Node],
    lanes: Lanes,
    timeout: Duration,
) -> (Option<Search>, Vec<(String, String)>) {
    let answers = nodes.iter().zip(bus.ask(nodes, GetSearchStatus, timeout).await);
    let answers = Vec::from_iter(answers.filter_map(|(node, status)| Some((node, status?))));
    let (roster, mut all) = (bus.roster(), Search { shards: lanes.count(), ..Search::default() });
    for lane in lanes.all() {
        let on = |node: Option<&Node>| {
            let (_, status) =
                answers.iter().find(|(one, _)| node.is_some_and(|it| it.id == one.id))?;
            status.shards.get(&lane)
        };
        if let Some(shard) = on(placement::server(&roster, lane)) {
            all.ready += u16::from(shard.is_ready);
            all.messages += shard.messages;
            all.bytes += shard.bytes;
        }
        if let Some(build) = on(placement::home(&roster, lane)).and_then(|shard| shard.building) {
            let sum = all.building.get_or_insert_default();
            (sum.done, sum.total) = (sum.done + build.done, sum.total + build.total);
        }
    }
    let failures =
        answers.iter().filter_map(|(node, it)| Some((node.name.clone(), it.failure.clone()?)));
    ((!answers.is_empty()).then_some(all), failures.collect())
}

//! The shards of the search index move with the nodes.

use std::path::PathBuf;

use serde_json::json;

use super::harness::*;
use crate::{
    search::{
        BUILDS, History, INDEXED, RareWord, lanes_in, query, search, until_finds, until_ready,
    },
    support::{Keyspace, Node, Setup, eventually},
};

const MESSAGES: usize = 120;
/// Shards are placed by a hash. With this many, each of two nodes gets some.
const LANES: usize = 20;

fn setup() -> Setup {
    unlimited().flags(&format!("--lanes {LANES}"))
}

fn work_of(node: &Node) -> [u64; 2] {
    [BUILDS, INDEXED].map(|series| node.metric(series))
}

fn slot(cluster: &Cluster, node: usize) -> PathBuf {
    cluster.search_cache(node).join("0")
}

/// Whether each slot has some of the shards, and each shard is there once.
fn are_spread(slots: &[PathBuf]) -> bool {
    let shares = Vec::from_iter(slots.iter().map(|slot| lanes_in(slot)));
    let mut all = shares.concat();
    all.sort();
    all.into_iter().eq(0..LANES) && shares.iter().all(|share| !share.is_empty())
}

#[test]
#[ignore = "needs NATS and a database"]
fn a_restarted_node_keeps_its_shards_and_a_lost_nodes_are_built_by_the_others() {
    // The restart must end before the others give up waiting for the node.
    let _machine = alone();
    let setup = setup().flags("--compact-every 2s");
    let mut cluster = Cluster::start(setup, &[GATEWAY, ALL_ROLES, ALL_ROLES]);
    let mut alice = cluster[0].login("alice");
    let history = History::send(&mut alice, MESSAGES);
    // With a word in every conversation, each shard has some.
    let word = RareWord::random();
    let sends = (0..40).map(|peer| json!({"to": format!("peer{peer}"), "body": word.0}));
    let with_the_word = alice.all_ok("message.send", sends);
    until_finds(&mut alice, query(&word.0), &[&word.0; 40]);
    eventually("the shards are spread", || are_spread(&[slot(&cluster, 1), slot(&cluster, 2)]));
    assert_eq!(until_ready(&cluster[0])["shards"], LANES);
    assert_eq!(lanes_in(&slot(&cluster, 0)), [0; 0]);
    for node in 0..3 {
        history.assert_whole_once_complete(&mut cluster[node].login("alice"));
    }

    let (share, work_so_far) = (lanes_in(&slot(&cluster, 2)), work_of(&cluster[1]));
    cluster.stop(2);
    assert!(!search(&mut alice, History::request()).is_complete);
    assert!(word.is_in(&slot(&cluster, 2)));
    cluster.start_again(2, ALL_ROLES);
    cluster.wait_for_convergence();
    history.assert_whole_once_complete(&mut alice);
    assert_eq!(lanes_in(&slot(&cluster, 2)), share);
    assert_eq!([work_of(&cluster[1]), work_of(&cluster[2])], [work_so_far, [0, 0]]);

    cluster[2].kill();
    cluster.wait_for_convergence();
    eventually("health shows the build", || cluster[0].health()["search"]["building"].is_object());
    assert!(!search(&mut alice, History::request()).is_complete);
    let places = with_the_word.iter();
    let places =
        places.map(|sent| json!({"conversation": sent["conversation"], "seq": sent["seq"]}));
    alice.all_ok("message.delete", places);
    history.assert_whole_once_complete(&mut alice);
    assert!(are_spread(&[slot(&cluster, 1)]));
    drop(alice);

    // What was deleted while a node was away leaves its folder when it is back.
    assert!(word.is_in(&slot(&cluster, 2)));
    cluster.start_again(2, ALL_ROLES);
    eventually("the returned node has lost the word", || !word.is_in(&cluster.search_cache(2)));
}

#[test]
#[ignore = "needs NATS and a database"]
fn an_added_node_takes_its_share_while_every_answer_is_complete() {
    let _machine = with_others();
    let mut cluster = Cluster::new(Keyspace::empty(), setup());
    // These nodes share a folder, as those on one machine may.
    let shared = cluster.search_cache(0);
    let flags = format!("--search-cache {}", shared.display());
    cluster = cluster.with(&[&flags]);
    let mut alice = cluster[0].login("alice");
    let history = History::send(&mut alice, MESSAGES);
    history.until_indexed(&mut alice);
    until_ready(&cluster[0]);

    cluster.add(&flags);
    let mut answer_is_whole = || {
        let found = search(&mut alice, History::request());
        assert!(found.is_complete && history.is_all_in(&found), "{} hits", found.hits.len());
    };
    eventually("the first node has handed some over", || {
        answer_is_whole();
        are_spread(&["0", "1"].map(|slot| shared.join(slot)))
    });
    answer_is_whole();
    assert!(cluster[1].metric(INDEXED) > 0);
    let sends = (0..40).map(|peer| json!({"to": format!("peer{peer}"), "body": "later"}));
    alice.all_ok("message.send", sends);
    until_finds(&mut cluster[1].login("alice"), query("later"), &["later"; 40]);
}

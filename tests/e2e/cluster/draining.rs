//! Restarting nodes one by one, and what the operator sees of other nodes.

use std::thread;

use serde_json::json;

use super::harness::*;
use crate::{operations::pick, support::eventually};

#[test]
#[ignore = "needs NATS and a database"]
fn a_rolling_restart_under_load_fails_no_send() {
    let _machine = with_others();
    let mut cluster = Cluster::start(unlimited(), &[ALL_ROLES; 3]);
    let senders = Senders::start(&cluster);
    for node in 0..3 {
        // The drain goes through another node. The last node gets none, so its SIGTERM must do as well.
        if node < 2 {
            let drained =
                cluster.cli(node + 1, &format!("drain n{node} --over 1s --force --json")).json();
            assert_eq!(drained["keeps"], json!([]));
            let seen = cluster[node + 1].health()["nodes"].take();
            assert_eq!(
                pick(&seen, &["state", "connections", "lanes", "shards"])[node],
                json!(["draining", 0, [], []])
            );
        }
        cluster.stop(node);
        cluster.start_again(node, ALL_ROLES);
        cluster.wait_for_convergence();
        senders.wait_for_accepts();
    }
    senders.finish();
}

#[test]
#[ignore = "needs NATS and a database"]
fn a_node_without_clients_answers_for_all_and_tells_of_one_that_is_silent() {
    let _machine = alone();
    let mut cluster = Cluster::start(unlimited(), &[OWNER, GATEWAY]);
    let mut alice = cluster[1].login("alice");
    let sent = alice.say("bob", "hi");
    eventually("she is online", || {
        cluster.cli(0, "user show alice --json").json()["presence"]["state"] == "online"
    });
    assert_eq!(
        pick(&cluster.cli(0, "user show alice --json").json()["connections"], &["node"]),
        json!([["n1"]])
    );
    assert_eq!(
        cluster.cli(0, &format!("trace {} --json", sent["id"].as_str().unwrap())).json()["stored_for"],
        2
    );

    cluster[1].process().signal("STOP");
    let (health, top) = thread::scope(|scope| {
        let top = scope.spawn(|| cluster[0].admin("top", json!({})).json());
        (cluster[0].health(), top.join().unwrap())
    });
    assert_eq!(
        json!([health["ready"], health["healthy"], health["nodes"][1]["state"]]),
        json!([true, false, "silent"])
    );
    assert_eq!(pick(&health["problems"], &["severity", "nodes"])[0], json!(["error", ["n1"]]));
    assert_eq!(
        json!([top["exact"], top["notes"][0], top["senders"][0]["user"]]),
        json!([false, "n1 did not answer", "alice"])
    );

    eventually("n1 is off the roster", || cluster[0].health()["nodes"][1].is_null());
    eventually("the loss of its counts is told", || {
        let top = cluster[0].admin("top", json!({})).json();
        top["exact"] == false && top["notes"][0].as_str().unwrap().starts_with("n1 stopped")
    });
}

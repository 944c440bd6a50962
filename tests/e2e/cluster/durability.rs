//! A database whose settings can lose accepted messages.

use serde_json::Value;

use super::harness::*;
use crate::support::{Database, Keyspace, eventually, run, variable};

#[test]
#[ignore = "needs NATS, and starts a database"]
fn too_few_replicas_and_any_node_that_does_not_sync_show_and_the_latter_stops_a_start() {
    let _machine = alone();
    let (servers, shared) = (Servers::start("--only cql --nodes 3"), Keyspace::unused());
    let first_node = servers.scylla().split(',').next().unwrap();
    // Under the name of one on the shared servers, whose streams are removed afterwards.
    let mut keyspace =
        Keyspace::on(variable("TIDINGS_TEST_NATS"), Database::Scylla(first_node.into()));
    keyspace.name = shared.name.clone();
    let mut cluster = Cluster::new(keyspace, unlimited()).with(&["--replication 1"]);
    let has = |cluster: &Cluster, severity: &str, words: &str| {
        let says = |problem: &Value| {
            problem["severity"] == severity && problem["what"].as_str().unwrap().contains(words)
        };
        cluster[0].health()["problems"].as_array().unwrap().iter().any(says)
    };
    assert!(has(&cluster, "warning", "replication 1, though the database has 3 nodes"));
    assert!(!has(&cluster, "error", "sync") && !has(&cluster, "warning", "commitlog_sync"));

    servers.run("kill cql 3");
    let stock = "commitlog_sync: periodic\ncommitlog_sync_period: 10s";
    servers.reconfigure("cql-3/cassandra.yaml", "commitlog_sync: batch", stock);
    servers.run("revive cql 3");
    let unsynced = "before it syncs them, on 127.0.0.3";
    eventually("health names the node", || has(&cluster, "error", unsynced));
    cluster.stop(0);
    for command in ["serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0", "migrate"] {
        let refusal = run(&mut cluster.command(command));
        for words in [unsynced, "commitlog_sync: batch", "--scylla-allow-unsynced"] {
            refusal.assert_failed(2, words);
        }
    }

    cluster.start_again(0, "--scylla-allow-unsynced");
    cluster.wait_for_convergence();
    assert_eq!(cluster[0].login("alice").say("bob", "allowed")["seq"], 1);
    assert!(!has(&cluster, "error", "sync"));
}

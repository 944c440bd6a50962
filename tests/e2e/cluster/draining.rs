//! Restarting nodes one by one, and what the operator sees of other nodes.

use std::{
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use serde_json::json;
use tidings_client::{Config, Update};

use super::harness::*;
use crate::{
    operations::pick,
    support::{
        Proxy,
        app::{App, accepted},
        eventually, numbered, token,
    },
};

const USERS: usize = 12;
const IN_FLIGHT: usize = 4;

#[test]
#[ignore = "needs NATS and a database"]
fn a_rolling_restart_under_load_fails_no_send() {
    let _machine = with_others();
    let mut cluster = Cluster::start(unlimited(), &[ALL_ROLES; 3]);
    let balancer = Proxy::to_each(cluster.nodes.iter().map(|node| node.address()).collect());
    let apps =
        (0..USERS).map(|user| App::synced(Config::new(balancer.url(), token(&format!("u{user}")))));
    let (mut apps, is_over) = (apps.collect::<Vec<_>>(), AtomicBool::new(false));
    let counts = [(); USERS].map(|()| AtomicUsize::new(0));
    let longest_wait = thread::scope(|scope| {
        let send = |(user, app): (usize, App)| {
            let (count, is_over) = (&counts[user], &is_over);
            scope.spawn(move || {
                let mut longest = Duration::ZERO;
                while !is_over.load(Relaxed) {
                    let (began, first) = (Instant::now(), count.load(Relaxed));
                    let seqs = accepted(
                        app.queue(&format!("to{user}"), &numbered(first..first + IN_FLIGHT)),
                    );
                    assert!(seqs.into_iter().eq((first as u64 + 1..).take(IN_FLIGHT)));
                    count.fetch_add(IN_FLIGHT, Relaxed);
                    longest = longest.max(began.elapsed());
                    thread::sleep(Duration::from_millis(100));
                }
                (app, longest)
            })
        };
        let senders: Vec<_> = apps.drain(..).enumerate().map(send).collect();
        let _stop = Stop(&is_over);
        for node in 0..3 {
            // Through another node, and with no drain for the last, whose SIGTERM must do as well.
            if node < 2 {
                let drained = cluster
                    .cli(node + 1, &format!("drain n{node} --over 1s --force --json"))
                    .json();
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
            let before = counts.each_ref().map(|count| count.load(Relaxed));
            eventually("all go on", || {
                counts.iter().zip(before).all(|(count, before)| count.load(Relaxed) > before)
            });
        }
        is_over.store(true, Relaxed);
        let (finished, waits): (_, Vec<_>) =
            senders.into_iter().map(|sender| sender.join().unwrap()).unzip();
        apps = finished;
        waits.into_iter().max()
    });
    for (app, count) in apps.iter_mut().zip(&counts) {
        let count = count.load(Relaxed);
        assert_eq!(app.texts(count), numbered(0..count));
        assert!(app.count(|update| matches!(update, Update::Connected(_))) > 1);
    }
    println!(
        "{} sends; the longest took {longest_wait:?}",
        counts.iter().map(|count| count.load(Relaxed)).sum::<usize>()
    );
}

/// Ends the senders also when the test fails.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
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
}

//! Nodes whose clocks differ.

use std::collections::HashSet;

use serde_json::json;

use super::harness::*;
use crate::support::{LANES, id, keys};

#[test]
#[ignore = "needs NATS and a database"]
fn nodes_two_seconds_apart_repeat_no_id_and_a_resume_skips_nothing() {
    let _machine = with_others();
    let (behind, ahead) = (format!("{OWNER} --clock-offset-ms=-1000"), "--clock-offset-ms=1000");
    let mut cluster = Cluster::start(unlimited(), &[GATEWAY, &behind, ahead]);
    while [1, 2].iter().any(|node| cluster.owned(*node, "lanes").is_empty()) {
        cluster.stop(2);
        cluster.start_again(2, ahead);
        cluster.wait_for_convergence();
    }
    let mut bob = cluster[0].login("bob");
    let mut senders: Vec<_> =
        (0..24).map(|number| cluster[0].login(&format!("u{number}"))).collect();
    let mut ids = Vec::new();
    let mut resume_after_each_send = |cluster: &Cluster, key: &str| {
        for sender in &mut senders {
            let sent = sender.say("bob", key);
            bob = cluster[0].login_with("bob", json!({"cursor": bob.cursor()}));
            assert_eq!(id(&bob.exactly(1)[0]), id(&sent));
            ids.push(id(&sent));
        }
    };
    resume_after_each_send(&cluster, "apart");
    // The lanes that were ahead move to the clock that is behind.
    cluster.stop(2);
    resume_after_each_send(&cluster, "moved");

    let (apart, moved) = ids.split_at(24);
    assert!(!apart.is_sorted(), "the clocks did not show");
    assert!(apart.iter().zip(moved).all(|(first, second)| first < second));
    assert_eq!(ids.iter().collect::<HashSet<_>>().len(), 48);
}

#[test]
#[ignore = "needs NATS and a database"]
fn a_node_whose_clock_is_far_off_owns_nothing_and_says_why() {
    let _machine = with_others();
    let mut cluster = Cluster::start(unlimited(), &[ALL_ROLES]);
    let strays = [("3600000", "ahead of"), ("-60000", "behind")]
        .map(|(offset, side)| (cluster.add(&format!("--clock-offset-ms={offset}")), side));
    for (stray, side) in strays {
        cluster[stray].wait_until_listening();
        until_unready(&cluster[stray], &format!("{side} that of NATS"));
        until_unready(&cluster[stray], "NTP");
    }
    assert_eq!(["lanes", "shards"].map(|what| cluster.owned(0, what).len()), [LANES; 2]);
    cluster[0].login("alice").say("bob", "on time");
    assert_eq!(keys(&cluster[0].login("bob").exactly(1)), ["on time"]);

    // Not even when nobody else is left.
    cluster.stop(0);
    for (stray, _) in strays {
        until_unready(&cluster[stray], "no node has the delivery role");
        assert_eq!(cluster[stray].metric("tidings_commit_seconds_count"), 0);
    }
}

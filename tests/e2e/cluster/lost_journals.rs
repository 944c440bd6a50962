//! NATS loses a commit of which the database has only some rows.

use async_nats::jetstream::stream::Config;
use futures_util::TryStreamExt;
use serde_json::{Value, json};

use super::harness::*;
use crate::support::{Keyspace, Socket, app::finish, assert_error, keys, run};

/// A stopped cluster, in which Alice's second message has its content stored, and no member's row.
fn half_applied() -> (Cluster, Socket) {
    // Its own keyspace, since a failure would leave the table altered.
    let mut cluster = Cluster::new(Keyspace::unused(), unlimited()).with(&[ALL_ROLES]);
    let (mut alice, mut bob) = (cluster[0].login("alice"), cluster[0].login("bob"));
    alice.say("bob", "m0");
    bob.exactly(1);
    cluster.alter("memberships RENAME user_id TO out_of_reach");
    assert_error(&alice.call("message.send", second()), "unavailable", None);
    cluster[0].kill();
    cluster.alter("memberships RENAME out_of_reach TO user_id");
    (cluster, bob)
}

fn second() -> Value {
    json!({"to": "bob", "key": "m1", "body": "cut short"})
}

fn assert_whole(mut cluster: Cluster, bob: Socket) {
    cluster.start_again(0, ALL_ROLES);
    cluster.wait_for_convergence();
    let mut alice = cluster[0].login_with("alice", json!({"start": "now"}));
    assert_eq!(alice.ok("message.send", second())["seq"], 2);
    assert_eq!(alice.say("bob", "m2")["seq"], 3);
    let mut bob = cluster[0].login_with("bob", json!({"cursor": bob.cursor()}));
    assert_eq!(keys(&bob.exactly(2)), ["m1", "m2"]);
    for history in [alice.history("bob"), bob.history("alice")] {
        assert_eq!(keys(&history), ["m0", "m1", "m2"]);
    }
}

#[test]
#[ignore = "needs NATS and a database"]
fn a_reset_of_the_journals_finishes_a_half_applied_commit() {
    let _machine = with_others();
    let (cluster, bob) = half_applied();
    finish(cluster.keyspace.delete_streams()).unwrap();
    run(&mut cluster.command("migrate --reset-journal --force --json")).json();
    assert_whole(cluster, bob);
}

#[test]
#[ignore = "needs NATS and a database"]
fn a_lane_finishes_a_half_applied_commit_that_is_all_that_its_journal_lost() {
    let _machine = with_others();
    let (cluster, bob) = half_applied();
    let (store, nats) = (cluster.store(), cluster.jetstream());
    let checkpoints = finish(store.checkpoints(&dataset(&store))).unwrap();
    let prefix = format!("{}-journal-", cluster.keyspace.name);
    finish(async {
        let streams: Vec<_> = nats.streams().try_collect().await.unwrap();
        for config in streams.into_iter().map(|stream| stream.config) {
            let Some(rest) = config.name.strip_prefix(&prefix) else { continue };
            let lane: usize = rest.split('-').next().unwrap().parse().unwrap();
            let first_sequence = Some(checkpoints[lane].sequence + 1);
            nats.delete_stream(&config.name).await.unwrap();
            nats.create_stream(Config { first_sequence, ..config }).await.unwrap();
        }
    });
    assert_whole(cluster, bob);
}

//! A node is paused, and wakes after a restore, a reset of the journals or an upgrade.

use futures_util::TryStreamExt;
use serde_json::json;
use tempfile::TempDir;
use tidings_schema::tables::Table;

use super::harness::*;
use crate::support::{LANES, app::finish, keys, now_ms, run};

#[test]
#[ignore = "needs NATS and a database"]
fn rows_that_were_on_their_way_before_a_restore_count_for_nothing_after_it() {
    let _machine = with_others();
    let (folder, mut cluster) =
        (TempDir::new().unwrap(), Cluster::start(unlimited(), &[ALL_ROLES]));
    let (file, mut alice) = (folder.path().join("b").display().to_string(), cluster[0].login("alice"));
    alice.say("bob", "kept");
    cluster.cli(0, &format!("backup {file} --json")).json();
    alice.say("bob", "lost");
    alice.say("carol", "lost too");
    let store = cluster.store();
    let (mut late, stamp) = (all_rows(&store), now_ms() * 1000);
    late.retain(|row| row.key.partition.table != Table::Dataset);
    cluster.stop(0);
    run(&mut cluster.command(&format!("restore {file} --force --json"))).json();

    finish(store.backend().apply(&late.iter().collect::<Vec<_>>(), stamp)).unwrap();
    cluster.start_again(0, ALL_ROLES);
    cluster.settle();
    let mut bob = cluster[0].login("bob");
    assert_eq!(keys(&bob.exactly(1)), ["kept"]);
    let mut alice = cluster[0].login_with("alice", json!({"start": "now"}));
    assert_eq!(alice.ok("conversation.list", json!({}))["conversations"].as_array().unwrap().len(), 1);
    assert_eq!(alice.say("bob", "new")["seq"], 2);
    assert_eq!(alice.say("bob", "lost")["seq"], 3);
    assert_eq!(keys(&bob.history("alice")), ["kept", "new", "lost"]);
    cluster.cli(0, &format!("backup {file} --force --json")).json();
    assert!(!String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains("carol"));
}

#[test]
#[ignore = "needs NATS and a database"]
fn entries_that_were_on_their_way_before_a_reset_reach_no_journal_after_it() {
    let _machine = with_others();
    let mut cluster = Cluster::start(unlimited(), &[ALL_ROLES]);
    let (nats, prefix) = (cluster.jetstream(), format!("{}-journal-", cluster.keyspace.name));
    let subjects = || {
        let streams: Vec<_> = finish(async { nats.streams().try_collect().await }).unwrap();
        let ours = streams.into_iter().filter(|stream| stream.config.name.starts_with(&prefix));
        ours.flat_map(|stream| stream.config.subjects).collect::<Vec<_>>()
    };
    let before = subjects();
    cluster[0].process().signal("STOP");
    run(&mut cluster.command("migrate --reset-journal --force --json")).json();
    cluster.add(ALL_ROLES);
    cluster[1].wait_until_ready();
    assert_eq!((before.len(), subjects().len()), (LANES, LANES));
    for subject in before {
        let stored = finish(async { nats.publish(subject, "late".into()).await?.await });
        assert!(stored.is_err(), "{stored:?}");
    }
    cluster[0].process().signal("CONT");
    cluster[0].process().wait().assert_failed(1, "while this node ran");
    assert_eq!(cluster[1].login("alice").say("bob", "first")["seq"], 1);
}

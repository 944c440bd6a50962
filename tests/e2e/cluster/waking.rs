//! A node is paused, and wakes after a restore, a reset of the journals or an upgrade.

use std::sync::Arc;

use futures_util::TryStreamExt;
use serde_json::json;
use tempfile::TempDir;
use tidings_protocol::Kind;
use tidings_schema::{
    row::Range,
    tables::{self, Table},
};

use super::harness::*;
use crate::support::{Keyspace, LANES, app::finish, keys, now_ms, run};

#[test]
#[ignore = "needs NATS and a database"]
fn rows_that_were_on_their_way_before_a_restore_count_for_nothing_after_it() {
    let _machine = with_others();
    let (folder, mut cluster) =
        (TempDir::new().unwrap(), Cluster::start(unlimited(), &[ALL_ROLES]));
    let (file, mut alice) =
        (folder.path().join("b").display().to_string(), cluster[0].login("alice"));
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
    cluster.wait_for_convergence();
    let mut bob = cluster[0].login("bob");
    assert_eq!(keys(&bob.exactly(1)), ["kept"]);
    let mut alice = cluster[0].login_with("alice", json!({"start": "now"}));
    assert_eq!(
        alice.ok("conversation.list", json!({}))["conversations"].as_array().unwrap().len(),
        1
    );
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

#[test]
#[ignore = "needs NATS and a database"]
fn a_node_saves_no_cursor_or_other_row_of_its_own_once_its_data_is_replaced() {
    let _machine = with_others();
    let cluster = Cluster::new(Keyspace::empty(), unlimited());
    run(&mut cluster.command("migrate --json")).json();
    let (store, slot) = (cluster.store(), || tables::last_seen(&"ann".parse().unwrap()));
    let nodes = store.clone().fenced(Arc::new(dataset(&store)), &finish(store.fence()).unwrap());
    finish(nodes.write(&[slot().put(&1)], now_ms())).unwrap();
    run(&mut cluster.command("migrate --reset-journal --force --json")).json();
    assert!(finish(nodes.write(&[slot().put(&2)], now_ms())).is_err());
    assert_eq!(finish(store.get(slot())).unwrap(), Some(1));
}

#[test]
#[ignore = "needs NATS and a database"]
fn a_page_is_full_however_many_late_rows_lie_in_it() {
    let _machine = with_others();
    let cluster = Cluster::new(Keyspace::empty(), unlimited());
    run(&mut cluster.command("migrate --json")).json();
    let (store, name) = (cluster.store(), |number: u8| format!("user{number:02}").parse().unwrap());
    let list = || tables::contacts(&name(0));
    for number in 0..40 {
        let head = tables::channel_head(tidings_schema::ids::named(Kind::Group, &[&[number]]));
        let rows = [&list().at(name(number)).put(&()), &head.put(&Default::default())];
        finish(store.backend().apply(&rows, if number % 10 == 9 { 100 } else { 99 })).unwrap();
    }
    store.backend().ignore_rows_before(100);
    assert_eq!(finish(store.items(list(), Range::first(3))).unwrap(), [9, 19, 29].map(name));
    assert_eq!(finish(store.items(list(), Range::last(9))).unwrap(), [39, 29, 19, 9].map(name));
    let owners = |limit| finish(store.backend().owners(Table::ChannelHeads, None, limit)).unwrap();
    assert_eq!([3, 9].map(|limit| owners(limit).len()), [3, 4]);
}

#[test]
#[ignore = "needs NATS and a database"]
fn a_node_that_slept_through_an_upgrade_exits_and_clients_resume() {
    let _machine = with_others();
    let mut cluster = Cluster::start(unlimited(), &[ALL_ROLES]);
    let mut bob = cluster[0].login("bob");
    cluster[0].login("alice").say("bob", "before");
    bob.exactly(1);
    cluster[0].process().signal("STOP");
    // The data then looks like the first release's.
    finish(cluster.store().write(&[tables::data_version().delete()], now_ms())).unwrap();
    let migrated = run(&mut cluster.command("migrate --json")).json();
    assert_eq!(
        migrated["applied"],
        json!(["contact_mirrors", "rosters", "old_members", "listings"])
    );
    cluster.add(ALL_ROLES);
    cluster[1].wait_until_ready();
    cluster[0].process().signal("CONT");
    cluster[0].process().wait().assert_failed(1, "upgraded");

    // A second node of the new release dismisses nobody.
    cluster.add(ALL_ROLES);
    cluster[2].wait_until_ready();
    let mut bob = cluster[2].login_with("bob", json!({"cursor": bob.cursor()}));
    assert_eq!(cluster[1].login("alice").say("bob", "after")["seq"], 2);
    assert_eq!(keys(&bob.exactly(1)), ["after"]);
}

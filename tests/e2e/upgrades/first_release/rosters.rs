//! The first release kept a row for each member, and delivered groups of any size through inboxes.

use std::fs;

use serde_json::json;
use tidings_protocol::limits::INBOX_MEMBERS;
use tidings_schema::tables::Table;

use crate::{
    conversations::{Chat, column, login},
    embedded::{contents, flip, restart_and_flush},
    support::{Deployment, Keyspace, Setup, app::finish},
    upgrades::{data_migrations::open, interrupt::migrate_to_the_end},
};

struct Old {
    server: Deployment,
    big: Chat,
    small: Chat,
    channel: Chat,
    /// Bob's, from before the first message.
    cursor: String,
}

fn left_by_the_first_release(keyspace: Option<Keyspace>) -> Old {
    let first_release = Setup::default().first_release();
    let mut server = first_release.start_on(if keyspace.is_some() { 2 } else { 1 }, keyspace);
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let others = (0..INBOX_MEMBERS).map(|number| format!("other{number}"));
    let members: Vec<_> = others.chain(["bob".into(), "gone".into()]).collect();
    let big = Chat::create(&mut alice, "group", json!({"members": members, "history": "all"}));
    let small = Chat::create(&mut alice, "group", json!({"members": ["bob", "gone"]}));
    let channel = Chat::channel(&mut alice, "news", [&mut bob]);
    channel.appoint(&mut alice, &["bob"], "admin");
    [&big, &small].iter().for_each(|group| group.remove(&mut alice, &["gone"]));
    bob.barrier();
    let cursor = bob.cursor();
    big.say(&mut alice, "old");
    if server.node_count() == 1 {
        server.cli("backup old.backup --json").json();
        restart_and_flush(&mut server);
    }
    server.stop();
    server.setup = Setup::default();
    Old { server, big, small, channel, cursor }
}

/// Starts this build on the data, and returns what a device with the old cursor is sent.
fn check_upgraded(Old { mut server, big, small, channel, cursor }: Old) -> Vec<String> {
    server.start_again();
    let [mut alice, mut live] = login(&server, ["alice", "bob"]);
    assert_eq!(small.roles(&mut alice), "alice:owner bob:member");
    assert_eq!(channel.roles(&mut alice), "alice:owner bob:admin");
    assert_eq!(big.members(&mut alice).len(), INBOX_MEMBERS + 2);
    big.say(&mut alice, "crossing");
    big.say(&mut alice, "logged");
    assert_eq!(column(&big.events(&mut live, 2), "body"), ["crossing", "logged"]);
    assert_eq!(big.members(&mut alice).len(), INBOX_MEMBERS + 2);
    assert_eq!(column(&big.messages(&mut live), "body"), ["old", "crossing", "logged"]);
    let mut resumed = server.login_with("bob", json!({"cursor": cursor}));
    let resumed = column(&big.events(&mut resumed, 0), "body");

    server.stop();
    let (store, id) = (finish(open(&server)), serde_json::from_value(big.id).unwrap());
    assert!(finish(store.state(id)).unwrap().is_large);
    let old_rows = finish(store.backend().scan_table(Table::Members, None, 1)).unwrap();
    assert!(old_rows.rows.is_empty() && old_rows.next.is_none());
    resumed
}

#[test]
#[ignore = "needs TIDINGS_TEST_FIRST_RELEASE"]
fn a_device_resumes_across_the_crossing_of_a_group_in_a_folder() {
    assert_eq!(check_upgraded(left_by_the_first_release(None)), ["old", "crossing", "logged"]);
}

#[test]
#[ignore = "needs TIDINGS_TEST_FIRST_RELEASE, NATS and a database"]
fn a_device_resumes_across_the_crossing_of_a_group_in_a_keyspace() {
    let old = left_by_the_first_release(Some(Keyspace::unused()));
    migrate_to_the_end(&mut old.server.command_on_data("migrate"));
    assert_eq!(check_upgraded(old), ["old", "crossing", "logged"]);
}

#[test]
#[ignore = "needs TIDINGS_TEST_FIRST_RELEASE"]
fn a_restored_backup_gets_its_rosters() {
    let old = left_by_the_first_release(None);
    fs::remove_dir_all(old.server.data()).unwrap();
    let restored = old.server.on_data("restore old.backup");
    assert!(restored.code == Some(0) && restored.stderr.contains("(rosters)"), "{restored:?}");
    check_upgraded(old);
}

#[test]
#[ignore = "needs TIDINGS_TEST_FIRST_RELEASE"]
fn a_folder_that_has_lost_its_members_is_rescued_before_it_is_migrated() {
    let old = left_by_the_first_release(None);
    let table = format!("tables/keyspaces/{}/tables", Table::Members as usize + 1);
    contents(&old.server.data().join(table)).keys().for_each(|file| flip(file, 40 * 8));
    let check = old.server.on_data("check --save rescued");
    assert!(check.code == Some(1) && !check.stdout.contains("Rebuilt"), "{check:?}");
    let restored = old.server.on_data("restore rescued --force");
    assert_eq!(restored.code, Some(0), "{restored:?}");
    check_upgraded(old);
}

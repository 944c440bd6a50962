//! Data migrations, on rows that the tests write themselves, so that no earlier binary is needed.

use std::collections::BTreeSet;

use tidings_idgen::Clock;
use tidings_protocol::UserId;
use tidings_schema::{
    format::{InUse, NEWEST},
    migrations::DataVersion,
    row::Row,
    tables::{self, Table},
};
use tidings_store::{Embedded, Store};

use super::interrupt::{assert_resumed, kill_partway, migrate_to_the_end};
use crate::support::{Deployment, Setup, app::finish, eventually};

/// The store of a stopped deployment.
pub async fn open(server: &Deployment) -> Store {
    if server.node_count() == 1 {
        let mut opened = None;
        // A process that another test is starting can inherit this test's last lock for a moment.
        eventually("the folder opens", || {
            opened = Embedded::open(&server.data(), Clock::default())
                .inspect_err(|cause| println!("{cause}"))
                .ok();
            opened.is_some()
        });
        return Store::new(opened.unwrap());
    }
    server.keyspace().store().await
}

pub fn write(server: &Deployment, rows: &[Row]) {
    let store = finish(open(server));
    for rows in rows.chunks(4096) {
        finish(store.write(rows, Clock::default().now_ms())).unwrap();
    }
}

/// The command that migrates a deployment's data.
fn migrating(server: &Deployment) -> &'static str {
    if server.node_count() == 1 {
        "serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0"
    } else {
        "migrate"
    }
}

#[test]
fn a_migration_that_is_killed_resumes_and_misses_no_row() {
    let mut server = Deployment::start();
    assert!(!server.output().contains("Data migration"), "new data needs no migration");
    server.stop();
    // A data folder is migrated so fast that it takes many batches to be sure of interrupting it.
    let count = if server.node_count() == 1 { 30_000 } else { 6000 };
    // The lists are longer than a batch, so that batches end both inside a list and between two.
    let name = |name: String| name.parse::<UserId>().unwrap();
    let contacts: Vec<_> = (0..count)
        .map(|number| (name(format!("owner {}", number / 1500)), name(format!("peer {number}"))))
        .collect();
    let rows =
        contacts.iter().map(|(owner, peer)| tables::contacts(owner).at(peer.clone()).put(&()));
    write(&server, &rows.chain([tables::data_version().delete()]).collect::<Vec<_>>());

    let killed_after = kill_partway(&mut server.command_on_data(migrating(&server)));
    let mut output = String::new();
    if server.node_count() > 1 {
        let serve = server.on_data("serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0");
        serve.assert_failed(1, "lacks data migration contact_mirrors. Run `tidings migrate`");
        output = migrate_to_the_end(&mut server.command_on_data("migrate"));
    }
    server.start_again();
    assert_eq!(assert_resumed(&(output + &server.output()), killed_after), count);
    server.stop();

    let (store, mut stored, mut position) = (finish(open(&server)), BTreeSet::new(), None);
    loop {
        let page = finish(store.backend().scan_table(Table::Memberships, position, 4096)).unwrap();
        stored.extend(page.rows.into_iter().map(|row| row.key));
        position = page.next;
        if position.is_none() {
            break;
        }
    }
    let mirrors = contacts.iter().map(|(owner, peer)| tables::contact_mirror(owner, peer).key);
    assert!(stored == mirrors.collect(), "{} mirrors are stored", stored.len());
}

#[test]
fn a_later_step_is_refused_only_if_it_locks_this_build_out() {
    let mut server = Deployment::start();
    server.stop();
    let now = finish(async { open(&server).await.get(tables::data_version()).await });
    let now = now.unwrap().unwrap();
    let later = DataVersion { done: now.done + 1, ..now };
    write(&server, &[tables::data_version().put(&later)]);
    server.start_again();
    assert_eq!(server.login("alice").say("bob", "served")["seq"], 1);

    server.stop();
    let later = DataVersion { oldest_compatible: later.done, ..later };
    write(&server, &[tables::data_version().put(&later)]);
    server.on_data(migrating(&server)).assert_failed(1, "a newer Tidings migrated this data");
    if server.node_count() == 1 {
        assert_eq!(server.on_data("check --save later.backup").code, Some(0));
        let restore = server.on_data("restore later.backup --force");
        restore.assert_failed(1, "nothing was changed: a newer Tidings migrated this data");
    }
}

#[test]
fn a_folder_in_a_later_format_is_not_rescued_as_if_it_were_damaged() {
    let mut server = Setup::default().start_on(1, None);
    server.stop();
    let dataset = finish(async { open(&server).await.get(tables::dataset()).await });
    let mut marked = dataset.unwrap().unwrap();
    marked.format = InUse(NEWEST + 1);
    write(&server, &[tables::dataset().put(&marked)]);
    server.on_data(migrating(&server)).assert_failed(1, "a newer Tidings wrote");
    server.on_data("check --save rescued").assert_failed(1, "a newer Tidings wrote");
    assert!(!server.file("rescued").exists());
}

//! What the store asks of PostgreSQL itself: commits that are on disk, and space that is used again.

use std::process::Command;

use tidings_schema::{
    row::{Key, Part, PartitionKey, Row},
    tables::Table,
};
use tidings_store::Store;

use super::Postgres;
use crate::{
    cluster::harness::*,
    support::{app::finish, eventually, now_ms, run},
};

const DAY_MS: u64 = 24 * 60 * 60 * 1000;

fn migrated(postgres: &Postgres) -> Cluster {
    let cluster = postgres.cluster("primary");
    run(&mut cluster.command("migrate --json")).json();
    cluster
}

fn sent_key(expires_at: Option<u64>) -> Row {
    let partition =
        PartitionKey { table: Table::SentKeys, owner: Part::Id(rand::random()), bucket: 0 };
    Row { key: Key { partition, item: Part::None }, value: Some(vec![1; 100].into()), expires_at }
}

fn write(store: &Store, rows: &[Row], at_ms: u64) {
    finish(store.backend().apply(&Vec::from_iter(rows), at_ms * 1000)).unwrap();
}

#[test]
#[ignore = "starts NATS and PostgreSQL"]
fn a_write_survives_a_crash_though_the_server_commits_asynchronously_by_default() {
    let (_machine, postgres) = (with_others(), Postgres::start(""));
    let cluster = migrated(&postgres);
    postgres.set("synchronous_commit", "off");
    // This process would write out asynchronous commits before the kill.
    let writer = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'";
    let pause = format!("kill -STOP {}", postgres.sql("primary", writer));
    assert_eq!(run(Command::new("sh").args(["-c", &pause])).code, Some(0));
    let (store, rows) = (cluster.store(), [(); 20].map(|()| sent_key(None)));
    rows.chunks(1).for_each(|row| write(&store, row, now_ms()));
    postgres.run("kill primary");
    postgres.run("revive primary");
    let keys = Vec::from_iter(rows.map(|row| row.key));
    assert!(
        finish(cluster.store().backend().get(keys.clone())).unwrap().iter().all(Option::is_some)
    );
    // Nothing has checked the restarted server for this store.
    assert!(finish(store.backend().get(keys)).is_err());
}

#[test]
#[ignore = "starts NATS and PostgreSQL"]
fn expired_rows_and_old_tombstones_are_removed_and_their_space_is_used_again() {
    let (_machine, postgres) = (with_others(), Postgres::start(""));
    let cluster = migrated(&postgres);
    postgres.set("autovacuum_naptime", "1s");
    let table = format!("{}.sent_keys", cluster.keyspace.name);
    let number = |query: String| postgres.sql("primary", &query).parse::<u64>().unwrap();
    let vacuums = || {
        number(format!(
            "SELECT autovacuum_count FROM pg_stat_user_tables WHERE relid = '{table}'::regclass"
        ))
    };
    let (store, long_ago) = (cluster.store(), now_ms() - 2 * DAY_MS);
    // A late write could still replace the two that are dead, since they are recent.
    write(&store, &[sent_key(None), sent_key(Some(now_ms() + DAY_MS))], long_ago);
    write(&store, &[sent_key(None).key.delete(), sent_key(Some(long_ago))], now_ms());

    let sizes = [(); 5].map(|()| {
        let dead = |at| if at % 2 == 0 { sent_key(Some(long_ago)) } else { sent_key(None).key.delete() };
        write(&store, &Vec::from_iter((0..10_000).map(dead)), long_ago);
        let size = number(format!("SELECT pg_total_relation_size('{table}')"));
        // A store looks for such rows when it opens, and then twice a minute.
        let sweeper = cluster.store();
        eventually("they are removed", || number(format!("SELECT count(*) FROM {table}")) == 4);
        drop(sweeper);
        eventually("autovacuum has run", || {
            let dead = format!("SELECT n_dead_tup + n_ins_since_vacuum + n_live_tup FROM pg_stat_user_tables WHERE relid = '{table}'::regclass");
            vacuums() > 0 && number(dead) < 2000
        });
        size
    });
    assert!(sizes[4] < 2 * sizes[0], "{sizes:?}");
}

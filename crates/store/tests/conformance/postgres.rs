//! Needs a real server and PgBouncer, which `deploy/postgres` starts.

use tidings_idgen::Clock;
use tidings_schema::{
    migrations,
    row::{Range, Row},
    tables::Table,
};
use tidings_store::{Database, PostgresOptions, PostgresSetup, Store};

use crate::{
    cases::{self, apply, fresh, items, row, values},
    database::{self, assert_says, schema_lock, shared_keyspace, variable},
};

async fn connect(url_variable: &str, keyspace: String) -> PostgresSetup {
    let options = PostgresOptions { url: variable(url_variable), keyspace, ..Default::default() };
    PostgresSetup::connect(options).await.unwrap()
}

async fn open_at(url_variable: &str) -> (Store, ()) {
    (database::open(connect(url_variable, shared_keyspace()).await).await, ())
}

async fn sql(statement: String) {
    let url = variable("TIDINGS_TEST_POSTGRES");
    let (client, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    client.batch_execute(&statement).await.unwrap();
}

async fn open() -> (Store, ()) {
    open_at("TIDINGS_TEST_POSTGRES").await
}

crate::conformance!(
    #[ignore = "needs TIDINGS_TEST_POSTGRES"]
    open;
    a_late_write_with_a_lower_stamp_changes_nothing
);

mod through_pgbouncer {
    async fn open() -> (tidings_store::Store, ()) {
        super::open_at("TIDINGS_TEST_PGBOUNCER").await
    }

    crate::conformance!(
        #[ignore = "needs TIDINGS_TEST_PGBOUNCER"]
        open;
        a_late_write_with_a_lower_stamp_changes_nothing
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs TIDINGS_TEST_POSTGRES"]
async fn writers_of_the_same_rows_in_opposite_orders_do_not_deadlock() {
    let (store, ()) = open().await;
    let partitions = [Table::Inbox, Table::Messages].map(fresh);
    let rows =
        partitions.iter().flat_map(|partition| (0..200).map(|item| row(partition, item, "v")));
    let write = async |rows: Vec<Row>| {
        for _ in 0..20 {
            apply(&store, &rows).await;
        }
    };
    tokio::join!(write(rows.clone().collect()), write(rows.rev().collect()));
    assert_eq!(items(&store, &partitions[0], Range::first(999)).await.len(), 200);
}

#[tokio::test]
#[ignore = "needs TIDINGS_TEST_POSTGRES"]
async fn a_migration_adds_what_is_missing_and_a_newer_keyspace_is_refused() {
    let (_lock, clock) = (schema_lock().await, Clock::default());
    let keyspace = format!("scratch_{:x}", rand::random::<u64>());
    let setup = connect("TIDINGS_TEST_POSTGRES", keyspace.clone()).await;
    assert_says(setup.open(clock).await, &["0001_tables", "tidings migrate"]);
    assert_eq!(setup.migrate().await.unwrap(), migrations::ALL);
    assert_eq!(setup.migrate().await.unwrap(), []);
    let kept = [row(&fresh(Table::Settings), (), "kept")];
    apply(&setup.open(clock).await.unwrap(), &kept).await;

    let (history, latest) = (format!("{keyspace}.tidings_migrations"), migrations::ALL.len());
    sql(format!("DROP TABLE {keyspace}.last_seen; DELETE FROM {history} WHERE version = {latest}"))
        .await;
    assert_eq!(setup.migrate().await.unwrap(), &migrations::ALL[latest - 1..]);
    let store = setup.open(clock).await.unwrap();
    assert_eq!(values(&store, &kept).await, [Some("kept".into())]);
    cases::an_empty_table_has_no_owners(&store).await;
    cases::every_table_returns_what_was_written(store).await;

    let (newer, words) = (latest + 1, ["Incompatible", "newer Tidings", &keyspace]);
    sql(format!("INSERT INTO {history} VALUES ({newer}, 'next', {newer})")).await;
    assert_says(setup.open(clock).await, &words);
    sql(format!("UPDATE {history} SET oldest_compatible = {latest}")).await;
    assert_eq!(values(&setup.open(clock).await.unwrap(), &kept).await, [Some("kept".into())]);
    assert_says(setup.check_not_newer().await, &words);
    sql(format!("DROP SCHEMA {keyspace} CASCADE")).await;
}

//! Needs real servers, which `deploy/servers start` provides.

use std::path::PathBuf;

use scylla::client::session_builder::SessionBuilder;
use tidings_idgen::Clock;
use tidings_schema::{
    format::Unreadable,
    migrations,
    row::{Part, Range},
    tables::Table,
};
use tidings_store::{Database, Error, ScyllaOptions, ScyllaSetup, Store};

use crate::{
    cases::{self, apply, fresh, items, row, values},
    database::{self, assert_says, schema_lock, shared_keyspace, variable},
};

fn at(nodes: &str) -> ScyllaOptions {
    ScyllaOptions {
        nodes: nodes.split(',').map(String::from).collect(),
        keyspace: shared_keyspace(),
        ..ScyllaOptions::default()
    }
}

fn plain() -> ScyllaOptions {
    at(&variable("TIDINGS_TEST_SCYLLA"))
}

fn secure() -> ScyllaOptions {
    ScyllaOptions {
        ca: Some(variable("TIDINGS_TEST_CA").into()),
        user: Some(variable("TIDINGS_TEST_SCYLLA_USER")),
        password: Some(variable("TIDINGS_TEST_SCYLLA_PASSWORD")),
        ..at(&variable("TIDINGS_TEST_SECURE_SCYLLA"))
    }
}

async fn open_with(options: ScyllaOptions) -> Store {
    database::open(ScyllaSetup::connect(options).await.unwrap()).await
}

async fn open() -> (Store, ()) {
    (open_with(plain()).await, ())
}

pub async fn cql(statement: String) {
    let session = SessionBuilder::new().known_nodes(plain().nodes).fetch_schema_metadata(false);
    session.build().await.unwrap().query_unpaged(statement, ()).await.unwrap();
}

pub fn unused_keyspace() -> ScyllaOptions {
    ScyllaOptions { keyspace: format!("scratch_{:x}", rand::random::<u64>()), ..plain() }
}

crate::conformance!(
    #[ignore = "needs TIDINGS_TEST_SCYLLA"]
    open;
    a_late_write_with_a_lower_stamp_changes_nothing
);

#[tokio::test]
#[ignore = "needs TIDINGS_TEST_SCYLLA"]
async fn a_migration_is_applied_once_resumed_if_cut_short_and_refused_if_newer() {
    let (_lock, options) = (schema_lock().await, unused_keyspace());
    let (keyspace, clock) = (options.keyspace.clone(), Clock::default());
    let setup = ScyllaSetup::connect(options).await.unwrap();
    assert_eq!(setup.pending().await.unwrap(), migrations::ALL);
    assert_says(setup.open(clock).await, &["0001_tables", "tidings migrate"]);
    assert_eq!(setup.migrate().await.unwrap(), migrations::ALL);
    assert_eq!(setup.migrate().await.unwrap(), []);
    let kept = [row(&fresh(Table::Settings), (), "kept")];
    apply(&setup.open(clock).await.unwrap(), &kept).await;

    cql(format!("DROP TABLE {keyspace}.last_seen")).await;
    cql(format!("DELETE FROM {keyspace}.migrations WHERE id = 0")).await;
    assert_eq!(setup.migrate().await.unwrap(), migrations::ALL);
    let store = setup.open(clock).await.unwrap();
    assert_eq!(values(&store, &kept).await, [Some("kept".into())]);
    cases::an_empty_table_has_no_owners(&store).await;
    cases::every_table_returns_what_was_written(store).await;

    let newer = migrations::ALL.len() + 1;
    cql(format!("INSERT INTO {keyspace}.migrations (id, version) VALUES (0, {newer})")).await;
    let words = ["Incompatible", "newer Tidings", &keyspace, "Upgrade"];
    assert_says(setup.pending().await, &words);
    assert_says(setup.migrate().await, &words);
    assert_says(setup.open(clock).await, &words);

    let admit = |oldest| {
        cql(format!(
            "UPDATE {keyspace}.compatibility SET oldest_compatible = {oldest} WHERE version = {newer}"
        ))
    };
    admit(newer).await;
    assert_says(setup.open(clock).await, &words);
    admit(newer - 1).await;
    assert_eq!(setup.migrate().await.unwrap(), []);
    let store = setup.open(clock).await.unwrap();
    assert_eq!(values(&store, &kept).await, [Some("kept".into())]);
    assert_says(setup.check_not_newer().await, &words);
    cql(format!("DROP KEYSPACE {keyspace}")).await;
}

#[tokio::test]
#[ignore = "needs TIDINGS_TEST_SCYLLA"]
async fn an_existing_keyspace_keeps_its_replication_and_the_probe_says_so() {
    let (_lock, options) = (schema_lock().await, unused_keyspace());
    let keyspace = options.keyspace.clone();
    let one_copy = "{'class': 'NetworkTopologyStrategy', 'replication_factor': 1}";
    let setup = ScyllaSetup::connect(ScyllaOptions { replication: Some(99), ..options });
    let setup = setup.await.unwrap();
    assert_says(setup.migrate().await, &["Misconfigured", "--replication 99"]);

    cql(format!("CREATE KEYSPACE {keyspace} WITH replication = {one_copy}")).await;
    setup.migrate().await.unwrap();
    let store = setup.open(Clock::default()).await.unwrap();
    let backend = store.backend();
    let line = backend.probe().await.unwrap();
    assert!(line.starts_with("Cassandra ") || line.starts_with("ScyllaDB "), "{line}");
    assert!(line.contains(" nodes up in ") && line.ends_with("replication 1"), "{line}");

    cql(format!("ALTER KEYSPACE {keyspace} WITH durable_writes = false")).await;
    assert_says(setup.open(Clock::default()).await, &["Misconfigured", "durable_writes = true"]);
    cql(format!("DROP KEYSPACE {keyspace}")).await;
    assert!(backend.probe().await.is_err());
}

#[tokio::test]
#[ignore = "needs TIDINGS_TEST_SCYLLA"]
async fn a_row_that_cannot_be_read_is_damage_and_no_outage() {
    let (_lock, options) = (schema_lock().await, unused_keyspace());
    let keyspace = options.keyspace.clone();
    let setup = ScyllaSetup::connect(options).await.unwrap();
    setup.migrate().await.unwrap();
    let store = setup.open(Clock::default()).await.unwrap();
    let backend = store.backend();
    let [spoilt, other] = [Table::Followers; 2].map(fresh);
    let (columns, owner) = ("conversation, bucket, number", &spoilt.owner);
    cql(format!("INSERT INTO {keyspace}.followers ({columns}) VALUES ({owner}, 3, 1)")).await;
    apply(&store, &[row(&other, 1, "kept")]).await;

    let read = backend.scan(spoilt, Range::first(1)).await;
    assert!(matches!(read, Err(Error::Unreadable(Unreadable::Damaged))), "{read:?}");
    let unread = store.read_whole(&[Table::Followers, Table::Access], drop).await.unwrap();
    assert_eq!(unread, ["in the table followers, a record is damaged"]);
    let scanned = cases::scan_whole_table(&store, Table::Followers, 2).await;
    assert_eq!(scanned, (vec![row(&other, 1, "kept").key], 1));
    assert_eq!(items(&store, &other, Range::first(9)).await, [Part::Number(1)]);
    cql(format!("DROP KEYSPACE {keyspace}")).await;
    let read = backend.scan(other, Range::first(1)).await;
    assert!(matches!(read, Err(Error::Unavailable(_))), "{read:?}");
}

#[tokio::test]
#[ignore = "needs TIDINGS_TEST_SCYLLA"]
async fn options_that_do_not_fit_the_server_name_it_and_the_flag() {
    let node = &plain().nodes[0];
    let elsewhere = ScyllaOptions { datacenter: Some("elsewhere".into()), ..plain() };
    assert_says(ScyllaSetup::connect(elsewhere).await, &[node, "--scylla-datacenter"]);
    let tls = ScyllaOptions { tls: true, ..plain() };
    assert_says(ScyllaSetup::connect(tls).await, &[node, "handshake", "leave out --scylla-tls"]);
}

#[tokio::test]
async fn a_missing_server_is_named() {
    // Bound and not listening, so that nothing else can answer there.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let node = socket.local_addr().unwrap().to_string();
    let words = ["Unreachable", &node, "refused", "correct --scylla"];
    assert_says(ScyllaSetup::connect(at(&node)).await, &words);
}

#[tokio::test]
async fn bad_options_name_their_flag_and_show_no_secret() {
    let folder = tempfile::tempdir().unwrap();
    let (garbage, absent) = (folder.path().join("garbage"), folder.path().join("absent"));
    std::fs::write(&garbage, "-----BEGIN hunter2\n").unwrap();
    let some = |path: &PathBuf| Some(path.clone());
    let good = || at("127.0.0.1:0");
    for (options, flag) in [
        (at("cql://me:hunter2@127.0.0.1:0"), "--scylla takes"),
        (ScyllaOptions { keyspace: "a\"; DROP".into(), ..good() }, "--keyspace"),
        (ScyllaOptions { password: Some("hunter2".into()), ..good() }, "--scylla-user"),
        (ScyllaOptions { replication: Some(0), ..good() }, "--replication"),
        (ScyllaOptions { ca: some(&absent), ..good() }, "--scylla-ca"),
        (ScyllaOptions { ca: some(&garbage), ..good() }, "cut short or damaged"),
        (ScyllaOptions { cert: some(&garbage), ..good() }, "--scylla-key"),
        (ScyllaOptions { cert: some(&garbage), key: some(&garbage), ..good() }, "--scylla-cert"),
    ] {
        assert!(!format!("{options:?}").contains("hunter2"));
        assert_says(ScyllaSetup::connect(options).await, &["Misconfigured", flag]);
    }
}

#[tokio::test]
#[ignore = "needs TIDINGS_TEST_SECURE_SCYLLA, its CA, user and password"]
async fn a_secure_server_stores_rows() {
    cases::every_table_returns_what_was_written(open_with(secure()).await).await;
}

#[tokio::test]
#[ignore = "needs TIDINGS_TEST_SECURE_SCYLLA, its CA, user and password"]
async fn a_secure_server_that_refuses_is_named_with_the_remedy() {
    let node = &secure().nodes[0];
    for (options, words) in [
        (
            ScyllaOptions { user: None, password: None, ..secure() },
            ["Unauthorized", "needs credentials", "--scylla-user"],
        ),
        (
            ScyllaOptions { password: Some("hunter2".into()), ..secure() },
            ["Unauthorized", "rejected", "--scylla-password"],
        ),
        (ScyllaOptions { ca: None, ..secure() }, ["did not answer", "needs TLS", "--scylla-tls"]),
        (
            ScyllaOptions { ca: None, tls: true, ..secure() },
            ["Misconfigured", "not trusted", "--scylla-ca"],
        ),
    ] {
        assert_says(ScyllaSetup::connect(options).await, &[&words[..], &[node]].concat());
    }
}

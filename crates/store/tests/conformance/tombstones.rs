//! Cassandra refuses a read that meets over 100,000 tombstones. No caller of the store may notice.

use tidings_idgen::Clock;
use tidings_schema::{
    row::{Key, Part, PartitionKey, Range, Row},
    tables::Table,
};
use tidings_store::{Database, ScyllaSetup, Store};

use crate::{
    cases::{apply, fresh, items, row, scan_whole_table},
    database::schema_lock,
    scylla::{cql, unused_keyspace},
};

const TOMBSTONES: u64 = 200_000;

/// Deletes the items 1 to `TOMBSTONES`, and then writes the `live` ones.
async fn bury(
    store: &Store,
    partition: &PartitionKey,
    item: impl Fn(u64) -> Part,
    live: &[u64],
) -> Vec<Part> {
    let key = |number| Key { partition: partition.clone(), item: item(number) };
    for rows in Vec::from_iter((1..=TOMBSTONES).map(|number| key(number).delete())).chunks(2048) {
        apply(store, rows).await;
    }
    let mut live: Vec<_> = live.iter().copied().map(item).collect();
    apply(store, &Vec::from_iter(live.iter().map(|item| row(partition, item.clone(), "v")))).await;
    live.sort();
    live
}

async fn check_scans(store: &Store, partition: &PartitionKey, live: &[Part]) {
    assert_eq!(items(store, partition, Range::first(99)).await, live);
    let reversed = Vec::from_iter(live.iter().rev().cloned());
    assert_eq!(items(store, partition, Range::last(99)).await, reversed);
    for (at, item) in live.iter().enumerate() {
        let next = items(store, partition, Range::first(1).above(Some(item.clone()))).await;
        assert_eq!(next.first(), live.get(at + 1));
    }
}

async fn exported(store: &Store, table: Table) -> Vec<Key> {
    let ((pages, mut read), mut keys) = (tokio::sync::mpsc::channel::<Vec<Row>>(1), Vec::new());
    let collect = async {
        while let Some(rows) = read.recv().await {
            keys.extend(
                rows.into_iter().map(|row| row.key).filter(|key| key.partition.table == table),
            );
        }
    };
    tokio::join!(store.backend().export(pages), collect).0.unwrap();
    keys
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs TIDINGS_TEST_SCYLLA"]
async fn live_rows_are_found_among_any_number_of_tombstones() {
    let (_lock, options) = (schema_lock().await, unused_keyspace());
    let keyspace = options.keyspace.clone();
    let setup = ScyllaSetup::connect(options).await.unwrap();
    setup.migrate().await.unwrap();
    let open = async || setup.open(Clock::default()).await.unwrap();

    let id: fn(u64) -> Part =
        |number| Part::Id(xxhash_rust::xxh3::xxh3_128(&number.to_be_bytes()).to_be_bytes());
    let number: fn(u64) -> Part = |number| Part::Number((1 << 56) + (number << 22));
    let name: fn(u64) -> Part =
        |number| Part::Text(format!("org/7f3a9c:ticket-é{number:06}").parse().unwrap());
    let store = open().await;
    let tables = [Table::Followers, Table::Memberships, Table::Contacts].map(fresh);
    let (numbers, ids, names) = tokio::join!(
        bury(&store, &tables[0], number, &[0, 150_000, TOMBSTONES + 1]),
        bury(&store, &tables[1], id, &[7, 8]),
        bury(&store, &tables[2], name, &[150_000, TOMBSTONES]),
    );
    for (partition, live) in tables.iter().zip([&numbers, &ids, &names]) {
        check_scans(&store, partition, live).await;
    }

    // A scan of the whole table meets these tombstones after a row, or before any.
    let others = [Table::Followers; 8].map(|table| row(&fresh(table), 1, "v"));
    apply(&store, &others).await;
    let own = numbers.into_iter().map(|item| Key { partition: tables[0].clone(), item });
    let mut expected: Vec<_> = own.chain(others.map(|row| row.key)).collect();
    let (mut scanned, damaged) = scan_whole_table(&store, Table::Followers, 1).await;
    expected.sort();
    scanned.sort();
    assert_eq!((scanned, damaged), (expected, 0));
    let own = ids.into_iter().map(|item| Key { partition: tables[1].clone(), item });
    assert_eq!(exported(&open().await, Table::Memberships).await, Vec::from_iter(own));
    cql(format!("DROP KEYSPACE {keyspace}")).await;
}

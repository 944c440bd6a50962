use std::{path::Path, time::Duration};

use tempfile::TempDir;
use tidings_idgen::Clock;
use tidings_schema::{
    row::{Range, Row},
    tables::Table,
};
use tidings_store::{Embedded, OpenError, Store};

use crate::cases::{self, apply, fresh, items, row, values};

/// Segments so small that rows are spread over memory, fresh runs and compacted ones.
fn open_at(path: &Path) -> Store {
    Store::new(Embedded::open_with(path, Clock::default(), 8192).unwrap())
}

async fn open() -> (Store, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (open_at(folder.path()), folder)
}

crate::conformance!(open);

#[tokio::test]
async fn an_empty_table_has_no_owners() {
    let (store, _folder) = open().await;
    cases::an_empty_table_has_no_owners(&store).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn reads_and_writes_are_the_same_while_the_files_are_rewritten() {
    let folder = tempfile::tempdir().unwrap();
    let backend = Embedded::open_with(folder.path(), Clock::default(), 8192).unwrap();
    backend.compact_every(Duration::from_millis(1));
    let store = Store::new(backend);
    tokio::join!(
        cases::random_writes_and_scans_match_a_map(store.clone()),
        cases::owners_come_in_full_pages_without_the_deleted_and_expired(store.clone()),
        cases::a_reader_that_follows_the_stages_never_meets_a_hole(store.clone()),
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_export_is_of_one_moment_though_every_file_is_replaced_meanwhile() {
    let folder = tempfile::tempdir().unwrap();
    let backend = Embedded::open_with(folder.path(), Clock::default(), 8192).unwrap();
    backend.compact_every(Duration::from_millis(1));
    let (store, partitions) = (Store::new(backend), [Table::Messages, Table::Inbox].map(fresh));
    let write = async |round: u8| {
        let rows = partitions.iter().flat_map(|partition| {
            (0..64).map(move |item| row(partition, item, vec![round; 65_536]))
        });
        apply(&store, &rows.collect::<Vec<_>>()).await;
    };
    write(0).await;
    write(1).await;
    let (pages, mut exported) = tokio::sync::mpsc::channel::<Vec<Row>>(1);
    let read_slowly = async {
        let (mut rounds, mut round) = (Vec::new(), 1);
        while let Some(page) = exported.recv().await {
            rounds.extend(page.into_iter().map(|row| row.value.unwrap()[0]));
            round += 1;
            write(round).await;
        }
        rounds
    };
    let (outcome, rounds) = tokio::join!(store.backend().export(pages), read_slowly);
    assert_eq!((outcome.ok(), rounds), (Some(()), vec![1; 128]));
}

#[tokio::test]
async fn writes_and_deletions_survive_reopening_and_the_log_stays_short() {
    let (folder, partition) = (tempfile::tempdir().unwrap(), fresh(Table::Messages));
    for round in 0..6 {
        let store = open_at(folder.path());
        for number in round * 40..(round + 1) * 40 {
            let rows = [
                row(&partition, number + 1, vec![1; 500]),
                Row { value: None, ..row(&partition, number, "") },
            ];
            assert_eq!(values(&store, &rows[1..]).await[0].is_some(), number > 0);
            apply(&store, &rows).await;
        }
        assert_eq!(items(&store, &partition, Range::first(9)).await, [((round + 1) * 40).into()]);
    }
    assert_eq!(std::fs::read_dir(folder.path().join("commits")).unwrap().count(), 1);
}

#[test]
fn a_folder_that_has_lost_commits_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = || Embedded::open(folder.path(), Clock::default()).err().unwrap().to_string();
    drop(open_at(folder.path()));
    std::fs::write(folder.path().join("commits/000000000003"), "").unwrap();
    assert!(refusal().contains("lacks a file"));
    std::fs::remove_dir_all(folder.path().join("commits")).unwrap();
    assert!(refusal().contains("lacks a file"));
}

#[test]
fn a_log_with_a_row_of_an_unknown_table_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    drop(open_at(folder.path()));
    let row = [200, 0, 0, 0, 0, 0, 0];
    let checksum = xxhash_rust::xxh3::xxh3_64(&row).to_be_bytes();
    let record = [&b"\xFF\xFETL\0\0\0\x07"[..], &checksum, &row].concat();
    std::fs::write(folder.path().join("commits/000000000001"), record).unwrap();
    let refusal = Embedded::open(folder.path(), Clock::default()).err().unwrap();
    assert!(refusal.to_string().contains("only a newer Tidings"), "{refusal}");
}

#[test]
fn a_folder_in_use_or_of_a_newer_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let first = open_at(folder.path());
    assert!(matches!(Embedded::open(folder.path(), Clock::default()), Err(OpenError::Locked(_))));
    drop(first);
    std::fs::write(folder.path().join("format"), "2\r\n").unwrap();
    assert!(matches!(
        Embedded::open(folder.path(), Clock::default()),
        Err(OpenError::Newer { found: 2, .. })
    ));
}

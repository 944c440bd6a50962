use std::{fs::File, os::unix::fs::MetadataExt, path::Path, time::Duration};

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
async fn a_closed_store_starts_no_new_file_while_the_process_exits() {
    let (store, folder) = open().await;
    store.backend().close().await;
    // It is held open, so that a new file cannot get its inode.
    let closed = File::open(folder.path().join("state")).unwrap();
    drop(store);
    assert_eq!(closed.metadata().unwrap().nlink(), 1, "the state file was replaced");
}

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

fn largest_file(folder: &Path, table: Table) -> std::path::PathBuf {
    let keyspace = folder.join(format!("tables/keyspaces/{}/tables", table as usize + 1));
    let files = std::fs::read_dir(keyspace).unwrap().map(|file| file.unwrap().path());
    files.max_by_key(|file| file.metadata().unwrap().len()).unwrap()
}

/// Rows that do not compress, all in the tables' files.
async fn filled(folder: &Path) -> Vec<Row> {
    let partition = fresh(Table::Messages);
    let noise =
        || rand::random::<[u8; 32]>().repeat(2).into_iter().map(|byte| byte ^ rand::random::<u8>());
    let rows: Vec<_> =
        (0..2000u64).map(|seq| row(&partition, seq, Vec::from_iter(noise()))).collect();
    let store = open_at(folder);
    apply(&store, &rows).await;
    apply(&store, &[row(&fresh(Table::Inbox), 1u64, "begins the next segment")]).await;
    rows
}

fn flip(file: &Path, at: impl FnOnce(&[u8]) -> usize) {
    let mut bytes = std::fs::read(file).unwrap();
    let at = at(&bytes);
    bytes[at] ^= 1;
    std::fs::write(file, bytes).unwrap();
}

#[tokio::test]
async fn a_damaged_block_costs_only_its_rows_however_much_is_written_afterwards() {
    let folder = tempfile::tempdir().unwrap();
    let rows = filled(folder.path()).await;
    let file = largest_file(folder.path(), Table::Messages);
    flip(&file, |bytes| bytes.len() / 2);
    let (keys, damaged) =
        (Vec::from_iter(rows.iter().map(|row| row.key.clone())), std::fs::read(&file).unwrap());

    let store = open_at(folder.path());
    assert!(store.problems()[0].what.contains(file.to_str().unwrap()));
    let deleted = Row { value: None, ..rows[0].clone() };
    let expired = Row { expires_at: Some(cases::now() - 5000), ..rows[1].clone() };
    apply(&store, &[deleted, expired, row(&rows[2].key.partition, 2u64, "new")]).await;
    // Several times the runs at which writing waits for compaction.
    let other = fresh(Table::Messages);
    for seq in 0..100u64 {
        apply(&store, &[row(&other, seq, vec![7; 8192])]).await;
    }
    drop(store);

    // Periodic compaction rewrites all that is not sealed, down to the level that drops deletions.
    std::fs::remove_file(folder.path().join("compacted")).unwrap();
    let compacted = Embedded::open_with(folder.path(), Clock::default(), 8192).unwrap();
    compacted.compact_every(Duration::from_secs(3600));
    while !folder.path().join("compacted").exists() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let store = Store::new(compacted);
    let read = store.get_bytes(&keys).await.unwrap();
    let first: Vec<_> = read[..3].iter().map(|value| value.clone().unwrap()).collect();
    assert_eq!(first, [None, None, Some("new".into())]);
    let lost = read.iter().filter(|value| value.is_err()).count();
    assert!((1..100).contains(&lost), "{lost} rows are lost");
    assert!(
        read.iter()
            .zip(&rows)
            .skip(3)
            .all(|(read, row)| read.as_ref().ok().is_none_or(|value| *value == row.value))
    );
    assert_eq!(
        items(&store, &rows[0].key.partition, Range::first(2)).await,
        [2u64.into(), 3u64.into()]
    );
    assert_eq!(items(&store, &other, Range::first(999)).await.len(), 100);
    assert_eq!(std::fs::read(&file).unwrap(), damaged);
}

#[tokio::test]
async fn the_owners_behind_a_damaged_block_are_still_listed() {
    let folder = tempfile::tempdir().unwrap();
    let store = open_at(folder.path());
    let rows: Vec<_> = (0..5000).map(|_| row(&fresh(Table::Conversations), (), "info")).collect();
    apply(&store, &rows).await;
    apply(&store, &[row(&fresh(Table::Inbox), 1u64, "begins the next segment")]).await;
    drop(store);
    flip(&largest_file(folder.path(), Table::Conversations), |bytes| bytes.len() / 3);
    let listed = open_at(folder.path()).conversations(None, 9999).await.unwrap().len();
    assert!((4500..5000).contains(&listed), "{listed}");
}

#[tokio::test]
async fn damage_to_an_index_costs_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let rows = filled(folder.path()).await;
    let file = largest_file(folder.path(), Table::Messages);
    flip(&file, |bytes| 40 + bytes.windows(5).position(|mark| mark == b"LSM\x03\x01").unwrap());
    let store = open_at(folder.path());
    assert_eq!(
        values(&store, &rows).await,
        Vec::from_iter(rows.iter().map(|row| row.value.clone()))
    );
    assert!(store.problems()[0].remedy.starts_with("Nothing is lost"));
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
    std::fs::write(folder.path().join("format"), "3\r\n").unwrap();
    assert!(matches!(
        Embedded::open(folder.path(), Clock::default()),
        Err(OpenError::Newer { found: 3, .. })
    ));
}

#[tokio::test]
async fn a_table_scan_skips_only_a_damaged_block_and_the_row_on_each_side() {
    for place in [|_| 100, |length| length / 2] as [fn(usize) -> usize; 2] {
        let folder = tempfile::tempdir().unwrap();
        let keys = Vec::from_iter(filled(folder.path()).await.into_iter().map(|row| row.key));
        flip(&largest_file(folder.path(), Table::Messages), |bytes| place(bytes.len()));
        let store = open_at(folder.path());
        let readable = store.get_bytes(&keys).await.unwrap().into_iter().zip(&keys);
        let readable =
            Vec::from_iter(readable.filter(|(value, _)| value.is_ok()).map(|(_, key)| key));
        let (scanned, damaged) = cases::scan_whole_table(&store, Table::Messages, 300).await;
        assert!(readable.len() < keys.len() && damaged > 0);
        assert!(scanned.len() + 2 >= readable.len() && scanned.is_sorted_by(|a, b| a < b));
        assert!(scanned.iter().all(|key| readable.binary_search(&key).is_ok()));
    }
}

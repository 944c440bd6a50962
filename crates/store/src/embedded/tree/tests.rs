use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng, rngs::StdRng};
use tidings_idgen::Clock;
use tidings_schema::tables::Table;

use super::{super::trees::Trees, *};

#[test]
fn only_a_table_with_a_dead_row_is_rewritten() {
    let (folder, throttle) = (tempfile::tempdir().unwrap(), Throttle::default());
    let trees = Trees::open(folder.path(), Clock::default(), throttle.clone()).unwrap();
    let (tree, now_ms) = (trees.of(Table::Messages).newest(), Clock::default().now_ms());
    let (lasting, expired) = (Some(&b"\0\0\0\0v"[..]), Some(&b"\0\0\0\x01v"[..]));
    for (key, value, is_dead, left) in [
        (1, lasting, false, 1),
        (2, lasting, false, 2),
        (2, lasting, true, 2),
        (3, expired, true, 2),
        (4, None, true, 2),
        (1, expired, true, 1),
        (2, None, true, 0),
    ] {
        tree.ingest([(&[key][..], value)].into_iter()).unwrap();
        assert_eq!(tree.remove_dead_rows(now_ms, &throttle).unwrap(), is_dead);
        assert_eq!(tree.keyspace.approximate_len(), left);
        assert!(!tree.remove_dead_rows(now_ms, &throttle).unwrap());
    }
    assert_eq!(fs::read_dir(tree.keyspace.path().join("tables")).unwrap().count(), 0);
    assert!(tree.check_room(1 << 60).unwrap_err().to_string().contains("MiB of free disk"));
}

#[test]
fn the_latest_write_is_read_whatever_is_merged_when_and_after_a_restart() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(1));
    let open = || Trees::open(folder.path(), Clock::default(), Throttle::default()).unwrap();
    let (trees, mut latest) = (open(), BTreeMap::new());
    let newest = trees.of(Table::Messages).newest();
    let tree = &*newest;
    let check = |tree: &Tree, latest: &BTreeMap<[u8; 1], Option<[u8; 5]>>| {
        for (key, value) in latest {
            let stored = tree.keyspace.get(key).unwrap();
            assert_eq!(stored.as_deref(), value.as_ref().map(|value| &value[..]));
        }
    };
    for round in 0..30 {
        let mut row = |_| {
            let value = random.random_bool(0.7).then_some([0, 0, 0, 0, round]);
            ([random.random_range(0..20)], value)
        };
        let run: BTreeMap<_, _> = (0..4).map(&mut row).collect();
        std::thread::scope(|scope| {
            for tier in
                Tier::ALL.into_iter().filter(|tier| random.random_ratio(1, 2 << *tier as u8))
            {
                scope.spawn(move || tree.merge(tier, &tree.merging[tier as usize].lock()).unwrap());
            }
            let scan = |_| _ = tree.live_bytes_among_dead(0, &Throttle::default()).unwrap();
            scope.spawn(move || (0..100).for_each(scan));
            let rows = run.iter().map(|(key, value)| (&key[..], value.as_ref().map(|v| &v[..])));
            tree.ingest(rows).unwrap();
        });
        latest.extend(run);
        check(tree, &latest);
    }
    drop((newest, trees));
    check(&open().of(Table::Messages).newest(), &latest);
}

#[test]
fn a_compaction_gives_up_at_shutdown_and_leaves_no_file_behind() {
    let (folder, throttle) = (tempfile::tempdir().unwrap(), Throttle::default());
    let trees = Trees::open(folder.path(), Clock::default(), throttle.clone()).unwrap();
    let tree = &*trees.of(Table::Messages).newest();
    (0..6).for_each(|_| tree.ingest([(&[1][..], Some(&b"\0\0\0\0v"[..]))].into_iter()).unwrap());
    throttle.stop();
    assert!(tree.compact(Tier::Flushed).unwrap_err().to_string().contains("closing"));
    assert_eq!(fs::read_dir(tree.keyspace.path().join("tables")).unwrap().count(), 6);
    assert!(tree.keyspace.contains_key([1]).unwrap());
}

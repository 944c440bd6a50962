use std::{
    collections::{BTreeMap, BTreeSet},
    ops::{Bound, RangeBounds},
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use bytes::Bytes;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tidings_idgen::Clock;
use tidings_protocol::Name;
use tidings_schema::{
    format::Unreadable,
    row::{Key, Part, PartType, PartitionKey, Range, Row},
    tables::{self, Buckets, Table},
};
use tidings_store::{Error, Store};

pub fn now() -> u64 {
    Clock::default().now_ms()
}

pub fn stamp() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_max(now() * 1000, Ordering::SeqCst);
    LAST.fetch_add(1, Ordering::SeqCst)
}

fn text(text: &str) -> Part {
    Part::Text(text.parse().unwrap())
}

fn unique(r#type: PartType) -> Part {
    match r#type {
        PartType::None => Part::None,
        PartType::Number => Part::Number(rand::random::<u64>() >> 1),
        PartType::Text => text(&format!("名'; {:x}", rand::random::<u64>())),
        PartType::Id => Part::Id(rand::random()),
    }
}

pub fn fresh(table: Table) -> PartitionKey {
    let shape = table.shape();
    PartitionKey {
        table,
        owner: unique(shape.owner.r#type),
        bucket: if shape.buckets == Buckets::None { 0 } else { 3 },
    }
}

pub fn row(partition: &PartitionKey, item: impl Into<Part>, value: impl Into<Bytes>) -> Row {
    Row {
        key: Key { partition: partition.clone(), item: item.into() },
        value: Some(value.into()),
        expires_at: None,
    }
}

pub async fn apply(store: &Store, rows: &[Row]) {
    store.backend().apply(&rows.iter().collect::<Vec<_>>(), stamp()).await.unwrap();
}

pub async fn values(store: &Store, rows: &[Row]) -> Vec<Option<Bytes>> {
    store.backend().get(rows.iter().map(|row| row.key.clone()).collect()).await.unwrap()
}

pub async fn items(store: &Store, partition: &PartitionKey, range: Range) -> Vec<Part> {
    store
        .backend()
        .scan(partition.clone(), range)
        .await
        .unwrap()
        .into_iter()
        .map(|(item, _)| item)
        .collect()
}

pub async fn every_table_returns_what_was_written(store: Store) {
    let rows: Vec<_> = Table::ALL
        .iter()
        .map(|table| row(&fresh(*table), unique(table.shape().item.r#type), table.shape().name))
        .collect();
    assert_eq!(values(&store, &rows).await, vec![None; rows.len()]);
    apply(&store, &rows).await;
    assert_eq!(
        values(&store, &rows).await,
        rows.iter().map(|row| row.value.clone()).collect::<Vec<_>>()
    );
    for row in &rows {
        assert_eq!(
            items(&store, &row.key.partition, Range::first(9)).await,
            std::slice::from_ref(&row.key.item)
        );
    }
    apply(&store, &rows.iter().map(|row| Row { value: None, ..row.clone() }).collect::<Vec<_>>())
        .await;
    assert_eq!(values(&store, &rows).await, vec![None; rows.len()]);
}

pub async fn an_export_has_every_live_row_with_its_expiry(store: Store) {
    let expires_at = now() + 3_600_000;
    let one =
        |table: &Table| row(&fresh(*table), unique(table.shape().item.r#type), table.shape().name);
    let [lasting, expiring, mut dead] =
        [(); 3].map(|()| Table::ALL.iter().map(one).collect::<Vec<_>>());
    let expiring: Vec<_> = expiring.into_iter().map(|row| row.expiring(Some(expires_at))).collect();
    apply(&store, &[&lasting[..], &expiring, &dead].concat()).await;
    dead.iter_mut().step_by(2).for_each(|row| row.value = None);
    dead.iter_mut().for_each(|row| row.expires_at = Some(now() - 2000));
    apply(&store, &dead).await;

    let (pages, mut exported) = tokio::sync::mpsc::channel::<Vec<Row>>(1);
    let (mut found, own) = (
        BTreeMap::new(),
        BTreeSet::from_iter([&lasting, &expiring, &dead].into_iter().flatten().map(|row| &row.key)),
    );
    let gather = async {
        while let Some(page) = exported.recv().await {
            found.extend(
                page.into_iter()
                    .filter(|row| own.contains(&row.key))
                    .map(|row| (row.key.clone(), row)),
            );
        }
    };
    tokio::join!(store.backend().export(pages), gather).0.unwrap();
    assert_eq!(found.len(), 2 * Table::ALL.len());
    lasting.iter().for_each(|row| assert_eq!(found[&row.key], *row));
    for row in &expiring {
        let Row { value, expires_at: exported, .. } = &found[&row.key];
        assert!(
            *value == row.value && (expires_at..expires_at + 30_000).contains(&exported.unwrap())
        );
    }
}

pub async fn partitions_with_similar_names_stay_apart(store: Store) {
    let stem = format!("{:x}", rand::random::<u64>());
    let named = |table, suffix: &str, bucket| PartitionKey {
        table,
        owner: text(&format!("{stem}{suffix}")),
        bucket,
    };
    let rows = [
        row(&named(Table::Contacts, "a", 0), text("bc"), "1"),
        row(&named(Table::Contacts, "ab", 0), text("c"), "2"),
        row(&named(Table::Contacts, "A", 0), text("d"), "3"),
        row(&named(Table::Contacts, "a\0", 0), text("e"), "4"),
        row(&named(Table::Inbox, "a", 1), 5, "5"),
        row(&named(Table::Inbox, "a", 2), 6, "6"),
    ];
    apply(&store, &rows).await;
    for row in &rows {
        assert_eq!(
            items(&store, &row.key.partition, Range::last(9)).await,
            std::slice::from_ref(&row.key.item)
        );
    }
}

pub async fn items_sort_by_number_or_by_bytes(store: Store) {
    let id =
        |first, seventh| Part::Id(std::array::from_fn(|at| if at == 6 { seventh } else { first }));
    for (table, sorted) in [
        (Table::Inbox, [0, 255, 256, 1 << 53, i64::MAX as u64].map(Part::Number)),
        (Table::Contacts, ["B", "a", "a\0", "é", "\u{10FFFF}"].map(text)),
        (
            Table::Memberships,
            [id(0, 0x80), id(1, 0x40), id(0x7F, 0x10), id(0x80, 0), id(0xFF, 0xFF)],
        ),
    ] {
        let partition = fresh(table);
        apply(&store, &[3, 0, 4, 1, 2].map(|at| row(&partition, sorted[at].clone(), "v"))).await;
        assert_eq!(items(&store, &partition, Range::first(9)).await, sorted);
        assert_eq!(
            items(&store, &partition, Range::first(2).above(Some(sorted[1].clone()))).await,
            sorted[2..4]
        );
    }
}

pub async fn random_writes_and_scans_match_a_map(store: Store) {
    let mut rng = StdRng::seed_from_u64(1);
    let (partition, mut model) = (fresh(Table::Messages), BTreeMap::new());
    for round in 0..200 {
        let mut rows = BTreeMap::new();
        for _ in 0..8 {
            let item = Part::Number(rng.random_range(0..80));
            let mut row = row(&partition, item.clone(), format!("{round:0100}"));
            match rng.random_range(0..4) {
                0 => row.value = None,
                1 => row.expires_at = Some(now() - 5000),
                _ => {}
            }
            model.insert(item.clone(), row.value.clone().filter(|_| row.expires_at.is_none()));
            rows.insert(item, row);
        }
        apply(&store, &rows.into_values().collect::<Vec<_>>()).await;

        let mut bound = |items| {
            let item = Part::Number(rng.random_range(items));
            [Bound::Unbounded, Bound::Included(item.clone()), Bound::Excluded(item)]
                [rng.random_range(0..3)]
            .clone()
        };
        let (low, high) = (bound(0..40), bound(40..80));
        let range = Range { low, high, descending: rng.random(), limit: rng.random_range(1..30) };
        let mut expected: Vec<_> = (model.iter())
            .filter(|(item, _)| (range.low.as_ref(), range.high.as_ref()).contains(*item))
            .filter_map(|(item, value)| Some((item.clone(), value.clone()?)))
            .collect();
        if range.descending {
            expected.reverse();
        }
        expected.truncate(range.limit);
        assert_eq!(
            store.backend().scan(partition.clone(), range.clone()).await.unwrap(),
            expected,
            "{range:?}"
        );
    }
}

pub async fn expired_rows_are_absent(store: Store) {
    let (partition, soon) = (fresh(Table::Inbox), now() + 3000);
    let expiries = [Some(soon), Some(soon + 3_600_000), None];
    let rows: Vec<_> = expiries
        .into_iter()
        .zip(1..)
        .map(|(at, item)| row(&partition, item, "v").expiring(at))
        .collect();
    apply(&store, &rows).await;
    while values(&store, &rows).await[0].is_some() {
        assert!(now() < soon + 30_000, "the row never expired");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    assert!(now() >= soon, "the row expired early");
    assert_eq!(items(&store, &partition, Range::first(9)).await, [2, 3].map(Part::Number));
}

/// Every owner in the table, in the order of its pages.
pub async fn owners(store: &Store, table: Table, limit: usize) -> Vec<[u8; 16]> {
    let mut all = Vec::new();
    loop {
        let page = store.backend().owners(table, all.last().copied(), limit).await.unwrap();
        assert!(page.len() <= limit && !page.iter().any(|owner| all.contains(owner)));
        all.extend(&page);
        if page.len() < limit {
            return all;
        }
    }
}

pub async fn owners_come_in_full_pages_without_the_deleted_and_expired(store: Store) {
    let table = Table::ChannelHeads;
    let mut ids: Vec<[u8; 16]> = (0..90).map(|_| rand::random()).collect();
    ids[0][..8].fill(0);
    ids[3][..8].fill(0xFF);
    let row_of = |id: &[u8; 16]| {
        row(&PartitionKey { owner: Part::Id(*id), ..fresh(table) }, (), vec![1; 300])
    };
    let deletion = |id: &[u8; 16]| Row { value: None, ..row_of(id) };
    // Other cases have owners in this table too.
    let ours = async |limit| {
        let all = owners(&store, table, limit).await.into_iter();
        all.filter(|id| ids.contains(id)).collect::<Vec<_>>()
    };
    for ids in ids.chunks(10) {
        apply(&store, &ids.iter().map(row_of).collect::<Vec<_>>()).await;
    }
    let before = ours(1000).await;
    assert_eq!(BTreeSet::from_iter(&before), BTreeSet::from_iter(&ids));

    // Stretches that are longer than a page, at both ends and between.
    let soon = now() + 1000;
    let ended = [
        before[..20].iter().map(deletion).collect::<Vec<_>>(),
        before[30..50].iter().map(|id| row_of(id).expiring(Some(soon))).collect(),
        before[50..60].iter().map(|id| row_of(id).expiring(Some(soon + 3_600_000))).collect(),
        before[70..].iter().map(|id| row_of(id).expiring(Some(soon - 5000))).collect(),
    ];
    apply(&store, &ended.concat()).await;
    while values(&store, &ended[1]).await.iter().any(Option::is_some) {
        assert!(now() < soon + 30_000, "the rows never expired");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    for limit in [1, 7, 30, usize::MAX] {
        assert_eq!(ours(limit).await, [&before[20..30], &before[50..70]].concat(), "{limit}");
    }
    let page = async |after, limit| store.backend().owners(table, after, limit).await.unwrap();
    let after_a_dead_one = page(Some(before[35]), usize::MAX).await.into_iter();
    assert!(after_a_dead_one.filter(|id| ids.contains(id)).eq(before[50..70].iter().copied()));
    assert!(page(None, 0).await.is_empty());

    apply(&store, &ids.iter().map(deletion).collect::<Vec<_>>()).await;
    assert!(ours(7).await.is_empty());
}

pub async fn an_empty_table_has_no_owners(store: &Store) {
    for after in [None, Some([0; 16]), Some([0xFF; 16])] {
        assert!(store.backend().owners(Table::Conversations, after, 9).await.unwrap().is_empty());
    }
}

pub async fn a_large_commit_is_whole_and_replaying_it_changes_nothing(store: Store) {
    let (wide, heavy) = (fresh(Table::Inbox), fresh(Table::Messages));
    let mut rows: Vec<_> = (0..6000).map(|item| row(&wide, item, "v")).collect();
    rows.extend((0..40).map(|item| row(&heavy, item, vec![item as u8; 33_000])));
    let stamp = stamp();
    for _ in 0..2 {
        store.backend().apply(&rows.iter().collect::<Vec<_>>(), stamp).await.unwrap();
        assert_eq!(
            items(&store, &wide, Range::first(10_000)).await,
            (0..6000).map(Part::Number).collect::<Vec<_>>()
        );
        assert!(
            values(&store, &rows[6000..])
                .await
                .iter()
                .eq(rows[6000..].iter().map(|row| &row.value))
        );
    }
}

pub async fn a_reader_that_follows_the_stages_never_meets_a_hole(store: Store) {
    const COMMITS: u8 = 60;
    let (checkpoint, state, content) =
        (fresh(Table::Checkpoints), fresh(Table::Settings), fresh(Table::Messages));
    let commit = move |number: u8| {
        let mut rows = vec![row(&checkpoint, (), vec![number]), row(&state, (), vec![number])];
        rows.extend((0..20).map(|bucket| {
            row(&PartitionKey { bucket, ..content.clone() }, u64::from(number), "v")
        }));
        rows
    };
    let (writer, commits) = (store.clone(), (1..=COMMITS).map(&commit).collect::<Vec<_>>());
    let writing = tokio::spawn(async move {
        for rows in commits {
            apply(&writer, &rows).await;
        }
    });
    let read = async |at: usize| {
        values(&store, &commit(0)[at..=at]).await[0].as_ref().map_or(0, |value| value[0])
    };
    while !writing.is_finished() {
        let (checkpointed, stated) = (read(0).await, read(1).await);
        assert!(checkpointed <= stated);
        assert!(
            stated == 0 || values(&store, &commit(stated)[2..]).await.iter().all(Option::is_some)
        );
    }
    writing.await.unwrap();
    assert_eq!(read(0).await, COMMITS);
}

pub async fn a_record_of_a_newer_version_is_refused(store: Store) {
    let user: Name = format!("{:x}", rand::random::<u64>()).parse().unwrap();
    let written = tables::last_seen(&user).put(&5);
    apply(&store, std::slice::from_ref(&written)).await;
    assert_eq!(store.get(tables::last_seen(&user)).await.unwrap(), Some(5));
    apply(&store, &[Row { value: Some(vec![200, 5].into()), ..written }]).await;
    assert!(matches!(
        store.get(tables::last_seen(&user)).await,
        Err(Error::Unreadable(Unreadable::Newer(200)))
    ));
}

/// Returns the keys of a whole table, and how many damaged places were skipped.
pub async fn scan_whole_table(store: &Store, table: Table, limit: usize) -> (Vec<Key>, u64) {
    let (mut keys, mut damaged, mut position) = (Vec::new(), 0, None);
    loop {
        let page = store.backend().scan_table(table, position, limit).await.unwrap();
        assert!(page.rows.len() <= limit);
        keys.extend(page.rows.into_iter().map(|row| row.key));
        (damaged, position) = (damaged + page.damaged, page.next);
        if position.is_none() {
            return (keys, damaged);
        }
    }
}

pub async fn a_table_scan_has_every_live_row_once_whatever_its_page_size(store: Store) {
    for table in [Table::Blocks, Table::Followers, Table::LastSeen] {
        let partitions = [table; 5].map(fresh);
        let item = || unique(table.shape().item.r#type);
        let rows =
            partitions.iter().flat_map(|partition| (0..6).map(|_| row(partition, item(), "v")));
        let mut rows = BTreeMap::from_iter(rows.map(|row| (row.key.clone(), row)));
        apply(&store, &Vec::from_iter(rows.values().cloned())).await;
        apply(&store, &[Row { value: None, ..rows.pop_first().unwrap().1 }]).await;
        for limit in [4, 6, 1000] {
            let (mut keys, damaged) = scan_whole_table(&store, table, limit).await;
            keys.retain(|key| partitions.contains(&key.partition));
            keys.sort();
            assert_eq!((keys, damaged), (Vec::from_iter(rows.keys().cloned()), 0));
        }
    }
}

pub async fn a_late_write_with_a_lower_stamp_changes_nothing(store: Store) {
    let (inbox, settings) = (fresh(Table::Inbox), fresh(Table::Settings));
    let rows = |value: Option<&'static str>, expires_at| {
        [row(&inbox, 1, ""), row(&inbox, 2, ""), row(&settings, (), "")].map(|row| Row {
            value: value.map(Into::into),
            expires_at,
            ..row
        })
    };
    let start = stamp();
    for (value, expires_at, stamp, expected) in [
        (Some("a"), None, 10, Some("a")),
        (Some("z"), None, 9, Some("a")),
        (None, None, 9, Some("a")),
        (Some("z"), Some(now() - 1), 9, Some("a")),
        (None, None, 20, None),
        (Some("z"), None, 19, None),
        (Some("b"), Some(u64::MAX), 30, Some("b")),
        (Some("c"), Some(now() - 1), 40, None),
        (Some("z"), None, 39, None),
    ] {
        let rows = rows(value, expires_at);
        store.backend().apply(&rows.each_ref(), start + stamp).await.unwrap();
        assert_eq!(values(&store, &rows).await, vec![expected.map(Into::into); 3], "{stamp}");
    }
}

pub async fn many_keys_come_back_in_the_order_asked_with_repeats_and_gaps(store: Store) {
    let partitions = [Table::Inbox; 2].map(fresh);
    let numbered = |item: u64| row(&partitions[item as usize % 2], item, item.to_string());
    apply(&store, &(0..600).map(numbered).collect::<Vec<_>>()).await;
    let asked = (0..700).rev().chain([5, 5, u64::MAX]);
    assert_eq!(
        values(&store, &asked.clone().map(numbered).collect::<Vec<_>>()).await,
        asked.map(|item| numbered(item).value.filter(|_| item < 600)).collect::<Vec<_>>()
    );
}

pub async fn open_and_oversized_bounds_reach_the_extreme_items(store: Store) {
    let name = |text: &str| Part::Text(text.parse().unwrap());
    for (table, ends) in [
        (Table::Contacts, [name("\0"), name(&"\u{10FFFF}".repeat(32))]),
        (Table::Cursors, [[0; 16], [0xFF; 16]].map(Part::Id)),
        (Table::Inbox, [0, i64::MAX as u64].map(Part::Number)),
    ] {
        let partition = fresh(table);
        apply(&store, &ends.clone().map(|item| row(&partition, item, "v"))).await;
        let mut all = Range::first(usize::MAX);
        if table == Table::Inbox {
            all.high = Bound::Excluded(u64::MAX.into());
        }
        assert_eq!(items(&store, &partition, all).await, ends);
    }
}

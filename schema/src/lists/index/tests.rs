use rand::{RngExt, SeedableRng, rngs::StdRng};
use tidings_protocol::{EventId, Kind};

use super::*;
use crate::{ids, lists::Class};

const CONVERSATIONS: u64 = 3000;

type Truth = BTreeMap<ConversationId, Entry>;

#[derive(Default)]
struct Rows {
    pages: BTreeMap<u64, Page>,
    positions: BTreeMap<ConversationId, Position>,
}

impl Rows {
    fn step(&mut self, index: &mut Index, changes: &[Change], now_ms: u64) -> usize {
        let read = index.pages_to_read(changes).into_iter().map(|at| (at, self.pages[&at].clone()));
        let (pages, positions) = index.apply(changes, read.collect(), now_ms).unwrap();
        let written = pages.len();
        self.pages.extend(pages);
        self.positions.extend(positions);
        written
    }

    fn list(&self, index: &Index, selection: Selection) -> Result<Vec<Item>, Outdated> {
        let mut items = Vec::new();
        for page in index.pages(selection) {
            items.extend(page.items(self.pages.get(&page.number).cloned())?);
        }
        items.retain(|item| selection.admits(*item));
        Ok(items)
    }
}

fn everything() -> Selection {
    Selection { filter: Filter::new(None, None, None), after: None, count: usize::MAX }
}

fn conversation(number: u64) -> ConversationId {
    ids::named(Kind::Direct, &[&number.to_be_bytes()])
}

fn entry(conversation: ConversationId, id: u64, counted: u64, flags: [bool; 2]) -> Entry {
    let key = SortKey::new(EventId(id).into(), conversation);
    Entry {
        item: Item { key, class: Class::new(flags[0], counted > 0, flags[1]) },
        counted: Totals { unread: counted, mentions: counted % 3 },
    }
}

fn sorted(truth: &Truth, selection: Selection) -> Vec<Item> {
    let items = truth.values().map(|entry| entry.item).filter(|item| selection.admits(*item));
    let mut items: Vec<_> = items.collect();
    items.sort_by_key(|item| Reverse(item.key));
    items
}

#[test]
fn every_version_lists_what_a_plain_sort_does_also_while_the_next_is_being_written() {
    let mut random = StdRng::seed_from_u64(1);
    let all: Vec<_> = (0..CONVERSATIONS).map(conversation).collect();
    let (mut index, mut rows) = (Index::begin(1, Cursor::new(0, [])), Rows::default());
    let (mut truth, mut id, mut now_ms, mut most_pages) = (Truth::new(), 0, 0, 0);
    for round in 0..72 {
        // The list grows, churns and then shrinks to almost nothing, twice.
        let leaving = [0.0, 0.3, 0.99][round / 12 % 3];
        let mut wanted = BTreeMap::new();
        for _ in 0..random.random_range(1..900) {
            let one = all[random.random_range(0..all.len())];
            id += 1;
            let at = match (truth.get(&one), random.random_range(0..10)) {
                (Some(old), 0..3) => old.item.key.active().id.0,
                (_, 3) => random.random_range(0..id),
                _ => id,
            };
            let flags = [random.random_bool(0.2), random.random_bool(0.002)];
            let new = entry(one, at, random.random_range(0..3), flags);
            wanted.insert(one, (!random.random_bool(leaving)).then_some(new));
        }
        let change = |(one, new)| index.change(one, rows.positions.get(&one), new).unwrap();
        let mut changes: Vec<_> = wanted.into_iter().filter_map(change).collect();
        changes.sort_by_key(Change::order);
        let mut changes = changes.into_iter().peekable();
        while changes.peek().is_some() {
            let step = index.next_step(&mut changes);
            let before = index.clone();
            now_ms += random.random_range(0..3000);
            rows.step(&mut index, &step, now_ms);
            assert_eq!(rows.list(&before, everything()).unwrap(), sorted(&truth, everything()));
            for Change { conversation, new, .. } in step {
                let position = rows.positions.get(&conversation);
                assert_eq!(before.entry(position), Ok(truth.remove(&conversation)));
                assert_eq!(index.entry(position), Ok(new));
                truth.extend(new.map(|new| (conversation, new)));
            }
        }
        let mut flag = || [None, Some(false), Some(true)][random.random_range(0..3)];
        let filter = Filter::new(flag(), flag(), flag());
        let after = entry(all[0], random.random_range(0..id), 0, [false; 2]).item.key;
        for after in [None, Some(after)] {
            let selection = Selection { filter, after, ..everything() };
            assert_eq!(rows.list(&index, selection).unwrap(), sorted(&truth, selection));
        }
        assert_eq!(
            index.totals,
            truth.values().map(|entry| entry.counted).fold(Totals::default(), Totals::plus)
        );
        assert!(index.pages.len() <= 2 + truth.len() / FEWEST_ITEMS, "round {round}");
        most_pages = most_pages.max(index.pages.len());
    }
    assert!(most_pages > 10 && rows.pages.len() < 4 * most_pages, "{}", rows.pages.len());
}

#[test]
fn a_reader_who_is_too_far_behind_is_told_so() {
    let (mut index, mut rows) = (Index::begin(1, Cursor::new(0, [])), Rows::default());
    let (one, mut versions) = (conversation(0), Vec::new());
    for id in 1..=3 {
        let new = Some(entry(one, id, id, [false; 2]));
        let change = index.change(one, rows.positions.get(&one), new).unwrap().unwrap();
        rows.step(&mut index, &[change], id * REUSE_AFTER_MS);
        versions.push(index.clone());
    }
    assert_eq!(versions[0].entry(rows.positions.get(&one)), Err(Outdated));
    assert_eq!(rows.list(&versions[0], everything()), Err(Outdated));

    let mut rebuilt = Index::begin(9, Cursor::new(0, []));
    assert_eq!(rebuilt.entry(rows.positions.get(&one)), Ok(None));
    let addition = rebuilt.addition(entry(one, 4, 4, [false; 2]));
    rows.step(&mut rebuilt, &[addition], 0);
    assert_eq!(index.entry(rows.positions.get(&one)), Err(Outdated));
}

#[test]
fn messages_in_old_conversations_rewrite_only_the_newest_page_and_a_filter_skips_pages() {
    let (mut index, mut rows) = (Index::begin(1, Cursor::new(0, [])), Rows::default());
    let old = |id| index.addition(entry(conversation(id), id, 0, [false, id == 7]));
    let additions: Vec<_> = (0..10 * PAGE_ITEMS as u64 + 1).map(old).collect();
    assert_eq!(rows.step(&mut index, &additions, 0), 11);
    let moved = (0..10).map(|page| conversation(page * PAGE_ITEMS as u64)).map(|one| {
        let new = Some(entry(one, 9999, 1, [false; 2]));
        index.change(one, rows.positions.get(&one), new).unwrap().unwrap()
    });
    let moved: Vec<_> = moved.collect();
    assert_eq!(rows.step(&mut index, &moved, 0), 1);
    let pinned = Selection { filter: Filter::new(None, None, Some(true)), ..everything() };
    assert_eq!(index.pages(pinned).count(), 1);
}

#[test]
fn a_filter_admits_exactly_the_classes_that_it_names() {
    let filter = Filter::new(Some(false), None, Some(true));
    for bits in 0..8 {
        let [archived, unread, pinned] = [1, 2, 4].map(|bit| bits & bit != 0);
        assert_eq!(filter.admits(Class::new(archived, unread, pinned)), !archived && pinned);
    }
}

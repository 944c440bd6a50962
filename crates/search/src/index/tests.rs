//! The files against the plain matching of the same documents.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use tidings_protocol::search::SearchOrder;

use super::*;
use crate::{
    document::Document,
    lookup::{Best, Lookup, Rank, ScopeMap},
    text::{
        query::Query,
        words::{fold, words_of},
    },
};

const WORDS: [&str; 12] = ["a", "ab", "abc", "b", "ba", "cat", "é", "会", "议", "会议", "，", "🎉"];

fn text(rng: &mut StdRng, most: usize) -> String {
    let count = rng.random_range(1..=most);
    Vec::from_iter((0..count).map(|_| *WORDS.choose(rng).unwrap())).join(" ")
}

fn document(rng: &mut StdRng, seq: u64) -> Document {
    let words = fold(&text(rng, 8));
    Document {
        conversation: rng.random_range(0..20),
        seq,
        time: rng.random_range(0..2000),
        sender: Some(rng.random_range(0..3)),
        has: Vec::new(),
        length: words_of(&words).count() as u8,
        words,
    }
}

fn lookup(rng: &mut StdRng) -> Lookup {
    let query = match rng.random_range(0..6) {
        0 => format!("\"{}\" {}", text(rng, 3), text(rng, 1)),
        1 => format!("-\"{}\" {}", text(rng, 2), text(rng, 2)),
        2 => text(rng, 3).replace(' ', "_"),
        _ => text(rng, 3),
    };
    Lookup {
        query: Query::parse(&query),
        sender: rng.random_bool(0.2).then_some(1),
        has: None,
        times: if rng.random_bool(0.3) { 700..1500 } else { 0..u64::MAX },
        order: *[SearchOrder::Newest, SearchOrder::Relevance].choose(rng).unwrap(),
        below: None,
        count: rng.random_range(1..40),
        is_strict: true,
    }
}

#[test]
fn the_files_give_the_same_pages_as_a_scan() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(21));
    let index = Index::create(&folder.path().join("0"), 0).unwrap();
    let mut all: Vec<Document> = Vec::new();
    for round in 0..10 {
        let mut removals = Removals::default();
        all.sample(&mut rng, 20).for_each(|one| removals.add(one.conversation, one.seq));
        removals.add_through(round, round * 100);
        all.retain(|one| !removals.contains(one.conversation, one.seq));
        let added = Vec::from_iter((1..=400).map(|seq| document(&mut rng, round * 400 + seq)));
        index.write(removals, &Vec::from_iter(&added), "").unwrap();
        all.extend(added);
        index.merge_some().unwrap();
    }
    let (snapshot, mut found) = (index.snapshot(), 0);
    assert_eq!(snapshot.messages, all.len() as u64);
    for _ in 0..300 {
        let (mut lookup, conversations) = (lookup(&mut rng), *[1, 2, 20].choose(&mut rng).unwrap());
        let scope = ScopeMap::new(&(0..conversations).map(|key| (key, key % 3 * 500)).collect());
        for _page in 0..2 {
            let mut best = Best::new(&lookup);
            for one in all.iter().filter(|one| scope.includes(one.conversation, || one.seq)) {
                if lookup.matches(one) {
                    best.offer(Rank::of(one, &lookup));
                }
            }
            let expected = best.finish();
            assert_eq!(snapshot.search(&lookup, &scope).unwrap(), expected, "{:?}", lookup.query);
            (found, lookup.below) = (found + expected.ranks.len(), expected.more_below);
        }
    }
    assert!(found > 5000, "{found}");
}

#[test]
fn near_misses_of_a_phrase_are_no_candidates() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(2));
    let index = Index::create(&folder.path().join("0"), 0).unwrap();
    let long = "a b ".repeat(20);
    let one = |seq| {
        let end = if seq % 5000 == 1 { "user_id" } else { "id user x" };
        Document { time: seq, words: fold(&format!("{long}{end}")), ..document(&mut rng, seq) }
    };
    let all = Vec::from_iter((1..=6000).map(one));
    index.write(Removals::default(), &Vec::from_iter(&all), "").unwrap();
    let scope = ScopeMap::new(&(0..20).map(|key| (key, 0)).collect());
    for query in ["user_id", "user_i", &format!("\"{long}user\""), &format!("a -\"{long}id\"")] {
        let (query, order) = (Query::parse(query), SearchOrder::Newest);
        let lookup =
            Lookup { query, order, sender: None, times: 0..u64::MAX, count: 9, ..lookup(&mut rng) };
        let found = index.snapshot().search(&lookup, &scope).unwrap().ranks;
        assert_eq!(
            Vec::from_iter(found.iter().map(|rank| rank.seq)),
            [5001, 1],
            "{:?}",
            lookup.query
        );
    }
}

#[test]
fn a_prefix_of_too_many_words_to_check_loses_no_match() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(3));
    let index = Index::create(&folder.path().join("0"), 0).unwrap();
    let ids = String::from_iter((0..open_ends::MOST_WORDS).map(|number| format!(" z{number}")));
    let texts = [(1, format!("{ids} error ")), (2, " error zz ".into())];
    let all = texts.map(|(seq, words)| Document {
        time: seq,
        conversation: 0,
        words,
        ..document(&mut rng, seq)
    });
    index.write(Removals::default(), &all.each_ref(), "").unwrap();
    let (query, order) = (Query::parse("error.z"), SearchOrder::Newest);
    let lookup = Lookup { query, order, sender: None, times: 0..9, count: 9, ..lookup(&mut rng) };
    let found = index.snapshot().search(&lookup, &ScopeMap::new(&vec![(0, 0)])).unwrap().ranks;
    assert_eq!(Vec::from_iter(found.iter().map(|rank| rank.seq)), [2, 1]);
}

#[test]
fn damage_to_any_file_is_noticed_on_opening() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(1));
    let path = folder.path().join("0");
    Index::create(&path, 0)
        .unwrap()
        .write(Removals::default(), &[&document(&mut rng, 1)], "s")
        .unwrap();
    let opens = || matches!(Index::open(&path, 0), Ok(Some((_, state))) if state == "s");
    let files = Vec::from_iter(std::fs::read_dir(&path).unwrap().map(|file| file.unwrap().path()));
    for file in files.iter().filter(|file| file.extension().unwrap() != "lock") {
        let whole = std::fs::read(file).unwrap();
        let flipped = [&[!whole[0]], &whole[1..]].concat();
        for damaged in [&flipped[..], &whole[..whole.len() / 2], &whole[whole.len() - 6..], &[]] {
            std::fs::write(file, damaged).unwrap();
            assert!(!opens(), "{file:?}");
        }
        std::fs::remove_file(file).unwrap();
        assert!(!opens(), "{file:?}");
        std::fs::write(file, whole).unwrap();
        assert!(opens(), "{file:?}");
    }
}

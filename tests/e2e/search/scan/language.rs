//! Generated texts and queries, and what it means that one matches the other.
//!
//! Each word is listed with its spellings, so nothing here folds or splits text as the server does.

use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};

/// The first spelling of each word is the plain one. Several words begin others.
#[rustfmt::skip]
const SPACED: &[&[&str]] = &[
    &["meet", "Meet", "ＭＥＥＴ"], &["meeting", "MEETING"], &["me", "Me"], &["budget", "Budget"],
    &["cafe", "Café", "cafe\u{301}"], &["cafeteria", "cafétéria"], &["strasse", "Straße"],
    &["uber", "Über"], &["42", "４２"], &["420"], &["viet", "Việt"], &["мир", "МИР"],
    &["мирно", "Мирно"], &["καλημερα", "Καλημέρα"], &["كتاب", "كِتَاب"], &["שלום"], &["कमल"],
];

/// The words of scripts without spaces, in the units that a query may pick out. Some end as others
/// begin, so that joined words hold a third.
#[rustfmt::skip]
const UNSPACED: &[&[&str]] = &[
    &["東", "京"], &["京", "都"], &["都", "会"], &["会", "議", "室"], &["議", "会"], &["テ", "ス", "ト"],
    &["학", "교"], &["교", "실"], &["ประชุม"], &["เวลา"], &["🎉"],
];

const GAPS: [&str; 6] = [" ", " ", " ", ", ", "! ", "\n"];

#[derive(Clone, Debug)]
struct Unit {
    plain: &'static str,
    is_spaced: bool,
    /// Whether nothing stands between it and the unit before.
    is_joined: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Text {
    pub written: String,
    units: Vec<Unit>,
}

impl Text {
    pub fn random(random: &mut StdRng) -> Self {
        let mut text = Self::default();
        for _ in 0..random.random_range(1..8) {
            let is_spaced = random.random_bool(0.6);
            let may_join = text.units.last().is_some_and(|last| !last.is_spaced || !is_spaced);
            let is_joined = may_join && random.random_bool(0.6);
            if !is_joined && !text.units.is_empty() {
                text.written += GAPS.choose(random).unwrap();
            }
            if is_spaced {
                let spellings = SPACED.choose(random).unwrap();
                text.written += spellings.choose(random).unwrap();
                text.units.push(Unit { plain: spellings[0], is_spaced, is_joined });
            } else {
                for (at, plain) in UNSPACED.choose(random).unwrap().iter().enumerate() {
                    text.written += plain;
                    text.units.push(Unit { plain, is_spaced, is_joined: is_joined || at > 0 });
                }
            }
        }
        text
    }

    fn has(&self, term: &Term, reading: Reading) -> bool {
        self.units.windows(term.units.len()).any(|window| {
            window.iter().zip(&term.units).enumerate().all(|(at, (have, want))| {
                let is_apart = at > 0 && want.is_joined != have.is_joined;
                let is_same = match term.prefix {
                    Some(prefix) => have.plain.starts_with(prefix),
                    None => have.plain == want.plain,
                };
                is_same && (reading == Reading::Loose || !is_apart)
            })
        })
    }
}

/// The manual leaves open whether `京都` is in `東京 都会`. A search must find what matches either
/// way, and may find what matches one way.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Strict,
    Loose,
}

/// A word, a run of characters or a phrase.
struct Term {
    units: Vec<Unit>,
    prefix: Option<&'static str>,
}

impl Term {
    /// Some neighbouring units of the text, and how a user might type them.
    fn from(text: &Text, is_last: bool, random: &mut StdRng) -> (Self, String) {
        let length = *[1, 1, 1, 2, 2, 3].choose(random).unwrap();
        let units = text.units.iter().skip(random.random_range(0..text.units.len())).take(length);
        let mut term = Self { units: units.cloned().collect(), prefix: None };
        let mut typed = String::new();
        for (at, unit) in term.units.iter().enumerate() {
            if at > 0 && !unit.is_joined {
                typed += " ";
            }
            let spellings = SPACED.iter().find(|spellings| spellings[0] == unit.plain);
            typed += spellings.map_or(unit.plain, |spellings| spellings.choose(random).unwrap());
        }
        match term.units.as_slice() {
            [word] if word.is_spaced && is_last && random.random_bool(0.8) => {
                let cuts = Vec::from_iter(word.plain.char_indices().map(|(at, _)| at));
                let cut = *cuts.choose(random).unwrap();
                if cut > 0 {
                    typed = word.plain[..cut].to_owned();
                }
                term.prefix = Some(if cut > 0 { &word.plain[..cut] } else { word.plain });
            }
            [.., last] if typed.contains(' ') || last.is_spaced && is_last => {
                typed = format!("\"{typed}\"");
            }
            _ => {}
        }
        (term, typed)
    }
}

pub struct Query {
    pub typed: String,
    wanted: Vec<Term>,
    excluded: Option<Term>,
}

impl Query {
    /// A query whose words are from this text, so that it often finds something.
    pub fn about(text: &Text, random: &mut StdRng) -> Self {
        let mut typed = Vec::new();
        let excluded = random.random_bool(0.3).then(|| {
            let (term, words) = Term::from(&Text::random(random), false, random);
            typed.push(format!("-{words}"));
            term
        });
        let count = random.random_range(1..=2);
        let wanted = Vec::from_iter((1..=count).map(|number| {
            let (term, words) = Term::from(text, number == count, random);
            typed.push(words);
            term
        }));
        Self { typed: typed.join(" "), wanted, excluded }
    }

    pub fn matches(&self, text: &Text, reading: Reading) -> bool {
        let opposite = if reading == Reading::Strict { Reading::Loose } else { Reading::Strict };
        self.wanted.iter().all(|term| text.has(term, reading))
            && !self.excluded.as_ref().is_some_and(|term| text.has(term, opposite))
    }
}

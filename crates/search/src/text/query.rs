//! What a user typed, and how well a text matches it.

use std::ops::Range;

use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::words::{can_grow, fold, words_and_gaps, words_of};

const QUOTES: [char; 12] = ['"', '＂', '“', '”', '„', '‟', '«', '»', '「', '」', '『', '』'];
const MINUS: [char; 3] = ['-', '－', '−'];
/// Chinese and Japanese use these where others would add a space.
const CLAUSE_ENDS: [char; 6] = ['，', '、', '。', '；', '！', '？'];

/// BM25's constants. Its other inputs describe the whole index, so they would tell a user about
/// messages that they may not read. They are left out, and the usual length is fixed.
const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.75;
const USUAL_LENGTH: f32 = 12.0;
/// A score is below this, unless the words are in the typed order, which adds it.
pub const IN_ORDER_BONUS: u32 = 1_000_000;

/// Folded words that must follow one another. It has no last space if its last word is a prefix.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Phrase(String);

impl Phrase {
    /// Its words and gaps, without a prefix.
    pub fn whole_words(&self) -> impl Iterator<Item = &str> {
        words_and_gaps(self.0.rsplit_once(' ').map_or("", |(whole, _)| whole))
    }

    pub fn prefix(&self) -> Option<&str> {
        self.0.rsplit(' ').next().filter(|last| !last.is_empty())
    }

    /// The ranges of a folded string at which the phrase's words begin.
    pub fn find_in<'a>(&'a self, folded: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        let (finder, mut from) = (memmem::Finder::new(&self.0), 0);
        std::iter::from_fn(move || {
            let start = from + finder.find(folded.as_bytes().get(from..)?)?;
            // The space after one match may be the one before the next.
            from = start + self.0.trim_end().len().max(1);
            Some(start..from)
        })
    }

    fn is_in(&self, folded: &str) -> bool {
        folded.contains(&self.0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Query {
    pub required: Vec<Phrase>,
    pub excluded: Vec<Phrase>,
    /// Each word of the required phrases, once.
    pub words: Vec<String>,
    /// The words of the required phrases in the typed order, if there are several phrases.
    pub in_order: Option<Phrase>,
}

impl Query {
    pub fn parse(text: &str) -> Self {
        let (mut query, mut typed) = (Self::default(), String::new());
        let is_gap = |letter: char| letter.is_whitespace() || CLAUSE_ENDS.contains(&letter);
        let mut rest = text.trim_matches(is_gap);
        while !rest.is_empty() {
            let unsigned = rest.strip_prefix(MINUS).filter(|rest| !rest.starts_with(MINUS));
            let (is_excluded, start) = (unsigned.is_some(), unsigned.unwrap_or(rest));
            let (part, is_closed);
            (part, rest, is_closed) = match start.strip_prefix(QUOTES) {
                Some(quoted) => match quoted.split_once(QUOTES) {
                    Some((part, rest)) => (part, rest, true),
                    None => (quoted, "", false),
                },
                None => {
                    let end = start.find(|letter| is_gap(letter) || QUOTES.contains(&letter));
                    let (part, rest) = start.split_at(end.unwrap_or(start.len()));
                    (part, rest, false)
                }
            };
            rest = rest.trim_start_matches(is_gap);
            let mut folded = fold(part);
            let Some(last) = words_of(&folded).last() else { continue };
            if is_excluded {
                query.excluded.push(Phrase(folded));
                continue;
            }
            typed.push_str(part);
            query.words.extend(words_of(&folded).map(str::to_owned));
            // Punctuation after a word, as in `c++`, shows that it is finished. A `*` does not.
            let stem = part.trim_end_matches('*');
            let is_unfinished = || fold(&format!("{stem}a")).ends_with(&format!("{last}a "));
            if rest.is_empty() && !is_closed && can_grow(last) && is_unfinished() {
                folded.pop();
            }
            typed.push(' ');
            query.required.push(Phrase(folded));
        }
        query.in_order = (query.required.len() > 1).then(|| Phrase(fold(&typed)));
        for phrases in [&mut query.required, &mut query.excluded] {
            phrases.sort();
            phrases.dedup();
        }
        query.words.sort();
        query.words.dedup();
        query
    }

    /// The phrase that has a prefix after other words, and that prefix.
    pub fn open_phrase(&self) -> Option<(&Phrase, &str)> {
        let mut phrases = self.required.iter().filter(|one| one.whole_words().next().is_some());
        phrases.find_map(|phrase| Some((phrase, phrase.prefix()?)))
    }

    pub fn matches(&self, folded: &str) -> bool {
        self.required.iter().all(|phrase| phrase.is_in(folded))
            && !self.excluded.iter().any(|phrase| phrase.is_in(folded))
    }

    /// The relevance of a text that matches.
    pub fn score(&self, folded: &str, length: u8) -> u32 {
        let mut counts = vec![0; self.words.len()];
        for word in words_of(folded) {
            if let Ok(at) = self.words.binary_search_by(|own| own.as_str().cmp(word)) {
                counts[at] += 1;
            }
        }
        let is_in_order = self.in_order.as_ref().is_some_and(|phrase| phrase.is_in(folded));
        word_score(counts.into_iter(), length) + if is_in_order { IN_ORDER_BONUS } else { 0 }
    }
}

/// `counts` says how often a text of `length` words has each word of the query. A word that it
/// lacks has matched as a prefix, which counts for less than a whole word.
pub fn word_score(counts: impl ExactSizeIterator<Item = u32>, length: u8) -> u32 {
    let damping =
        SATURATION * (1.0 - LENGTH_WEIGHT + f32::from(length) * (LENGTH_WEIGHT / USUAL_LENGTH));
    let scale = IN_ORDER_BONUS as f32 / counts.len().max(1) as f32;
    let weights = counts.map(|count| (count as f32).max(0.25)).map(|n| n / (n + damping));
    (weights.sum::<f32>() * scale) as u32
}

/// How often a text must have each of a query's `words` for [`word_score`] to reach `score`.
pub fn least_count(words: usize, score: u32) -> u32 {
    let best_with = |count: u8| {
        let counts = (0..words).map(|word| if word == 0 { count.into() } else { u32::MAX });
        // The words are summed in another order here, which may round the other way.
        word_score(counts, count.max(1)) + words as u32
    };
    (0..u8::MAX).find(|count| best_with(*count) >= score).unwrap_or(u8::MAX).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_finds_what_a_reader_would_expect() {
        for (text, found_by, not_by) in [
            (
                "The budget meeting, at 10",
                &[
                    "meeting budget",
                    "budget mee",
                    " BUDG ",
                    "budg*",
                    "\"budget meeting\"",
                    "“meeting at",
                    "b",
                ][..],
                &["mee budget", "udget", "\"meeting budget\"", "\"budget mee\"", "budg -x"][..],
            ),
            (
                "first draft of e-mail",
                &[
                    "first -dra",
                    "first -\"draft first\"",
                    "e-ma",
                    "first - draft",
                    "--first",
                    "of\"",
                ],
                &["first -draft", "of -«first draft»", "mail-e", "first －draft"],
            ),
            ("c++ compiler", &["c++", "comp", "(compiler)* -"], &["co++", "comp."]),
            (
                "明天开会，你好",
                &["开会", "会", "你好 明天", "开会，明天", "「开会 你好」"],
                &["会开", "会你", "明 -你"],
            ),
            ("학교에서 만나요", &["학교", "에서 만나"], &["하"]),
            ("がっこう", &["がっ"], &["かっ", "ガッ"]),
        ] {
            for query in found_by {
                assert!(Query::parse(query).matches(&fold(text)), "{query} should find {text}");
            }
            for query in not_by {
                assert!(!Query::parse(query).matches(&fold(text)), "{query} should miss {text}");
            }
        }
    }

    #[test]
    fn punctuation_alone_has_no_words() {
        for query in ["", " ", "\"", "\"\"", "-", "-\"", "*", "((", "\\", "\0", "。"] {
            assert_eq!(Query::parse(query), Query::default(), "{query}");
        }
    }

    #[test]
    fn the_typed_order_and_then_short_whole_matches_are_the_most_relevant() {
        let score =
            |text: &str| Query::parse("red car").score(&fold(text), text.split(' ').count() as u8);
        let scores = ["a big old red car", "car red", "a car is red", "a cart is red"].map(score);
        assert!(scores.is_sorted_by(|a, b| a > b), "{scores:?}");
    }
}

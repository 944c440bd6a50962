//! Made-up names and titles, what people type to find them, and which of them should match.

use std::{collections::BTreeSet, ops::Range};

use anyhow::Result;
use rand::{RngExt, SeedableRng, rngs::SmallRng, seq::SliceRandom};

use crate::zipf;

const VOCABULARY: usize = 50_000;
/// With this, the commonest word is in one text of twenty.
const WORD_SKEW: f64 = 0.8;
/// With this, one word in six begins with the commonest letter.
const LETTER_SKEW: f64 = 0.6;
const CONSONANTS: &[u8] = b"msjlrkdbtnchgpvfwz";
const VOWELS: &[u8] = b"aeiou";
const UNUSED_LETTER: char = 'q';

/// Texts of two words each, known by their numbers.
pub struct Texts {
    /// Sorted, so that the words with the same start are neighbours.
    vocabulary: Vec<String>,
    texts: Vec<[usize; 2]>,
}

#[derive(Clone, Copy)]
pub enum Typing {
    /// So many letters of either word.
    Letters(usize),
    /// The first word, and up to three letters of the second.
    TwoWords,
    /// Up to three letters of a word, and then a word that nobody has. Many texts match by half.
    NoMatch,
}

pub struct Typed {
    pub text: String,
    /// For each typed word, the part of the vocabulary that begins with it.
    words: Vec<Range<usize>>,
}

impl Texts {
    pub fn generate(count: u32) -> Result<Self> {
        let mut random = SmallRng::seed_from_u64(0);
        let consonant = zipf::by_rank(0..CONSONANTS.len() as u32, LETTER_SKEW)?;
        let mut vocabulary = BTreeSet::new();
        while vocabulary.len() < VOCABULARY {
            let syllables = (0..random.random_range(3..=5)).flat_map(|_| {
                [CONSONANTS[random.sample(&consonant)], VOWELS[random.random_range(..VOWELS.len())]]
            });
            vocabulary.insert(String::from_iter(syllables.map(char::from)));
        }
        let mut ranks = Vec::from_iter(0..VOCABULARY as u32);
        ranks.shuffle(&mut random);
        let word = zipf::by_rank(ranks.into_iter(), WORD_SKEW)?;
        let texts = (0..count).map(|_| [random.sample(&word), random.sample(&word)]).collect();
        Ok(Self { vocabulary: Vec::from_iter(vocabulary), texts })
    }

    /// The text with capitals, and with accents in every tenth word. Nobody types either.
    pub fn written(&self, number: u32) -> String {
        let words = self.texts[number as usize].map(|word| {
            let (first, rest) = self.vocabulary[word].split_at(1);
            let rest = if word.is_multiple_of(10) { &rest.replace('e', "é") } else { rest };
            first.to_uppercase() + rest
        });
        words.join(" ")
    }

    /// What somebody types who looks for one of the first `among` texts.
    pub fn type_one(&self, typing: Typing, among: u32, random: &mut SmallRng) -> Typed {
        let words = self.texts[random.random_range(..among as usize)];
        let [first, second] = words.map(|word| self.vocabulary[word].as_str());
        let (either, few) =
            (if random.random() { first } else { second }, random.random_range(1..=3));
        let text = match typing {
            Typing::Letters(count) => either[..count].to_owned(),
            Typing::TwoWords => format!("{first} {}", &second[..few]),
            Typing::NoMatch => format!("{} {UNUSED_LETTER}", &either[..few]),
        };
        let words = text.split(' ').map(|start| {
            let from = self.vocabulary.partition_point(|word| word.as_str() < start);
            from..from + self.vocabulary[from..].partition_point(|word| word.starts_with(start))
        });
        Typed { words: words.collect(), text }
    }

    pub fn matches(&self, typed: &Typed, number: u32) -> bool {
        let text = &self.texts[number as usize];
        typed.words.iter().all(|words| text.iter().any(|word| words.contains(word)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_matches_what_was_typed_for_it_and_another_does_not() {
        let (texts, mut random) = (Texts::generate(2).unwrap(), SmallRng::seed_from_u64(0));
        for (typing, expected) in [
            (Typing::Letters(6), [true, false]),
            (Typing::TwoWords, [true, false]),
            (Typing::NoMatch, [false, false]),
        ] {
            let typed = texts.type_one(typing, 1, &mut random);
            assert_eq!([0, 1].map(|number| texts.matches(&typed, number)), expected);
        }
    }
}

//! Made-up words that are as long, and begin as unevenly, as those of a real language.

use std::collections::HashSet;

use anyhow::Result;
use rand::{RngExt, SeedableRng, distr::weighted::WeightedIndex, rngs::SmallRng};

use crate::zipf;

/// How often English words begin with each letter from `a` to `z`, in a thousand.
const INITIALS: [u32; 26] = [
    57, 60, 94, 61, 39, 41, 33, 37, 39, 11, 10, 31, 56, 22, 25, 77, 5, 60, 110, 50, 29, 15, 27, 1,
    4, 2,
];
/// How often each letter occurs in English, in a thousand.
const LETTERS: [u32; 26] = [
    82, 15, 28, 43, 127, 22, 20, 61, 70, 2, 8, 40, 24, 67, 75, 19, 1, 60, 63, 91, 28, 10, 24, 2,
    20, 1,
];
/// With this, a million words have about eight letters each, and those of a text about five.
const LETTERS_PER_LOG_RANK: f64 = 0.45;
const FIRST_HAN: char = '一';
/// About so many characters are in everyday use.
const HAN_CHARACTERS: u32 = 3500;
const HAN_SKEW: f64 = 0.8;

/// Distinct words, the commonest first.
pub struct Vocabulary {
    pub words: Vec<String>,
    ranks: WeightedIndex<f64>,
}

impl Vocabulary {
    pub fn latin(count: u32) -> Result<Self> {
        let (initials, letters) = (WeightedIndex::new(INITIALS)?, WeightedIndex::new(LETTERS)?);
        Self::generate(count, |rank, random| {
            let least = 1.0 + LETTERS_PER_LOG_RANK * f64::from(rank + 2).ln();
            let length = (least + random.random_range(0.0..3.0)) as usize;
            let weights = (0..length).map(|at| if at == 0 { &initials } else { &letters });
            weights.map(|weights| char::from(b'a' + random.sample(weights) as u8)).collect()
        })
    }

    pub fn chinese(count: u32) -> Result<Self> {
        let characters = Vec::from_iter((FIRST_HAN..).take(HAN_CHARACTERS as usize));
        let ranks = zipf::by_rank(0..HAN_CHARACTERS, HAN_SKEW)?;
        Self::generate(count, |_, random| {
            let length = [1, 2, 2, 2, 3][random.random_range(..5usize)];
            (0..length).map(|_| characters[random.sample(&ranks)]).collect()
        })
    }

    fn generate(count: u32, invent: impl Fn(u32, &mut SmallRng) -> String) -> Result<Self> {
        let mut random = SmallRng::seed_from_u64(0);
        let (mut words, mut known) = (Vec::new(), HashSet::new());
        while words.len() < count as usize {
            let word = invent(words.len() as u32, &mut random);
            if known.insert(word.clone()) {
                words.push(word);
            }
        }
        Ok(Self { words, ranks: zipf::by_rank(0..count, 1.0)? })
    }

    /// The rank of a word that is chosen by Zipf's law.
    pub fn choose(&self, random: &mut SmallRng) -> usize {
        random.sample(&self.ranks)
    }
}

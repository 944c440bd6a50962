//! Each message's text, worked out from its number so that none has to be kept.

use anyhow::Result;
use rand::{RngExt, SeedableRng, rngs::SmallRng};

use super::vocabulary::Vocabulary;

pub const USUAL_WORDS: u32 = 1_000_000;
/// A smaller vocabulary would have no words that are clearly rare.
pub const FEWEST_WORDS: i64 = 1000;
const CHINESE_SHARE: f64 = 0.05;
/// Most messages are short and a few are long. With the first word, the mean is ten.
const MEAN_FURTHER_WORDS: f64 = 9.5;

pub struct Corpus {
    pub latin: Vocabulary,
    chinese: Vocabulary,
}

pub struct Text<'a> {
    pub is_chinese: bool,
    pub words: Vec<Word<'a>>,
}

#[derive(Clone, Copy)]
pub struct Word<'a> {
    pub rank: usize,
    pub letters: &'a str,
}

impl Corpus {
    pub fn new(words: u32) -> Result<Self> {
        let chinese = Vocabulary::chinese((f64::from(words) * CHINESE_SHARE) as u32)?;
        Ok(Self { latin: Vocabulary::latin(words)?, chinese })
    }

    pub fn text(&self, number: u64) -> Text<'_> {
        let mut random = SmallRng::seed_from_u64(number);
        let is_chinese = random.random_bool(CHINESE_SHARE);
        let vocabulary = if is_chinese { &self.chinese } else { &self.latin };
        let further = -MEAN_FURTHER_WORDS * (1.0 - random.random::<f64>()).ln();
        let ranks = (0..=further as usize).map(|_| vocabulary.choose(&mut random));
        let words = ranks.map(|rank| Word { rank, letters: &vocabulary.words[rank] });
        Text { is_chinese, words: words.collect() }
    }

    /// The number is not searched. It tells which message a hit is.
    pub fn body(&self, number: u64) -> String {
        let text = self.text(number);
        format!(r#"{{"text":"{}","number":{number}}}"#, text.join(&text.words))
    }
}

impl Text<'_> {
    /// Writes some of its words as its script does.
    pub fn join(&self, words: &[Word<'_>]) -> String {
        let letters = Vec::from_iter(words.iter().map(|word| word.letters));
        letters.join(if self.is_chinese { "" } else { " " })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_have_about_ten_words_and_some_are_chinese_without_spaces() {
        let corpus = Corpus::new(1000).unwrap();
        let texts = Vec::from_iter((0..4000).map(|number| corpus.text(number)));
        let words: usize = texts.iter().map(|text| text.words.len()).sum();
        assert!((38_000..42_000).contains(&words), "{words}");
        let chinese = Vec::from_iter(texts.iter().filter(|text| text.is_chinese));
        assert!((150..250).contains(&chinese.len()), "{}", chinese.len());
        assert!(chinese.iter().all(|text| !text.join(&text.words).contains(|c| c < '一')));
    }
}

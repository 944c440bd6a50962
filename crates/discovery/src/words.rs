//! Matching the starts of words, whatever their case or accents.

use tidings_schema::letters::{plain_letters, plain_spelling};

use crate::sketch::Sketch;

/// The folded words of a name or a title, with one space between them.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Words {
    text: Box<str>,
    pub sketch: Sketch,
}

impl Words {
    pub fn new(text: &str) -> Self {
        let mut words = fold(text);
        // "O'Brien" is found by "bri" and by "obri".
        for word in text.split_whitespace().filter(|word| word.contains(APOSTROPHES)) {
            words.extend(fold(&word.replace(APOSTROPHES, "")));
        }
        // A Korean given name follows the family name's one syllable without a space.
        let is_syllable = |letter| ('가'..='힣').contains(&letter);
        words.extend(
            text.trim_start()
                .strip_prefix(is_syllable)
                .filter(|rest| rest.starts_with(is_syllable))
                .and_then(|rest| fold(rest).into_iter().next()),
        );
        Self { text: words.join(" ").into(), sketch: Sketch::of(&words) }
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.text.split_ascii_whitespace()
    }
}

fn fold(text: &str) -> Vec<String> {
    let mut folded = String::with_capacity(text.len());
    for letter in plain_letters(text) {
        match letter {
            _ if let Some(letters) = plain_spelling(letter) => folded.push_str(letters),
            // Katakana counts as hiragana, in which it is typed first.
            '\u{30a1}'..='\u{30f6}' => folded.extend([
                ' ',
                char::from_u32(u32::from(letter) - 0x60).unwrap_or(letter),
                ' ',
            ]),
            _ if stands_alone(letter) => folded.extend([' ', letter, ' ']),
            _ if letter.is_alphanumeric() => folded.push(letter),
            _ => folded.push(' '),
        }
    }
    folded.split_whitespace().map(str::to_owned).collect()
}

const APOSTROPHES: [char; 2] = ['\'', '’'];

/// Chinese and Japanese have no spaces between words, so each character is one, as is an emoji.
fn stands_alone(letter: char) -> bool {
    matches!(letter,
        '\u{2600}'..='\u{27bf}' | '\u{3041}'..='\u{3096}' | '\u{30a1}'..='\u{30fa}'
        | '\u{3400}'..='\u{9fff}' | '\u{1f000}'..='\u{1faff}' | '\u{20000}'..='\u{323af}')
}

/// What a user has typed. Each of its words must begin some word of a match.
pub struct Query {
    /// Longest first, since a long word rules out the most.
    words: Vec<String>,
    sketch: Sketch,
    /// Blank text matches everything, but text that is all punctuation matches nothing.
    is_blank: bool,
}

impl Query {
    pub fn new(text: &str) -> Self {
        let mut words = fold(&text.replace(APOSTROPHES, ""));
        words.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        words.dedup();
        Self { sketch: Sketch::of(&words), words, is_blank: text.trim().is_empty() }
    }

    /// False if a text with this sketch cannot match.
    pub fn may_match(&self, text: Sketch) -> bool {
        text.may_have(self.sketch)
    }

    pub fn matches(&self, text: &Words) -> bool {
        let begins_a_word =
            |start: &String| text.iter().any(|word| word.starts_with(start.as_str()));
        let has_words = !self.words.is_empty() && self.may_match(text.sketch);
        self.is_blank || (has_words && self.words.iter().all(begins_a_word))
    }

    /// Every match has a word that begins with this. `None` if nothing can match.
    pub fn longest_word(&self) -> Option<&str> {
        self.words.first().map(String::as_str).or(self.is_blank.then_some(""))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_start_of_any_word_matches_whatever_its_case_or_accents() {
        for (name, found_by, not_by) in [
            (
                "José García-Márquez",
                &["jose", "GAR", "marq", "már", "m j", "Jose\u{301}", " ", "@jo"][..],
                &["ose", "joses", "j x", "%"][..],
            ),
            ("Søren Łukasz Straße", &["sor", "luk", "STRASS", "straß"], &["ren"]),
            ("Conan O’Brien", &["bri", "obri", "o'b", "O’Brien", "o brien"], &["rien"]),
            ("İpek Işık", &["ipek", "isik", "IŞ"], &["pek"]),
            ("Οδυσσέας", &["οδυσσεασ", "ΟΔΥΣ"], &["δυσ"]),
            ("王小明", &["王", "小明"], &["大"]),
            ("김민수", &["김", "기", "김민", "민수"], &["박"]),
            ("タロウ", &["たろう", "ﾀﾛ"], &["じ"]),
            ("مُحَمَّد", &["محم"], &["حمد"]),
            ("Ｆｕｌｌ 𝓦𝓲𝓭𝓮 🎉", &["full", "wid", "🎉"], &["🎈"]),
        ] {
            let words = Words::new(name);
            for query in found_by {
                assert!(Query::new(query).matches(&words), "{query:?} should find {words:?}");
            }
            for query in not_by {
                assert!(!Query::new(query).matches(&words), "{query:?} should not find {words:?}");
            }
        }
    }
}

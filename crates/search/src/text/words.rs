//! Splits text into folded words.
//!
//! The result is one string with a space before and after each word, so a phrase is a substring of
//! it. In a script that is written without spaces each character is a word. Two of those that the
//! text keeps apart have two spaces between them, so that they do not count as one run.

use std::{ops::Range, str::SplitTerminator};

use icu_normalizer::ComposingNormalizerBorrowed;
use icu_properties::{
    CodePointMapData, CodePointSetData,
    props::{
        DefaultIgnorableCodePoint, EmojiModifier, ExtendedPictographic, GeneralCategory,
        GeneralCategoryGroup, LineBreak,
    },
};
use tidings_schema::letters::{plain_letters, plain_spelling};

/// Where a word is in the folded string, and where it came from in the text.
#[derive(Debug)]
pub struct Origin {
    pub folded_at: usize,
    pub source: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Letter,
    /// It belongs to the letter before it, as a vowel sign does.
    Mark,
    StandsAlone,
    Separator,
}

pub fn fold(text: &str) -> String {
    Folder::run(text, None)
}

pub fn fold_with_origins(text: &str) -> (String, Vec<Origin>) {
    let mut origins = Vec::new();
    (Folder::run(text, Some(&mut origins)), origins)
}

/// The words of a folded string.
pub fn words_of(folded: &str) -> impl Iterator<Item = &str> {
    folded.split(' ').filter(|word| !word.is_empty())
}

/// Its words, with an empty one for each extra space between two of them.
pub fn words_and_gaps(folded: &str) -> SplitTerminator<'_, char> {
    folded.trim_matches(' ').split_terminator(' ')
}

/// Whether a folded word is one that can have a longer form.
pub fn can_grow(word: &str) -> bool {
    word.chars().next().is_some_and(|letter| class_of(letter) == Class::Letter)
}

struct Folder<'a> {
    folded: String,
    origins: Option<&'a mut Vec<Origin>>,
    /// The class of the last word, and whether a separator has come since.
    last: Class,
    is_separated: bool,
}

impl<'a> Folder<'a> {
    fn run(text: &str, origins: Option<&'a mut Vec<Origin>>) -> String {
        let folded = String::with_capacity(text.len() + 2);
        let mut folder = Self { folded, origins, last: Class::Separator, is_separated: true };
        let mut letters = text.char_indices().peekable();
        while let Some((start, base)) = letters.next() {
            let flag_end = letters.next_if(|(_, next)| is_half_flag(*next) && is_half_flag(base));
            while letters.next_if(|(_, next)| extends(*next)).is_some() {}
            let end = letters.peek().map_or(text.len(), |(at, _)| *at);
            folder.add_cluster(base, &text[start..end], start..end);
            folder.folded.extend(flag_end.map(|(_, half)| half));
        }
        folder.folded + " "
    }

    /// A cluster is a character with the marks that follow it.
    fn add_cluster(&mut self, base: char, cluster: &str, source: Range<usize>) {
        let is_plain = matches!(base, '\0'..='\x7f' | '\u{4e00}'..='\u{9fff}' | '가'..='힣');
        if (is_plain && cluster.len() == base.len_utf8()) || is_emoji(base) {
            return self.add(base.to_ascii_lowercase(), &source);
        }
        // A symbol must not become letters that join the word beside it.
        if class_of(base) == Class::Separator && !is_invisible(base) {
            return self.add(' ', &source);
        }
        let plain = plain_letters(cluster).filter(|letter| !is_invisible(*letter));
        for letter in ComposingNormalizerBorrowed::new_nfc().normalize_iter(plain) {
            match plain_spelling(letter) {
                Some(letters) => letters.chars().for_each(|letter| self.add(letter, &source)),
                None => self.add(usual_form(letter), &source),
            }
        }
    }

    fn add(&mut self, letter: char, source: &Range<usize>) {
        let is_in_word = self.last == Class::Letter && !self.is_separated;
        match class_of(letter) {
            Class::Letter | Class::Mark if is_in_word => {
                if let Some(origin) = self.origins.as_mut().and_then(|all| all.last_mut()) {
                    origin.source.end = source.end;
                }
            }
            Class::Mark => return,
            Class::Separator => return self.is_separated = true,
            class => {
                let breaks_run =
                    self.is_separated && class == Class::StandsAlone && self.last == class;
                self.folded.push_str(if breaks_run { "  " } else { " " });
                if let Some(origins) = &mut self.origins {
                    origins.push(Origin { folded_at: self.folded.len(), source: source.clone() });
                }
                (self.last, self.is_separated) = (class, false);
            }
        }
        self.folded.push(letter);
    }
}

fn class_of(letter: char) -> Class {
    if letter.is_ascii() {
        return if letter.is_ascii_alphanumeric() { Class::Letter } else { Class::Separator };
    }
    // Lines may break between the characters of exactly those scripts that have no spaces to go by.
    let has_no_spaces = matches!(
        CodePointMapData::<LineBreak>::new().get(letter),
        LineBreak::Ideographic
            | LineBreak::ConditionalJapaneseStarter
            | LineBreak::Nonstarter
            | LineBreak::ComplexContext
            | LineBreak::H2
            | LineBreak::H3
            | LineBreak::JL
            | LineBreak::JV
            | LineBreak::JT
    );
    match (is_mark(letter), letter.is_alphanumeric()) {
        _ if is_emoji(letter) => Class::StandsAlone,
        (false, false) => Class::Separator,
        _ if has_no_spaces => Class::StandsAlone,
        (true, _) => Class::Mark,
        (false, true) => Class::Letter,
    }
}

/// Whether the character is part of the one before it. File names from macOS have Korean syllables
/// in parts, and half-width kana has its voicing marks apart.
fn extends(letter: char) -> bool {
    !letter.is_ascii()
        && (is_mark(letter)
            || is_invisible(letter)
            || matches!(letter, '\u{1160}'..='\u{11ff}' | '\u{ff9e}' | '\u{ff9f}')
            || CodePointSetData::new::<EmojiModifier>().contains(letter))
}

fn is_mark(letter: char) -> bool {
    GeneralCategoryGroup::Mark.contains(CodePointMapData::<GeneralCategory>::new().get(letter))
}

fn is_invisible(letter: char) -> bool {
    letter >= '\u{ad}' && CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(letter)
}

fn is_emoji(letter: char) -> bool {
    matches!(letter, '\u{2000}'..='\u{32ff}' | '\u{1f000}'..)
        && (CodePointSetData::new::<ExtendedPictographic>().contains(letter)
            || is_half_flag(letter))
}

fn is_half_flag(letter: char) -> bool {
    matches!(letter, '\u{1f1e6}'..='\u{1f1ff}')
}

/// Arabic and Persian keyboards give different characters for the same digits and letters.
fn usual_form(letter: char) -> char {
    match letter {
        '\u{660}'..='\u{669}' | '\u{6f0}'..='\u{6f9}' => char::from(b'0' + letter as u8 % 16),
        '\u{6a9}' => '\u{643}',
        '\u{649}' | '\u{6cc}' => '\u{64a}',
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_becomes_plain_words() {
        for (text, folded) in [
            ("", " "),
            ("?!", " "),
            ("Don't e-mail\tme_2", " don t e mail me 2 "),
            ("Cafe\u{301} CAFÉ Straße Œuvre", " cafe cafe strasse oeuvre "),
            ("İSTANBUL ılık ΟΔΟΣ οδός Ёж", " istanbul ilik οδοσ οδοσ еж "),
            ("ＡＢＣ１２ ﬁn 𝓦𝓲𝓭𝓮", " abc12 fin wide "),
            ("soft\u{ad}ware \u{200f}أَحْمَـد", " software احمد "),
            ("हिन्दी भाषा", " हिन्दी भाषा "),
            ("你好，世界", " 你 好  世 界 "),
            ("iPhone手机 和 Mac", " iphone 手 机  和 mac "),
            ("ｶﾞｽ か\u{3099}す コーヒー 人々", " ガ ス  が す  コ ー ヒ ー  人 々 "),
            ("\u{1112}\u{1161}\u{11a8}교", " 학 교 "),
            ("ที่นี่", " ท ี ่ น ี ่ "),
            ("ok👍🏽❤️ Foo™", " ok 👍 ❤ foo ™ "),
            ("🇩🇪🇸🇪🇫", " 🇩🇪 🇸🇪 🇫 "),
            ("١٢٩ ۰۴۵ \u{6a9}\u{6cc}", " 129 045 \u{643}\u{64a} "),
        ] {
            assert_eq!(fold(text), folded, "{text}");
        }
    }

    #[test]
    fn each_word_knows_its_source() {
        let text = "«Gru\u{308}ße» 👍🏽好";
        let (folded, origins) = fold_with_origins(text);
        let sources = Vec::from_iter(origins.iter().map(|one| &text[one.source.clone()]));
        assert_eq!(sources, ["Gru\u{308}ße", "👍🏽", "好"]);
        assert!(folded[origins[2].folded_at..].starts_with('好'));
    }
}

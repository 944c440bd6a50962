//! The plain form of letters, in which names and messages are compared.

use icu_normalizer::DecomposingNormalizerBorrowed;

/// In lower case, and without accents.
pub fn plain_letters(text: &str) -> impl Iterator<Item = char> {
    let decomposed = DecomposingNormalizerBorrowed::new_nfkd().normalize_iter(text.chars());
    decomposed.flat_map(char::to_lowercase).filter(|letter| !is_accent(*letter))
}

/// How people type a lower-case letter that Unicode does not take apart.
pub fn plain_spelling(letter: char) -> Option<&'static str> {
    Some(match letter {
        'ß' => "ss",
        'æ' => "ae",
        'œ' => "oe",
        'þ' => "th",
        'ø' => "o",
        'ł' => "l",
        'đ' | 'ð' => "d",
        'ħ' => "h",
        'ı' => "i",
        'ς' => "σ",
        _ => return None,
    })
}

/// The marks that people leave out when they type, and invisible characters.
fn is_accent(letter: char) -> bool {
    matches!(letter,
        '\u{ad}' | '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5bd}' | '\u{5bf}'..='\u{5c7}'
        | '\u{640}' | '\u{64b}'..='\u{65f}' | '\u{670}' | '\u{200d}' | '\u{20e3}'
        | '\u{fe00}'..='\u{fe0f}')
}

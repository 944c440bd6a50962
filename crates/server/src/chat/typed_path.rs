//! Finds a path at the start of a line, as a person types it or a terminal pastes it.

use std::{
    env,
    path::{Path, PathBuf},
};

const LONGEST_PATH: usize = 4096;

#[derive(Debug, PartialEq)]
pub struct Typed<'a> {
    pub path: PathBuf,
    pub rest: &'a str,
}

/// The longest run of words that names something as it stands, or else one word as a shell reads it.
pub fn first(text: &str) -> Result<Typed<'_>, String> {
    first_where(text, Path::exists)
}

fn first_where(text: &str, exists: impl Fn(&Path) -> bool) -> Result<Typed<'_>, String> {
    let typed = |path: &str, end: usize| Typed { path: at_home(path), rest: text[end..].trim() };
    let ends = text.match_indices(char::is_whitespace).map(|(end, _)| end).chain([text.len()]);
    let longest_first = ends.filter(|end| *end <= LONGEST_PATH).rev();
    match longest_first.map(|end| typed(&text[..end], end)).find(|found| exists(&found.path)) {
        Some(found) => Ok(found),
        None => shell_word(text).map(|(word, end)| typed(&word, end)),
    }
}

/// The first word without its quotes and backslashes, and where it ends.
fn shell_word(text: &str) -> Result<(String, usize), String> {
    let (mut word, mut quote, mut letters) = (String::new(), None, text.char_indices());
    while let Some((at, letter)) = letters.next() {
        match (letter, quote) {
            (_, None) if letter.is_whitespace() => return Ok((word, at)),
            ('\'' | '"', None) => quote = Some(letter),
            _ if Some(letter) == quote => quote = None,
            ('\\', None | Some('"')) => word.extend(letters.next().map(|(_, escaped)| escaped)),
            _ => word.push(letter),
        }
    }
    match quote {
        None => Ok((word, text.len())),
        Some(quote) => Err(format!("nothing has the path {text}, and its {quote} is not closed")),
    }
}

fn at_home(path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), env::home_dir()) {
        (Ok(inside), Some(home)) => home.join(inside),
        _ => path.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_be_bare_quoted_or_escaped() {
        let files = ["my", "my notes.txt", "it's a.txt"].map(Path::new);
        let parse = |text| first_where(text, |path| files.contains(&path));
        for (text, path, rest) in [
            ("my notes.txt", "my notes.txt", ""),
            ("my notes.txt  it's \"new\"", "my notes.txt", "it's \"new\""),
            ("it's a.txt hi", "it's a.txt", "hi"),
            ("'my' notes.txt", "my", "notes.txt"),
            (r#""a \"b\"" c"#, "a \"b\"", "c"),
            (r"a\ b 'c", "a b", "'c"),
            (r"'it'\''s' é", "it's", "é"),
            ("~ann/a b", "~ann/a", "b"),
        ] {
            assert_eq!(parse(text), Ok(Typed { path: path.into(), rest }), "{text}");
        }
        assert_eq!(parse("'~/a b'").unwrap().path, env::home_dir().unwrap().join("a b"));
        assert!(parse("\"a b").is_err());
    }
}

//! The lines of input that are commands, and not messages.

use std::path::PathBuf;

use super::typed_path::{self, Typed};

/// Each holds its arguments, or what is wrong with them.
#[derive(Debug, PartialEq)]
pub enum Command {
    Send(Result<SendFile, String>),
    Save(Result<SaveFiles, String>),
}

#[derive(Debug, PartialEq)]
pub struct SendFile {
    pub path: PathBuf,
    pub caption: String,
    /// The server is not to take it for a picture.
    pub is_plain: bool,
}

#[derive(Debug, PartialEq)]
pub struct SaveFiles {
    /// `None` means the latest message that has files.
    pub seq: Option<u64>,
    pub folder: PathBuf,
}

impl Command {
    /// `None` for a message, which may also begin with a slash.
    pub fn parse(line: &str) -> Option<Self> {
        match first_word(line) {
            ("/send", rest) => Some(Self::Send(SendFile::parse(rest))),
            ("/save", rest) => Some(Self::Save(SaveFiles::parse(rest))),
            _ => None,
        }
    }
}

impl SendFile {
    fn parse(text: &str) -> Result<Self, String> {
        let (word, rest) = first_word(text);
        let is_plain = word == "--plain";
        let text = if is_plain { rest } else { text };
        if text.is_empty() {
            return Err("name a file: /send [--plain] PATH [CAPTION]".into());
        }
        let Typed { path, rest } = typed_path::first(text)?;
        Ok(Self { path, caption: rest.into(), is_plain })
    }
}

impl SaveFiles {
    fn parse(text: &str) -> Result<Self, String> {
        let (word, rest) = first_word(text);
        let seq = word.trim_start_matches('#').parse().ok();
        let text = if seq.is_some() { rest } else { text };
        if text.is_empty() {
            return Ok(Self { seq, folder: ".".into() });
        }
        match typed_path::first(text)? {
            Typed { path, rest: "" } if path.is_dir() => Ok(Self { seq, folder: path }),
            _ => Err(format!("there is no folder {text}; use /save [NUMBER] [FOLDER]")),
        }
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_two_words_begin_a_command() {
        for message in ["/sender", " /send a", "/usr/bin is full", "//save", "send a"] {
            assert_eq!(Command::parse(message), None, "{message}");
        }
        let save =
            |seq, folder: &str| Some(Command::Save(Ok(SaveFiles { seq, folder: folder.into() })));
        assert_eq!(Command::parse("/save"), save(None, "."));
        assert_eq!(Command::parse("/save #3  / "), save(Some(3), "/"));
        assert!(matches!(Command::parse("/send "), Some(Command::Send(Err(_)))));
    }
}

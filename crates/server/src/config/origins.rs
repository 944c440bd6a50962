//! Where each setting's value came from: a flag, a variable, the file or the default.

use std::{env, path::PathBuf};

use clap::{Arg, ArgMatches, Command, parser::ValueSource};

use super::names::{SettingValues, key_of, variable};
use crate::exit::Exit;

#[derive(Clone)]
pub struct SettingOrigins {
    pub file: Option<PathBuf>,
    pub warnings: Vec<String>,
    pub(super) in_file: SettingValues,
    /// The definition of `tidings serve`, whose arguments are the settings.
    pub serve: Command,
    /// The parsed arguments of the innermost subcommand.
    pub matches: ArgMatches,
}

pub enum Origin {
    Flag,
    Variable,
    File,
    Default,
}

impl SettingOrigins {
    pub fn is_flag(&self, id: &str) -> bool {
        self.matches.value_source(id) == Some(ValueSource::CommandLine)
    }

    /// Where the value of an argument of `serve` came from.
    pub fn origin_of(&self, arg: &Arg) -> Option<Origin> {
        let variable = variable(arg)?;
        Some(match () {
            _ if self.is_flag(arg.get_id().as_str()) => Origin::Flag,
            _ if env::var_os(&variable).is_some() => Origin::Variable,
            _ if self.in_file.contains_key(&variable) => Origin::File,
            _ => Origin::Default,
        })
    }

    /// Errors name a setting by its flag or variable. If the value came from the file, this puts
    /// the key and the file's name there instead.
    pub fn name_file_keys(&self, error: anyhow::Error) -> anyhow::Error {
        let is_separator = |one: char| !one.is_ascii_alphanumeric() && !matches!(one, '-' | '_');
        let (original, mut message) = (format!("{error:#}"), String::new());
        for piece in original.split_inclusive(is_separator) {
            let (word, separator) = piece.split_at(piece.trim_end_matches(is_separator).len());
            message.extend([self.key_in_file(word).as_deref().unwrap_or(word), separator]);
        }
        Exit::Usage.because(match self.file.as_ref().filter(|_| message != original) {
            Some(file) => format!("{}: {message}", file.display()),
            None => message,
        })
    }

    /// The key for the flag or variable `name`, if the setting's value came from the file.
    fn key_in_file(&self, name: &str) -> Option<String> {
        let arg = self.serve.get_arguments().find(|arg| match name.strip_prefix("--") {
            Some(long) => arg.get_long() == Some(long),
            None => arg.get_env().is_some_and(|variable| variable == name),
        })?;
        key_of(arg).filter(|_| matches!(self.origin_of(arg), Some(Origin::File)))
    }
}

//! The settings file and the variables. The file's values become the flags' defaults, so flags and
//! variables beat them and one parser checks all three.

pub mod command;
mod file;
mod variables;

use std::{collections::BTreeMap, env, fs::File, io::ErrorKind, path::PathBuf};

use clap::{Arg, ArgMatches, Command, Parser, parser::ValueSource};

use crate::exit::Exit;

/// Where the Debian package puts it.
const USUAL_FILE: &str = "/etc/tidings/tidings.toml";

#[derive(Clone, clap::Args)]
pub struct ConfigFile {
    /// A TOML file of settings, named as the flags of `serve` are. Flags and variables beat it
    /// [default: /etc/tidings/tidings.toml, if it can be read]
    #[arg(long, env = "TIDINGS_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

/// The values of each setting, by the name of its variable.
type Settings = BTreeMap<String, Vec<String>>;

/// Where the settings came from.
pub struct Sources {
    pub file: Option<PathBuf>,
    pub warnings: Vec<String>,
    in_file: Settings,
    serve: Command,
    /// Of the innermost subcommand.
    matches: ArgMatches,
}

enum Source {
    Flag,
    Variable,
    File,
    Default,
}

impl Sources {
    pub fn is_flag(&self, id: &str) -> bool {
        self.matches.value_source(id) == Some(ValueSource::CommandLine)
    }

    /// Where the value of an argument of `serve` came from.
    fn source_of(&self, arg: &Arg) -> Option<Source> {
        let variable = variable(arg)?;
        Some(match () {
            _ if self.is_flag(arg.get_id().as_str()) => Source::Flag,
            _ if env::var_os(&variable).is_some() => Source::Variable,
            _ if self.in_file.contains_key(&variable) => Source::File,
            _ => Source::Default,
        })
    }

    /// Errors name settings by their flags or variables. This names those of the file by their keys.
    pub fn blame(&self, error: anyhow::Error) -> anyhow::Error {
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

    /// If `name` is the flag or variable of a setting whose value came from the file.
    fn key_in_file(&self, name: &str) -> Option<String> {
        let arg = self.serve.get_arguments().find(|arg| match name.strip_prefix("--") {
            Some(long) => arg.get_long() == Some(long),
            None => arg.get_env().is_some_and(|variable| variable == name),
        })?;
        key_of(arg).filter(|_| matches!(self.source_of(arg), Some(Source::File)))
    }
}

pub fn parse<Cli: Parser>() -> anyhow::Result<(Cli, Sources)> {
    let command = Cli::command();
    let serve = command.find_subcommand("serve").cloned().unwrap_or_default();
    let warnings = variables::unknown(&command);
    let lenient = command.clone().ignore_errors(true).try_get_matches().unwrap_or_default();
    // A demo must not open a service's data because it was started on the same machine.
    let is_demo = value_of(&command, &lenient, "demo") == Some(Some(true));
    let usual = || (!is_demo && File::open(USUAL_FILE).is_ok()).then(|| USUAL_FILE.into());
    let file: Option<PathBuf> =
        value_of(&command, &lenient, "config").and_then(|named| named.or_else(usual));
    let in_file = file.as_ref().map(|path| {
        file::read(path, &serve)
            .map_err(|why| Exit::Usage.because(format!("{}: {why}", path.display())))
    });
    let in_file = in_file.transpose()?.unwrap_or_default();
    let matches = variables::tidied(with_defaults(command, &in_file))?.get_matches();
    let sources = Sources { file, warnings, in_file, serve, matches: innermost(&matches).clone() };
    Ok((Cli::from_arg_matches(&matches)?, sources))
}

/// What to add to an error that the usual file would have prevented.
pub fn hint_if_unreadable() -> String {
    match File::open(USUAL_FILE) {
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
            format!(". To use {USUAL_FILE}, which you may not read, try sudo")
        }
        _ => String::new(),
    }
}

fn innermost(matches: &ArgMatches) -> &ArgMatches {
    matches.subcommand().map_or(matches, |(_, inner)| innermost(inner))
}

/// `None` if the chosen subcommand has no such flag, which clap itself says only in a debug build.
fn value_of<T: Clone + Send + Sync + 'static>(
    command: &Command,
    matches: &ArgMatches,
    id: &str,
) -> Option<Option<T>> {
    if let Some((name, inner)) = matches.subcommand() {
        return value_of(command.find_subcommand(name)?, inner, id);
    }
    command.get_arguments().find(|arg| arg.get_id() == id)?;
    Some(matches.try_get_one(id).ok()?.cloned())
}

fn each_argument(command: Command, change: &dyn Fn(Arg) -> Arg) -> Command {
    command.mut_args(change).mut_subcommands(|subcommand| each_argument(subcommand, change))
}

fn variable(arg: &Arg) -> Option<String> {
    Some(arg.get_env()?.to_str()?.to_owned())
}

/// A flag of any subcommand takes a setting if it reads the same variable.
fn with_defaults(command: Command, settings: &Settings) -> Command {
    each_argument(command, &|arg| match variable(&arg).and_then(|name| settings.get(&name)) {
        Some(values) => {
            let is_secret = arg.is_hide_env_values_set();
            arg.default_values(values).hide_default_value(is_secret)
        }
        None => arg,
    })
}

/// What the file calls a flag of `serve`.
fn key_of(arg: &Arg) -> Option<String> {
    arg.get_long()
        .filter(|long| *long != "config" && arg.get_env().is_some())
        .map(|long| long.replace('-', "_"))
}

fn nearest(wrong: &str, names: impl IntoIterator<Item = String>) -> String {
    let likeness = |name: &String| {
        strsim::normalized_damerau_levenshtein(wrong, name) + strsim::sorensen_dice(wrong, name)
    };
    let nearest = names.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    format!(
        "the nearest is `{}`, and `tidings serve --help` lists them all",
        nearest.unwrap_or_default()
    )
}

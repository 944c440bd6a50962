//! Combines the flags, the environment variables and the settings file. The file's values become the
//! flags' defaults, so flags and variables override them, and one parser checks all three.

mod file;
mod follow;
mod names;
mod origins;
mod variables;

use std::{fs::File, io::ErrorKind, path::PathBuf};

use clap::{ArgMatches, Command, Parser};
pub use names::key_of;
use names::{SettingValues, map_arguments, variable};
pub use origins::{Origin, SettingOrigins};

use crate::exit::Exit;

/// Where the Debian package puts the settings file.
const DEFAULT_FILE: &str = "/etc/tidings/tidings.toml";

#[derive(Clone, clap::Args)]
pub struct ConfigFile {
    /// A TOML file of settings, named as the flags of `serve` are. Flags and variables beat it
    /// [default: /etc/tidings/tidings.toml, if it can be read]
    #[arg(long, env = "TIDINGS_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

pub fn parse<Cli: Parser>() -> anyhow::Result<(Cli, SettingOrigins)> {
    let command = Cli::command();
    let serve = command.find_subcommand("serve").cloned().unwrap_or_default();
    let warnings = variables::unknown(&command);
    let lenient = command.clone().ignore_errors(true).try_get_matches().unwrap_or_default();
    // `--demo` ignores the default file, or it would open the data of an installed service.
    let is_demo = value_of(&command, &lenient, "demo") == Some(Some(true));
    let default_file =
        || (!is_demo && File::open(DEFAULT_FILE).is_ok()).then(|| DEFAULT_FILE.into());
    let file: Option<PathBuf> =
        value_of(&command, &lenient, "config").and_then(|named| named.or_else(default_file));
    let in_file = file.as_ref().map(|path| {
        file::read(path, &serve)
            .map_err(|why| Exit::Usage.because(format!("{}: {why}", path.display())))
    });
    let in_file = in_file.transpose()?.unwrap_or_default();
    let matches = variables::with_trimmed_values(with_defaults(command, &in_file))?.get_matches();
    let origins =
        SettingOrigins { file, warnings, in_file, serve, matches: innermost(&matches).clone() };
    Ok((Cli::from_arg_matches(&matches)?, origins))
}

/// A hint to add to an error, if the default settings file exists but may not be read.
pub fn hint_if_unreadable() -> String {
    match File::open(DEFAULT_FILE) {
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
            format!(". To use {DEFAULT_FILE}, which you may not read, try sudo")
        }
        _ => String::new(),
    }
}

fn innermost(matches: &ArgMatches) -> &ArgMatches {
    matches.subcommand().map_or(matches, |(_, inner)| innermost(inner))
}

/// Returns `None` if the chosen subcommand has no such flag. clap reports that only in debug builds.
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

/// Makes each setting the default of every flag, in any subcommand, that reads the same variable.
fn with_defaults(command: Command, settings: &SettingValues) -> Command {
    map_arguments(command, &|arg| match variable(&arg).and_then(|name| settings.get(&name)) {
        Some(values) => {
            let is_secret = arg.is_hide_env_values_set();
            arg.default_values(values).hide_default_value(is_secret)
        }
        None => arg,
    })
}

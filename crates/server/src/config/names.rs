//! The three names of a setting: its flag, its variable and its key in the file.

use std::collections::BTreeMap;

use clap::{Arg, Command};

/// The values of each setting, by the name of its variable.
pub type SettingValues = BTreeMap<String, Vec<String>>;

/// Applies `change` to the arguments of the command and of all its subcommands.
pub fn map_arguments(command: Command, change: &dyn Fn(Arg) -> Arg) -> Command {
    command.mut_args(change).mut_subcommands(|subcommand| map_arguments(subcommand, change))
}

pub fn variable(arg: &Arg) -> Option<String> {
    Some(arg.get_env()?.to_str()?.to_owned())
}

/// The key in the settings file for a flag of `serve`.
pub fn key_of(arg: &Arg) -> Option<String> {
    arg.get_long()
        .filter(|long| *long != "config" && arg.get_env().is_some())
        .map(|long| long.replace('-', "_"))
}

/// Suggests the name that is most like a misspelt one.
pub fn suggest_nearest(wrong: &str, names: impl IntoIterator<Item = String>) -> String {
    let similarity = |name: &String| {
        strsim::normalized_damerau_levenshtein(wrong, name) + strsim::sorensen_dice(wrong, name)
    };
    let nearest = names.into_iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
    format!(
        "the nearest is `{}`, and `tidings serve --help` lists them all",
        nearest.unwrap_or_default()
    )
}

//! The `TIDINGS_*` variables.

use std::env;

use clap::{Arg, Command};

use super::{Settings, each_argument, nearest, variable};
use crate::exit::Exit;

/// An empty variable is refused: it is what a missing value looks like, and may switch a guard off.
/// Spaces, line ends and empty items are dropped, as from a file. Secrets are left as they are.
pub fn tidied(command: Command) -> anyhow::Result<Command> {
    let mut untidy = Settings::new();
    for (name, arg) in arguments(&command).into_iter().filter_map(|arg| Some((variable(arg)?, arg)))
    {
        let Ok(text) = env::var(&name) else { continue };
        let items: Vec<_> =
            text.split(|character| Some(character) == arg.get_value_delimiter()).collect();
        let tidy: Vec<_> =
            items.iter().map(|item| item.trim()).filter(|item| !item.is_empty()).collect();
        if tidy.is_empty() {
            return Err(
                Exit::Usage.because(format!("{name} is empty: give it a value, or unset it"))
            );
        }
        if tidy != items && !arg.is_hide_env_values_set() {
            untidy.insert(name, tidy.into_iter().map(str::to_owned).collect());
        }
    }
    Ok(each_argument(command, &|arg| match variable(&arg).and_then(|name| untidy.get(&name)) {
        Some(values) => arg.env(None).default_values(values),
        None => arg,
    }))
}

/// A warning for each variable that no command reads, which may be misspelt.
pub fn unknown(command: &Command) -> Vec<String> {
    let known: Vec<_> = arguments(command).into_iter().filter_map(variable).collect();
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let unknown = names.filter(|name| name.starts_with("TIDINGS_") && !known.contains(name));
    unknown
        .map(|name| {
            format!("the variable {name:?} is not a setting; {}", nearest(&name, known.clone()))
        })
        .collect()
}

fn arguments(command: &Command) -> Vec<&Arg> {
    command.get_arguments().chain(command.get_subcommands().flat_map(arguments)).collect()
}

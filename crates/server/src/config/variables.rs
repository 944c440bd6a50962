//! The `TIDINGS_*` variables.

use std::env;

use clap::{Arg, Command};

use super::names::{SettingValues, map_arguments, suggest_nearest, variable};
use crate::exit::Exit;

/// Trims the variables' values and drops empty list items, except in secrets. An empty variable is
/// refused, because it is usually a template's missing value and could switch a check off.
pub fn with_trimmed_values(command: Command) -> anyhow::Result<Command> {
    let mut replacements = SettingValues::new();
    for (name, arg) in arguments(&command).into_iter().filter_map(|arg| Some((variable(arg)?, arg)))
    {
        let Ok(text) = env::var(&name) else { continue };
        let items: Vec<_> =
            text.split(|character| Some(character) == arg.get_value_delimiter()).collect();
        let trimmed: Vec<_> =
            items.iter().map(|item| item.trim()).filter(|item| !item.is_empty()).collect();
        if trimmed.is_empty() {
            return Err(
                Exit::Usage.because(format!("{name} is empty: give it a value, or unset it"))
            );
        }
        if trimmed != items && !arg.is_hide_env_values_set() {
            replacements.insert(name, trimmed.into_iter().map(str::to_owned).collect());
        }
    }
    Ok(map_arguments(
        command,
        &|arg| match variable(&arg).and_then(|name| replacements.get(&name)) {
            Some(values) => arg.env(None).default_values(values),
            None => arg,
        },
    ))
}

/// A warning for each variable that no command reads, which may be misspelt.
pub fn unknown(command: &Command) -> Vec<String> {
    let known: Vec<_> = arguments(command).into_iter().filter_map(variable).collect();
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let unknown = names.filter(|name| name.starts_with("TIDINGS_") && !known.contains(name));
    unknown
        .map(|name| {
            format!(
                "the variable {name:?} is not a setting; {}",
                suggest_nearest(&name, known.clone())
            )
        })
        .collect()
}

fn arguments(command: &Command) -> Vec<&Arg> {
    command.get_arguments().chain(command.get_subcommands().flat_map(arguments)).collect()
}

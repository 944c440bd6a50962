//! The settings file and the variables. The file's values become the flags' defaults, so flags and
//! variables beat them and one parser checks all three.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
};

use clap::{Arg, ArgMatches, Command, Parser};
use toml::{Table, Value};

use crate::exit::Exit;

#[derive(Clone, clap::Args)]
pub struct ConfigFile {
    /// A TOML file of settings, named as the flags of `serve` are. Flags and variables beat it
    #[arg(long, env = "TIDINGS_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

pub fn parse<Cli: Parser>() -> anyhow::Result<Cli> {
    let mut command = Cli::command();
    let lenient = command.clone().ignore_errors(true).try_get_matches().unwrap_or_default();
    if let Some(path) = file_named_in(&lenient) {
        let serve = command.find_subcommand("serve").cloned().unwrap_or_default();
        let settings = read(&path, &serve)
            .map_err(|why| Exit::Usage.because(format!("{}: {why}", path.display())))?;
        command = with_defaults(command, &settings);
    }
    let command = with_tidy_variables(command)?;
    Ok(Cli::from_arg_matches(&command.get_matches())?)
}

/// An empty variable is refused: it is what a missing value looks like, and may switch a guard off.
/// Spaces, line ends and empty items are dropped, as from a file. Secrets are left as they are.
fn with_tidy_variables(command: Command) -> anyhow::Result<Command> {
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

/// The `TIDINGS_*` variables that no command reads, which may be misspelt.
pub fn unknown_variables<Cli: Parser>() -> Vec<String> {
    let known: Vec<_> = arguments(&Cli::command()).into_iter().filter_map(variable).collect();
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names.filter(|name| name.starts_with("TIDINGS_") && !known.contains(name)).collect()
}

fn arguments(command: &Command) -> Vec<&Arg> {
    command.get_arguments().chain(command.get_subcommands().flat_map(arguments)).collect()
}

fn each_argument(command: Command, change: &dyn Fn(Arg) -> Arg) -> Command {
    command.mut_args(change).mut_subcommands(|subcommand| each_argument(subcommand, change))
}

fn file_named_in(matches: &ArgMatches) -> Option<PathBuf> {
    let deeper = matches.subcommand().and_then(|(_, matches)| file_named_in(matches));
    deeper.or_else(|| matches.try_get_one("config").ok().flatten().cloned())
}

/// The values of each setting, by the name of its variable.
type Settings = BTreeMap<String, Vec<String>>;

fn read(path: &Path, serve: &Command) -> Result<Settings, String> {
    let text = std::fs::read_to_string(path).map_err(|cause| cause.to_string())?;
    // The parser's own message quotes the line, which may hold a secret.
    let table: Table = text.parse().map_err(|cause: toml::de::Error| {
        let line = cause
            .span()
            .and_then(|span| text.get(..span.start))
            .map_or(1, |before| before.matches('\n').count() + 1);
        format!("line {line}: {}", cause.message())
    })?;
    let mut settings = Settings::new();
    for (key, value) in table {
        let flag = key.trim().to_lowercase().replace('_', "-");
        let arg =
            serve.get_arguments().find(|arg| arg.get_long() == Some(&flag) && flag != "config");
        let arg = arg.ok_or_else(|| {
            format!("{key:?} is not a setting; `tidings serve --help` lists them")
        })?;
        let values = values(&value, arg)
            .ok_or_else(|| format!("{key:?} must be one string, number or boolean"))?;
        for value in &values {
            check(arg, value).map_err(|why| format!("{key:?}: {why}"))?;
        }
        if settings.insert(variable(arg).unwrap_or_default(), values).is_some() {
            return Err(format!("{key:?} is given twice"));
        }
    }
    Ok(settings)
}

fn values(value: &Value, arg: &Arg) -> Option<Vec<String>> {
    let scalar = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Integer(number) => Some(number.to_string()),
        Value::Boolean(flag) => Some(flag.to_string()),
        _ => None,
    };
    match (value, arg.get_value_delimiter()) {
        (Value::Array(items), Some(_)) => items.iter().map(scalar).collect(),
        (Value::String(text), Some(delimiter)) => {
            Some(text.split(delimiter).map(str::to_owned).collect())
        }
        (value, _) => scalar(value).map(|one| vec![one]),
    }
}

/// Checked here so that the error names the file, and not a flag that nobody typed.
fn check(arg: &Arg, value: &str) -> Result<(), String> {
    let alone =
        Arg::new("value").value_parser(arg.get_value_parser().clone()).allow_hyphen_values(true);
    let outcome =
        Command::new("").no_binary_name(true).arg(alone).try_get_matches_from(["--", value]);
    outcome.map(drop).map_err(|error| match std::error::Error::source(&error) {
        Some(cause) => format!("{value:?} is not valid: {cause}"),
        None => format!("{value:?} is not valid"),
    })
}

fn variable(arg: &Arg) -> Option<String> {
    Some(arg.get_env()?.to_str()?.to_owned())
}

/// A flag of any subcommand takes a setting if it reads the same variable.
fn with_defaults(command: Command, settings: &Settings) -> Command {
    each_argument(command, &|arg| match variable(&arg).and_then(|name| settings.get(&name)) {
        Some(values) => arg.default_values(values),
        None => arg,
    })
}

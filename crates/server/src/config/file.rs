//! The settings file.

use std::path::Path;

use clap::{Arg, ArgAction, Command};
use toml::{Table, Value};

use super::names::{SettingValues, key_of, suggest_nearest, variable};

pub fn read(path: &Path, serve: &Command) -> Result<SettingValues, String> {
    parse(&std::fs::read(path).map_err(|cause| cause.to_string())?, serve)
}

pub fn parse(file: &[u8], serve: &Command) -> Result<SettingValues, String> {
    let text = str::from_utf8(file).map_err(|_| "it is not valid UTF-8")?;
    // The parser's own message quotes the line, which may hold a secret.
    let table: Table = text.parse().map_err(|cause: toml::de::Error| {
        let line = cause
            .span()
            .and_then(|span| text.get(..span.start))
            .map_or(1, |before| before.matches('\n').count() + 1);
        format!("line {line}: {}", cause.message())
    })?;
    let mut settings = SettingValues::new();
    for (key, value) in table {
        let name = key.trim().to_lowercase().replace('-', "_");
        let arg = serve.get_arguments().find(|arg| key_of(arg).is_some_and(|own| own == name));
        let arg = arg.ok_or_else(|| {
            let shown = serve.get_arguments().filter(|arg| !arg.is_hide_set()).filter_map(key_of);
            match value {
                Value::Table(_) => format!(
                    "[{}] is a section, but all settings go at the top level",
                    key.escape_debug()
                ),
                _ => format!(
                    "{key:?} is not a setting; {}",
                    suggest_nearest(name.trim_start_matches("tidings_"), shown)
                ),
            }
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
        (Value::Array(items), _) if matches!(arg.get_action(), ArgAction::Append) => {
            items.iter().map(scalar).collect()
        }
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

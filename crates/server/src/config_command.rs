//! `tidings config`: checks or shows the settings that `serve` would use.

use clap::{Arg, Subcommand};
use serde::Serialize;
use serde_json::json;

use crate::{
    config::{Origin, SettingOrigins, key_of},
    logging,
    output::{Format, table},
    serve::CheckedSettings,
    settings::ServeArgs,
};

const EXAMPLES: &str = "\
Both take the flags, variables and file that `tidings serve` would get.

Examples:
  tidings config check --config tidings.toml
  tidings config show --config tidings.toml --json";

/// Check or show the server's settings, without starting it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ConfigArgs {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Check the settings, and the certificates and keys that they name. Connects to nothing
    #[command(after_help = EXAMPLES)]
    Check(CommonArgs),
    /// Show each value and where it comes from. Secrets are hidden
    #[command(after_help = EXAMPLES)]
    Show(CommonArgs),
}

#[derive(clap::Args)]
struct CommonArgs {
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    serve: ServeArgs,
}

#[derive(Serialize)]
struct Setting {
    name: String,
    /// The value, written as the flag would take it.
    value: Option<String>,
    source: &'static str,
}

pub async fn run(
    ConfigArgs { command }: ConfigArgs,
    origins: SettingOrigins,
) -> anyhow::Result<()> {
    let (Command::Check(args) | Command::Show(args)) = &command;
    logging::start_for_command();
    origins.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let file = origins.file.as_ref().map(|path| path.display().to_string());
    if let Command::Check(_) = command {
        let checked = CheckedSettings::new(&args.serve, &origins)?;
        let push = String::from_iter(
            checked.push.services.summary().iter().map(|line| format!("\nPush: {line}")),
        );
        let named = file.as_ref().map(|file| format!(", with those in {file}")).unwrap_or_default();
        return args.format.print(&json!({"ok": true, "file": file}), |_| {
            format!("The settings are good{named}.{push}")
        });
    }
    let mut settings: Vec<_> =
        origins.serve.get_arguments().filter_map(|arg| setting(&origins, arg)).collect();
    settings.sort_by(|a, b| a.name.cmp(&b.name));
    args.format.print(&json!({"file": file, "settings": settings}), |_| {
        let rows = settings.iter().map(|one| {
            [one.name.clone(), one.source.into(), one.value.clone().unwrap_or("-".into())]
        });
        format!(
            "File: {}\n\n{}",
            file.as_deref().unwrap_or("none"),
            table(["SETTING", "SOURCE", "VALUE"], rows)
        )
    })
}

fn setting(origins: &SettingOrigins, arg: &Arg) -> Option<Setting> {
    let (id, matches) = (arg.get_id().as_str(), &origins.matches);
    let source = match origins.origin_of(arg)? {
        Origin::Flag => "flag",
        Origin::Variable => "variable",
        Origin::File => "file",
        Origin::Default if arg.is_hide_set() => return None,
        Origin::Default => "default",
    };
    let value = matches.get_raw(id).map(|values| match arg.is_hide_env_values_set() {
        true => "(hidden)".into(),
        false => values.map(|value| value.to_string_lossy()).collect::<Vec<_>>().join(","),
    });
    Some(Setting { name: key_of(arg)?, value, source })
}

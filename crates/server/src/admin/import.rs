//! `tidings import`: brings the history of another chat service into a running server.

mod client;
mod report;

use std::path::PathBuf;

use anyhow::{Context, ensure};
use tidings_idgen::Clock;
use tidings_import::{Problems, Settings, SlackNames, Summary, TimeZone};
use tidings_protocol::{
    Tenant,
    admin::import::{Limits, Options},
};

use self::report::{Console, Report};
use super::AdminClient;
use crate::{
    exit::{self, Exit},
    output::as_text,
};

const EXAMPLES: &str = "\
All input is checked first, and nothing is imported if it has an error. Nobody is notified. Running
it again goes on where it stopped, and stores nothing twice.

Examples:
  tidings import history.jsonl --dry-run
  tidings import slack-export.zip --slack-users email --files downloads";

/// Import users, conversations and messages from JSON Lines or a Slack export
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ImportArgs {
    /// JSON Lines, a Slack export, or a zip or folder of either. `-` is standard input
    #[arg(required = true, value_name = "PATH")]
    input: Vec<PathBuf>,
    /// Name every problem and say what would be imported, but store nothing
    #[arg(long)]
    dry_run: bool,
    /// Import what is valid, and leave out what has an error
    #[arg(long)]
    skip_invalid: bool,
    /// The folder or zip that has the attached files [default: beside the input, or in it]
    #[arg(long, value_name = "PATH")]
    files: Option<PathBuf>,
    /// A CSV file with two columns: a user's old id, name or email, and their id in your app
    #[arg(long, value_name = "FILE")]
    user_map: Option<PathBuf>,
    /// What a Slack user's id in your app is, unless --user-map says [default: name, or with a map none]
    #[arg(long, value_name = "FIELD", ignore_case = true)]
    slack_users: Option<SlackField>,
    /// Keep Slack's public channels to their members, instead of open to all users
    #[arg(long)]
    private: bool,
    /// The zone of times that have none, such as UTC, Europe/Berlin or +02:00
    #[arg(long, value_name = "ZONE", value_parser = tidings_import::time_zone, allow_hyphen_values = true)]
    time_zone: Option<TimeZone>,
    /// The tenant of all its users and conversations, if the server has tenants
    #[arg(long)]
    tenant: Option<Tenant>,
    /// Import into groups that your app has made under the same external_id
    #[arg(long)]
    merge: bool,
    /// Import conversations again that were deleted on the server
    #[arg(long)]
    recreate_deleted: bool,
    #[command(flatten)]
    server: AdminClient,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SlackField {
    Name,
    Email,
    Id,
}

pub fn run(args: ImportArgs) -> anyhow::Result<()> {
    let limits = args.limits()?;
    let console = Console::new(args.server.format.json, args.dry_run);
    let mut on_problem = |problem| console.add(problem);
    let mut problems = Problems::new(&mut on_problem);
    let mut reading = |so_far: &Summary| {
        console.progress(|| format!("Checking: {} messages", so_far.messages.found));
    };
    let history = tidings_import::read(
        &args.input,
        &args.settings(limits.as_ref()),
        &mut problems,
        &mut reading,
    );
    let mut history = history.map_err(|cause| {
        console.print_kept();
        Exit::Usage.because(as_text(&format!("{cause:#}")))
    })?;

    let is_stopped = problems.errors > 0 && !args.skip_invalid && !args.dry_run;
    let is_compared = limits.is_some() && !is_stopped;
    let is_sent = is_compared
        && tidings_import::compare(&mut history, (&args.server, args.options()), &mut problems)
            .context("nothing was imported")?;
    let summary = if is_sent {
        let mut sending =
            |so_far: &Summary| console.progress(|| report::progress(so_far, args.dry_run));
        tidings_import::send(history, (&args.server, args.options()), &mut problems, &mut sending)
            .context("the import has stopped; run it again to go on")?
    } else {
        history.summary
    };
    let (errors, warnings) = (problems.errors, problems.warnings);
    let report = Report {
        dry_run: args.dry_run,
        is_sent,
        summary,
        errors,
        warnings,
        problems: console.finish(),
    };
    args.server.format.print(&report, Report::readable)?;
    ensure!(
        !is_stopped,
        "the input has errors, so nothing was imported; mend them, or pass --skip-invalid \
         (a skipped message cannot be added later)"
    );
    ensure!(
        is_sent == is_compared,
        "an earlier import gave these users other ids, so nothing was imported; pass the same \
         --slack-users and --user-map, or delete its conversations and pass --recreate-deleted"
    );
    ensure!(
        errors == 0 || args.skip_invalid,
        match args.dry_run {
            true => "the input has errors",
            false => "the server has refused part of the input; the rest is imported",
        }
    );
    Ok(())
}

impl ImportArgs {
    /// `None` for a dry run that has no server to ask.
    fn limits(&self) -> anyhow::Result<Option<Limits>> {
        let limits: Limits = match self.server.get("admin/import.limits") {
            Ok(limits) => limits,
            Err(cause) if self.dry_run => {
                exit::print_note(format!(
                    "note: only the input is checked, not the server: {cause:#}"
                ));
                return Ok(None);
            }
            Err(cause) => return Err(cause),
        };
        match (limits.has_tenants, &self.tenant) {
            (true, None) => Err(Exit::Usage.because("this server has tenants, so give --tenant")),
            (false, Some(_)) => {
                Err(Exit::Usage.because("this server has no tenants, so leave out --tenant"))
            }
            _ => Ok(Some(limits)),
        }
    }

    fn settings(&self, limits: Option<&Limits>) -> Settings {
        let slack_names = match self.slack_users {
            // Whoever the map has forgotten must not become a user of the app who has their name.
            None if self.user_map.is_some() => SlackNames::Placeholder,
            None | Some(SlackField::Name) => SlackNames::Name,
            Some(SlackField::Email) => SlackNames::Email,
            Some(SlackField::Id) => SlackNames::Id,
        };
        Settings {
            files: self.files.clone(),
            user_map: self.user_map.clone(),
            slack_names,
            is_private: self.private,
            tenant: self.tenant.clone(),
            time_zone: self.time_zone.clone(),
            max_file_bytes: limits.map_or(u64::MAX, |limits| limits.max_file_bytes),
            now_ms: Clock::default().now_ms(),
        }
    }

    fn options(&self) -> Options {
        let (tenant, recreate) = (self.tenant.clone(), self.recreate_deleted);
        Options { tenant, dry_run: self.dry_run, merge: self.merge, recreate }
    }
}

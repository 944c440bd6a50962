//! `tidings user`: shows, moderates, exports and erases a user.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde_json::json;
use tidings_idgen::Clock;
use tidings_protocol::{
    Name, UserId,
    admin::{Backlog, UserReport},
    backend::UserStatus,
};

use super::{AdminClient, ExpiryArgs, POLL_INTERVAL, device_name, export::export, push, quota};
use crate::{
    output::{labelled_values, table, time, word},
    terminal::{Force, Progress},
};

const EXAMPLES: &str = "\
Examples:
  tidings user show alice
  tidings user ban mallory --for 1d
  tidings user export alice --files alice-files > alice.json
  tidings user erase alice --force";

/// Show a user, or kick, ban, export or erase them
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct UserArgs {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show the user's connections, devices, presence, backlog and quotas
    #[command(after_help = EXAMPLES)]
    Show(TargetUser),
    /// Close the user's connections. They may connect again
    #[command(after_help = EXAMPLES)]
    Kick(DestructiveArgs),
    /// Close the user's connections, and refuse new ones
    #[command(after_help = EXAMPLES)]
    Ban {
        #[command(flatten)]
        expiry: ExpiryArgs,
        #[command(flatten)]
        args: DestructiveArgs,
    },
    /// End a ban
    #[command(after_help = EXAMPLES)]
    Unban(TargetUser),
    /// Refuse every token that the user has been given so far
    #[command(after_help = EXAMPLES)]
    Revoke(DestructiveArgs),
    /// Print all that is stored of the user, as JSON
    #[command(after_help = EXAMPLES)]
    Export {
        /// Also save the user's files in this folder, each as ATTACHMENT-NAME
        #[arg(long, value_name = "DIR")]
        files: Option<PathBuf>,
        #[command(flatten)]
        target: TargetUser,
    },
    /// Delete all that the user wrote, and their direct conversations, and wait until it is done
    #[command(after_help = EXAMPLES)]
    Erase {
        /// Return once it has begun
        #[arg(long)]
        no_wait: bool,
        #[command(flatten)]
        args: DestructiveArgs,
    },
}

#[derive(Args)]
struct TargetUser {
    user: UserId,
    #[command(flatten)]
    server: AdminClient,
}

#[derive(Args)]
struct DestructiveArgs {
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    target: TargetUser,
}

impl TargetUser {
    fn call<T: serde::de::DeserializeOwned>(&self, route: &str) -> anyhow::Result<T> {
        self.server.post(route, &json!({"user": self.user}))
    }

    /// Prints `done`, such as "Banned", then the user's name and status.
    fn report(&self, done: &str, now: &UserStatus) -> anyhow::Result<()> {
        self.server
            .format
            .print(now, |now| format!("{done} {:?}.\nAccess: {}", self.user, access(now)))
    }
}

impl DestructiveArgs {
    /// Asks for confirmation. The question names `action`, and then the user.
    fn confirmed(self, action: &str) -> anyhow::Result<TargetUser> {
        self.force.confirm(&format!("{action} {:?}", self.target.user)).map(|()| self.target)
    }
}

pub fn run(args: UserArgs) -> anyhow::Result<()> {
    let change = |target: TargetUser, route, done| target.report(done, &target.call(route)?);
    match args.command {
        Command::Show(target) => target.server.format.print(&target.call("admin/user")?, readable),
        Command::Kick(args) => {
            change(args.confirmed("close all connections of")?, "api/user.kick", "Kicked")
        }
        Command::Unban(target) => change(target, "api/user.unban", "Unbanned"),
        Command::Revoke(args) => change(
            args.confirmed("refuse, for good, every token so far of")?,
            "api/user.revoke",
            "Revoked the tokens of",
        ),
        Command::Ban { expiry, args } => {
            let target = args.confirmed("disconnect and ban")?;
            target.report(
                "Banned",
                &target
                    .server
                    .post("api/user.ban", &json!({"user": target.user, "until": expiry.until()}))?,
            )
        }
        Command::Export { files, target } => export(&target.server, &target.user, files.as_deref()),
        Command::Erase { no_wait, args } => erase(
            &args.confirmed(
                "delete, for good, the messages, direct conversations and all other data of",
            )?,
            no_wait,
        ),
    }
}

fn erase(target: &TargetUser, no_wait: bool) -> anyhow::Result<()> {
    let (mut status, began) =
        (target.call::<UserStatus>("api/user.erase")?, std::time::Instant::now());
    let mut progress = Progress::start();
    while status.erasing && !no_wait {
        progress.show(|| {
            format!(
                "Erasing for {} s; the server goes on if you stop waiting",
                began.elapsed().as_secs()
            )
        });
        std::thread::sleep(POLL_INTERVAL);
        status = target.call("api/user.get")?;
    }
    drop(progress);
    target.report(if status.erasing { "Began to erase" } else { "Erased" }, &status)
}

fn access(status: &UserStatus) -> String {
    let banned =
        status.banned_until.map_or("banned".into(), |end| format!("banned until {}", time(end)));
    let states = [
        status.banned.then_some(banned),
        status.erasing.then(|| "being erased".into()),
        status.erased_at.map(|at| format!("erased at {}", time(at))),
        status.revoked_before.map(|at| format!("tokens from before {} are refused", time(at))),
    ];
    let states: Vec<_> = states.into_iter().flatten().collect();
    if states.is_empty() { "may connect".into() } else { states.join("; ") }
}

fn readable(report: &UserReport) -> String {
    let device = |name: &Option<Name>| device_name(name).to_owned();
    let backlog = |Backlog { events, more }| format!("{events}{}", if more { "+" } else { "" });
    let presence = report.presence.as_ref().map(|presence| {
        word(&presence.state)
            + &presence.last_seen.map(|at| format!(", last seen {}", time(at))).unwrap_or_default()
    });
    let silent = (!report.silent_nodes.is_empty())
        .then(|| ("No answer from", report.silent_nodes.join(", ")));
    let summary = [
        ("User", report.status.user.to_string()),
        ("Access", access(&report.status)),
        ("Presence", presence.unwrap_or("not known just now".into())),
        ("Backlog", format!("{} events that no device has acknowledged", backlog(report.backlog))),
        ("Unread", format!("{} messages", report.unread_total)),
    ];
    let quiet = report.settings.quiet_until.filter(|until| Clock::default().now_ms() < *until);
    let quiet = quiet.map(|until| ("Quiet until", time(until)));
    let connections = report
        .connections
        .iter()
        .map(|one| [device(&one.device), one.node.clone(), time(one.since)]);
    let devices = report.devices.iter().map(|one| {
        [
            device(&one.device),
            time(one.acknowledged_until),
            one.backlog.map_or("will get `reset`".into(), backlog),
        ]
    });
    let parts = [
        labelled_values(summary.into_iter().chain(quiet).chain(silent)),
        if report.connections.is_empty() {
            "No connections.".into()
        } else {
            table(["CONNECTED DEVICE", "NODE", "SINCE"], connections)
        },
        if report.devices.is_empty() {
            "No device has acknowledged anything.".into()
        } else {
            table(["DEVICE", "ACKNOWLEDGED UP TO", "BACKLOG"], devices)
        },
        if report.push_devices.is_empty() {
            "No device gets push notifications.".into()
        } else {
            push::devices(report.push_devices.iter().map(|one| (&report.status.user, one)))
        },
        quota::readable(&report.quotas),
    ];
    parts.join("\n\n")
}

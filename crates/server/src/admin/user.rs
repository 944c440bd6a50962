use clap::{Args, Subcommand};
use serde_json::json;
use tidings_protocol::{
    Name, UserId,
    admin::{Backlog, UserReport},
    backend::{Export, UserStatus},
    frame::encode,
};

use super::{Lasting, POLL, Server, device_name, quota};
use crate::{
    exit,
    output::{facts, table, time, word},
    terminal::{Force, Progress},
};

const EXAMPLES: &str = "\
Examples:
  tidings user show alice
  tidings user ban mallory --for 1d
  tidings user export alice > alice.json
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
    Show(Whom),
    /// Close the user's connections. They may connect again
    #[command(after_help = EXAMPLES)]
    Kick(Against),
    /// Close the user's connections, and refuse new ones
    #[command(after_help = EXAMPLES)]
    Ban {
        #[command(flatten)]
        lasting: Lasting,
        #[command(flatten)]
        against: Against,
    },
    /// End a ban
    #[command(after_help = EXAMPLES)]
    Unban(Whom),
    /// Refuse every token that the user has been given so far
    #[command(after_help = EXAMPLES)]
    Revoke(Against),
    /// Print all that is stored of the user, as JSON
    #[command(after_help = EXAMPLES)]
    Export(Whom),
    /// Delete all that the user wrote, and their direct conversations, and wait until it is done
    #[command(after_help = EXAMPLES)]
    Erase {
        /// Return once it has begun
        #[arg(long)]
        no_wait: bool,
        #[command(flatten)]
        against: Against,
    },
}

#[derive(Args)]
struct Whom {
    user: UserId,
    #[command(flatten)]
    server: Server,
}

#[derive(Args)]
struct Against {
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    whom: Whom,
}

impl Whom {
    fn call<T: serde::de::DeserializeOwned>(&self, route: &str) -> anyhow::Result<T> {
        self.server.post(route, &json!({"user": self.user}))
    }

    /// `done` is followed by the user's name.
    fn report(&self, done: &str, now: &UserStatus) -> anyhow::Result<()> {
        self.server
            .format
            .print(now, |now| format!("{done} {:?}.\nAccess: {}", self.user, access(now)))
    }
}

impl Against {
    /// `deed` is followed by the user's name.
    fn confirmed(self, deed: &str) -> anyhow::Result<Whom> {
        self.force.confirm(&format!("{deed} {:?}", self.whom.user)).map(|()| self.whom)
    }
}

pub fn run(args: UserArgs) -> anyhow::Result<()> {
    let change = |whom: Whom, route, done| whom.report(done, &whom.call(route)?);
    match args.command {
        Command::Show(whom) => whom.server.format.print(&whom.call("admin/user")?, readable),
        Command::Kick(against) => {
            change(against.confirmed("close all connections of")?, "api/user.kick", "Kicked")
        }
        Command::Unban(whom) => change(whom, "api/user.unban", "Unbanned"),
        Command::Revoke(against) => change(
            against.confirmed("refuse, for good, every token so far of")?,
            "api/user.revoke",
            "Revoked the tokens of",
        ),
        Command::Ban { lasting, against } => {
            let whom = against.confirmed("disconnect and ban")?;
            whom.report(
                "Banned",
                &whom
                    .server
                    .post("api/user.ban", &json!({"user": whom.user, "until": lasting.until()}))?,
            )
        }
        Command::Export(whom) => exit::print(encode(&export(&whom)?)),
        Command::Erase { no_wait, against } => erase(
            &against.confirmed(
                "delete, for good, the messages, direct conversations and all other data of",
            )?,
            no_wait,
        ),
    }
}

fn export(Whom { user, server }: &Whom) -> anyhow::Result<Export> {
    let (mut all, mut progress) = (Export::default(), Progress::start());
    loop {
        let page: Export = server
            .post("api/user.export", &json!({"user": user, "page_token": all.next_page_token}))?;
        all.profile = all.profile.or(page.profile);
        all.conversations.extend(page.conversations);
        all.messages.extend(page.messages);
        all.reactions.extend(page.reactions);
        all.next_page_token = page.next_page_token;
        if all.next_page_token.is_none() {
            return Ok(all);
        }
        progress.show(|| {
            format!(
                "Read {} messages in {} conversations",
                all.messages.len(),
                all.conversations.len()
            )
        });
    }
}

fn erase(whom: &Whom, no_wait: bool) -> anyhow::Result<()> {
    let (mut standing, began) =
        (whom.call::<UserStatus>("api/user.erase")?, std::time::Instant::now());
    let mut progress = Progress::start();
    while standing.erasing && !no_wait {
        progress.show(|| {
            format!(
                "Erasing for {} s; the server goes on if you stop waiting",
                began.elapsed().as_secs()
            )
        });
        std::thread::sleep(POLL);
        standing = whom.call("api/user.get")?;
    }
    drop(progress);
    whom.report(if standing.erasing { "Began to erase" } else { "Erased" }, &standing)
}

fn access(standing: &UserStatus) -> String {
    let banned =
        standing.banned_until.map_or("banned".into(), |end| format!("banned until {}", time(end)));
    let states = [
        standing.banned.then_some(banned),
        standing.erasing.then(|| "being erased".into()),
        standing.erased_at.map(|at| format!("erased at {}", time(at))),
        standing.revoked_before.map(|at| format!("tokens from before {} are refused", time(at))),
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
        ("User", report.standing.user.to_string()),
        ("Access", access(&report.standing)),
        ("Presence", presence.unwrap_or("not known just now".into())),
        ("Backlog", format!("{} events that no device has acknowledged", backlog(report.backlog))),
        ("Unread", format!("{} messages", report.unread_total)),
    ];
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
        facts(summary.into_iter().chain(silent)),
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
        quota::readable(&report.quotas),
    ];
    parts.join("\n\n")
}

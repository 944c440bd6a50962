use std::num::NonZeroU32;

use clap::{ArgGroup, Args, Subcommand};
use tidings_protocol::{
    Action, Quota, Rate, UserId,
    admin::{QuotaList, QuotaName, QuotaSet, UserQuota},
};

use super::{Server, table};

const EXAMPLES: &str = "\
Examples:
  tidings quota get alice
  tidings quota set alice --rate 5/s --burst 10
  tidings quota set support-bot --action read --rate 500/s
  tidings quota unset alice
  tidings quota list --json";

/// Show or override users' rate limits. Changes are stored, and apply at once
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct QuotaArgs {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show the quota that applies to a user
    #[command(after_help = EXAMPLES)]
    Get(Whose),
    /// Override a user's quota. What is left out stays as it is
    #[command(after_help = EXAMPLES, group = ArgGroup::new("change").required(true).multiple(true))]
    Set {
        #[command(flatten)]
        whose: Whose,
        /// Such as 5/s, 30/m or 100/h
        #[arg(long, group = "change")]
        rate: Option<Rate>,
        /// How many requests may come at once
        #[arg(long, group = "change")]
        burst: Option<NonZeroU32>,
    },
    /// Return a user to the default quota
    #[command(after_help = EXAMPLES)]
    Unset(Whose),
    /// Show the defaults and every override
    #[command(after_help = EXAMPLES)]
    List(Server),
}

#[derive(Args)]
struct Whose {
    user: UserId,
    /// The kind of request; `quota list` shows them
    #[arg(long, default_value = "send")]
    action: Action,
    #[command(flatten)]
    server: Server,
}

const HEADING: [&str; 5] = ["USER", "ACTION", "RATE", "BURST", "SOURCE"];

pub fn run(args: QuotaArgs) -> anyhow::Result<()> {
    let by_name = |route, Whose { user, action, server }| {
        show(&server, server.call(route, Some(&QuotaName { user, action }))?)
    };
    match args.command {
        Command::Get(whose) => by_name("quota.get", whose),
        Command::Unset(whose) => by_name("quota.unset", whose),
        Command::Set { whose: Whose { user, action, server }, rate, burst } => {
            show(&server, server.call("quota.set", Some(&QuotaSet { user, action, rate, burst }))?)
        }
        Command::List(server) => server.print(
            &server.call("quota.list", Some(&serde_json::json!({})))?,
            |list: &QuotaList| {
                let defaults =
                    list.defaults.iter().map(|(action, quota)| row("*", *action, *quota, false));
                table(HEADING, defaults.chain(list.overrides.iter().map(user_row)))
            },
        ),
    }
}

fn show(server: &Server, quota: UserQuota) -> anyhow::Result<()> {
    server.print(&quota, |quota| table(HEADING, [user_row(quota)]))
}

fn user_row(one: &UserQuota) -> [String; 5] {
    row(&one.user, one.action, one.quota, one.overridden)
}

fn row(user: &str, action: Action, quota: Quota, overridden: bool) -> [String; 5] {
    let source = if overridden { "override" } else { "default" };
    [
        user.into(),
        action.as_str().into(),
        quota.rate.to_string(),
        quota.burst.to_string(),
        source.into(),
    ]
}

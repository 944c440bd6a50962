//! `tidings quota`: shows and changes rate limits.

use std::num::NonZeroU32;

use clap::{ArgGroup, Args, Subcommand};
use tidings_protocol::{
    Action, Name, Quota, Rate, Tenant, UserId,
    admin::{
        AppliedQuota, QuotaAssign, QuotaGet, QuotaList, QuotaSet, QuotaSource, QuotaUnset, Quotas,
    },
};

use super::{AdminClient, ExpiryArgs};
use crate::output::{as_text, or_dash, size, table, time};

const EXAMPLES: &str = "\
For each action, a user's own quota beats their tier's, then their tenant's, then the stored
default, and then the server's settings.

Examples:
  tidings quota get alice
  tidings quota set alice --rate 1/m --burst 1 --for 1h
  tidings quota set --tier bots --action read --rate 500/s
  tidings quota set --tier bots --action storage --rate 20GiB/d --burst 1GiB
  tidings quota assign support-bot bots
  tidings quota set --tenant acme --rate 2/s
  tidings quota set --default --rate 5/s
  tidings quota unset --default
  tidings quota list --json";

/// Show or change rate limits. Changes are stored, and apply at once
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct QuotaArgs {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show the quotas that apply to a user, why, and what is left of them
    #[command(after_help = EXAMPLES)]
    Get {
        user: UserId,
        /// Only this quota
        #[arg(long)]
        action: Option<Action>,
        #[command(flatten)]
        server: AdminClient,
    },
    /// Store a quota for a user, a tier, a tenant or everybody. A rate or burst that is left out stays as it is
    #[command(after_help = EXAMPLES, group = ArgGroup::new("change").required(true).multiple(true))]
    Set {
        /// Such as 5/s, 30/m, 100/h or 5000/d; for storage, such as 1GiB/d
        #[arg(long, group = "change")]
        rate: Option<Rate>,
        /// How many requests or people at once; for storage, a size such as 256MiB
        #[arg(long, group = "change", value_parser = Quota::parse_burst)]
        burst: Option<NonZeroU32>,
        #[command(flatten)]
        expiry: ExpiryArgs,
        #[command(flatten)]
        scope: QuotaScopeArgs,
    },
    /// Remove a stored quota
    #[command(after_help = EXAMPLES)]
    Unset(QuotaScopeArgs),
    /// Put a user in a tier
    #[command(after_help = EXAMPLES)]
    Assign {
        user: UserId,
        tier: Name,
        #[command(flatten)]
        expiry: ExpiryArgs,
        #[command(flatten)]
        server: AdminClient,
    },
    /// Take a user out of their tier
    #[command(after_help = EXAMPLES)]
    Unassign {
        user: UserId,
        #[command(flatten)]
        server: AdminClient,
    },
    /// Show the defaults, the tiers, and all that is set for single users
    #[command(after_help = EXAMPLES)]
    List(AdminClient),
}

#[derive(Args)]
#[command(group = ArgGroup::new("scope").required(true))]
struct QuotaScopeArgs {
    #[arg(group = "scope")]
    user: Option<UserId>,
    /// A named tier, which exists while it has a quota
    #[arg(long, group = "scope", value_name = "NAME")]
    tier: Option<Name>,
    /// Each user of this tenant
    #[arg(long, group = "scope", value_name = "NAME")]
    tenant: Option<Tenant>,
    /// Everybody who has no other quota
    #[arg(long, group = "scope")]
    default: bool,
    /// A kind of request, storage or reach; `quota list` shows them
    #[arg(long, default_value = "send")]
    action: Action,
    #[command(flatten)]
    server: AdminClient,
}

pub fn run(args: QuotaArgs) -> anyhow::Result<()> {
    let assign = |server: AdminClient, assign: QuotaAssign| {
        (server.post("admin/quota.assign", &assign), server)
    };
    let (quotas, server) = match args.command {
        Command::Get { user, action, server } => {
            (server.post("admin/quota.get", &QuotaGet { user, action }), server)
        }
        Command::Set {
            scope: QuotaScopeArgs { user, tier, tenant, default, action, server },
            rate,
            burst,
            expiry,
        } => {
            let set = QuotaSet {
                user,
                tier,
                tenant,
                default,
                action,
                rate,
                burst,
                until: expiry.until(),
            };
            (server.post("admin/quota.set", &set), server)
        }
        Command::Unset(QuotaScopeArgs { user, tier, tenant, default, action, server }) => (
            server.post("admin/quota.unset", &QuotaUnset { user, tier, tenant, default, action }),
            server,
        ),
        Command::Assign { user, tier, expiry, server } => {
            assign(server, QuotaAssign { user, tier: Some(tier), until: expiry.until() })
        }
        Command::Unassign { user, server } => {
            assign(server, QuotaAssign { user, tier: None, until: None })
        }
        Command::List(server) => {
            return server
                .format
                .print(&server.post("admin/quota.list", &serde_json::json!({}))?, list);
        }
    };
    server.format.print(&quotas?, readable)
}

pub fn readable(quotas: &Quotas) -> String {
    let rows = quotas.quotas.iter().map(|one| {
        let [action, rate, burst, until] = cells(one);
        let source = match one.source {
            QuotaSource::User => "the user's own".into(),
            QuotaSource::Tier => format!("tier {}", quotas.tier.as_deref().unwrap_or_default()),
            QuotaSource::Tenant => "the tenant".into(),
            QuotaSource::Default => "the stored default".into(),
            QuotaSource::Settings => "the server's settings".into(),
        };
        let left = one.left.map(|left| match one.action {
            Action::Storage => {
                format!("{}{}", if left < 0 { "-" } else { "" }, size(left.unsigned_abs()))
            }
            _ => left.to_string(),
        });
        [action, rate, burst, or_dash(left), source, until]
    });
    let tier = quotas.user.as_ref().and(quotas.tier.as_ref()).map(|tier| {
        format!(
            ", in tier {}{}",
            &**tier,
            quotas.tier_until.map(|end| format!(" until {}", time(end))).unwrap_or_default()
        )
    });
    let heading = as_text(&format!("Quotas of {}{}", scope_name(quotas), tier.unwrap_or_default()));
    format!("{heading}\n{}", table(["ACTION", "RATE", "BURST", "LEFT", "FROM", "UNTIL"], rows))
}

fn list(list: &QuotaList) -> String {
    let row = |scope_name: &str, quota: &AppliedQuota| {
        let [action, rate, burst, until] = cells(quota);
        [scope_name.into(), action, rate, burst, until]
    };
    let defaults = list.defaults.iter().map(|quota| {
        row(if quota.source == QuotaSource::Default { "stored default" } else { "settings" }, quota)
    });
    let stored = (list.tiers.iter().chain(&list.tenants).chain(&list.users))
        .flat_map(|one| one.quotas.iter().map(move |quota| row(&scope_name(one), quota)));
    let quotas = table(["HOLDER", "ACTION", "RATE", "BURST", "UNTIL"], defaults.chain(stored));
    let assigned = list.users.iter().filter_map(|one| {
        Some([
            one.user.as_deref()?.into(),
            one.tier.as_deref()?.into(),
            or_dash(one.tier_until.map(time)),
        ])
    });
    match assigned.collect::<Vec<_>>() {
        none if none.is_empty() => quotas,
        assigned => format!("{quotas}\n\n{}", table(["USER", "TIER", "UNTIL"], assigned)),
    }
}

fn scope_name(quotas: &Quotas) -> String {
    match (quotas.user.as_deref(), quotas.tier.as_deref()) {
        (Some(user), _) => format!("user {user}"),
        (None, Some(tier)) => format!("tier {tier}"),
        (None, None) => {
            quotas.tenant.as_deref().map_or("everybody".into(), |tenant| format!("tenant {tenant}"))
        }
    }
}

fn cells(AppliedQuota { action, quota, until, .. }: &AppliedQuota) -> [String; 4] {
    [
        action.as_str().into(),
        action.rate_text(quota.rate),
        action.amount_text(quota.burst.get().into()),
        or_dash(until.map(time)),
    ]
}

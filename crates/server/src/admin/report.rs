//! `tidings report`: lists and resolves the reports of all conversations.

use clap::{Args, Subcommand};
use serde_json::json;
use tidings_protocol::{
    ConversationId, Report, Tenant, TextBody,
    answer::{Done, Reports, Resolved},
    limits::PAGE_ITEMS,
    request::{ReportList, ReportResolve},
};

use super::AdminClient;
use crate::{
    exit::Exit,
    output::{labelled_values, or_dash, time},
};

const EXAMPLES: &str = "\
Examples:
  tidings report list
  tidings report list --resolved --limit 10 --json
  tidings report resolve 7c0e6a52-90d1-8b6e-9c3f-5d2a41f0b7e1 12 --reason spam --delete";

/// List the messages that users have reported, and resolve their reports
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct ReportArgs {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show the open reports, newest first, each with its message as it was
    #[command(after_help = EXAMPLES)]
    List(ListArgs),
    /// Resolve all open reports of a message
    #[command(after_help = EXAMPLES)]
    Resolve(ResolveArgs),
}

#[derive(Args)]
struct ListArgs {
    /// Only those of this conversation
    #[arg(long, value_name = "ID")]
    conversation: Option<ConversationId>,
    /// Only those of this tenant
    #[arg(long, conflicts_with = "conversation")]
    tenant: Option<Tenant>,
    /// The resolved reports instead
    #[arg(long)]
    resolved: bool,
    /// The most reports to show
    #[arg(long, default_value_t = 50, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    #[command(flatten)]
    server: AdminClient,
}

#[derive(Args)]
struct ResolveArgs {
    /// The conversation's id, as `list` shows it
    conversation: ConversationId,
    /// The message's number in that conversation
    seq: u64,
    /// A note for other moderators
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Also delete the message
    #[arg(long)]
    delete: bool,
    #[command(flatten)]
    server: AdminClient,
}

pub fn run(args: ReportArgs) -> anyhow::Result<()> {
    match args.command {
        Command::List(args) => list(args),
        Command::Resolve(args) => resolve(args),
    }
}

fn list(
    ListArgs { conversation, tenant, resolved, limit, server }: ListArgs,
) -> anyhow::Result<()> {
    let mut all = Reports { reports: Vec::new(), next_page_token: None };
    loop {
        let list = ReportList {
            conversation,
            tenant: tenant.clone(),
            resolved: Some(resolved),
            limit: Some((limit as usize - all.reports.len()).min(PAGE_ITEMS)),
            page_token: all.next_page_token.take(),
            to: None,
        };
        let page: Reports = server.post("api/report.list", &list)?;
        all.reports.extend(page.reports);
        all.next_page_token = page.next_page_token;
        if all.next_page_token.is_none() || all.reports.len() >= limit as usize {
            break;
        }
    }
    server.format.print(&all, |all| {
        let mut parts: Vec<_> = all.reports.iter().map(readable).collect();
        if all.next_page_token.is_some() {
            parts.push("There may be more. Raise --limit to see them.".into());
        } else if parts.is_empty() {
            parts.push(format!(
                "There are no {} reports.",
                if resolved { "resolved" } else { "open" }
            ));
        }
        parts.join("\n\n")
    })
}

fn readable(
    Report { conversation, seq, by, reason, message, at, resolved, .. }: &Report,
) -> String {
    let name = |user: Option<&str>| user.unwrap_or("the system or an erased user").to_owned();
    // A body with more than text is shown whole, so that nothing in it is hidden from the moderator.
    let body = message.body.as_ref().map(|body| match TextBody::parse(body) {
        Some(parsed) if parsed.is_only_text() => parsed.text,
        _ => body.text().to_owned(),
    });
    let resolved = resolved.as_ref().map(|one| {
        let reason = one.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        ("Resolved", format!("{} by {}{reason}", time(one.at), name(one.by.as_deref())))
    });
    let lines = [
        ("Message", format!("{conversation} {seq}")),
        ("From", name(message.from.as_deref())),
        ("Body", or_dash(body)),
        ("Reported", format!("{} by {}", time(*at), name(by.as_deref()))),
        ("Reason", or_dash(reason.as_ref())),
    ];
    labelled_values(lines.into_iter().chain(resolved))
}

fn resolve(
    ResolveArgs { conversation, seq, reason, delete, server }: ResolveArgs,
) -> anyhow::Result<()> {
    let resolve =
        ReportResolve { conversation: Some(conversation), reason, ..ReportResolve::new(seq) };
    // The message goes first, so that a failure leaves its reports in the queue.
    if delete {
        server.post::<Done>(
            "api/message.delete",
            &json!({"conversation": conversation, "seq": seq}),
        )?;
    }
    let resolved: Resolved = server.post("api/report.resolve", &resolve)?;
    if resolved.resolved == 0 && !delete {
        return Err(Exit::NotFound.because("that message has no open report"));
    }
    server.format.print(&resolved, |Resolved { resolved }| {
        let deleted = if delete { " The message is deleted." } else { "" };
        match resolved {
            0 => format!("That message had no open report.{deleted}"),
            1 => format!("Resolved 1 report.{deleted}"),
            _ => format!("Resolved {resolved} reports.{deleted}"),
        }
    })
}

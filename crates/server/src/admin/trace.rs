//! `tidings trace`: shows what became of one message.

use tidings_protocol::{
    EventId, Kind, UserId,
    admin::{Recipient, Trace, TraceGet},
};

use super::AdminClient;
use crate::{
    id,
    output::{exact_time, labelled_values, or_dash, table, word},
};

const EXAMPLES: &str = "\
Exits with 5 if no message has the id.

Examples:
  tidings trace 130115126886400001
  tidings trace 130115126886400001 --user bob --json";

/// Show when a message was stored, for whom, and who has acknowledged it, read it or been notified. Never its body
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct TraceArgs {
    /// The message's id, from its `ok` or its event
    #[arg(value_parser = id::parse)]
    id: EventId,
    /// Only this user, who may have left since, or be one of a channel's many followers
    #[arg(long)]
    user: Option<UserId>,
    #[command(flatten)]
    server: AdminClient,
}

pub fn run(TraceArgs { id, user, server }: TraceArgs) -> anyhow::Result<()> {
    let get = TraceGet { id, user };
    server
        .format
        .print(&server.post("admin/trace", &get)?, |trace| readable(trace, get.user.as_ref()))
}

fn readable(trace: &Trace, only: Option<&UserId>) -> String {
    let stored_for = trace
        .stored_for
        .map(|count| format!("{count} {}", if count == 1 { "user" } else { "users" }));
    let everybody = match trace.kind {
        Kind::Channel => "all who followed the channel then",
        _ => "all who were in the group then",
    };
    let summary = labelled_values([
        ("Stored at", exact_time(trace.stored_at)),
        ("In", format!("{} {}, seq {}", word(&trace.kind), trace.conversation, trace.seq)),
        ("From", or_dash(trace.from.as_deref())),
        ("For", stored_for.unwrap_or(everybody.into())),
        ("State", word(&trace.state)),
    ]);
    let heading = ["USER", "MARKED", "ACKNOWLEDGED BY", "NOT YET BY", "NOTIFIES NOW"];
    let recipients = match only {
        Some(user) if trace.recipients.is_empty() => format!("It was not stored for {user:?}."),
        _ => table(heading, trace.recipients.iter().map(row)),
    };
    let more = if trace.more && only.is_none() {
        "\nThere are others, who have left or are too many. Name one with --user."
    } else {
        ""
    };
    let devices = trace
        .recipients
        .iter()
        .flat_map(|one| one.push_devices.iter().map(|device| (&one.user, device)));
    let devices = devices.clone().next().map(|_| format!("\n\n{}", super::push::devices(devices)));
    format!("{summary}\n\n{recipients}{more}{}", devices.unwrap_or_default())
}

fn row(recipient: &Recipient) -> [String; 5] {
    let devices = |acknowledged| {
        let devices = recipient.devices.iter().filter(|one| one.acknowledged == Some(acknowledged));
        let names: Vec<_> = devices.map(|one| super::device_name(&one.device)).collect();
        or_dash((!names.is_empty()).then(|| names.join(", ")))
    };
    let marked = if recipient.marked_read {
        "read"
    } else if recipient.marked_delivered {
        "delivered"
    } else {
        "-"
    };
    let notifies = match recipient.silence {
        Some(why) => format!("no: {}", word(&why).replace('_', " ")),
        None if recipient.push_devices.is_empty() => "yes, but has no push device".into(),
        None => "yes".into(),
    };
    [recipient.user.to_string(), marked.into(), devices(true), devices(false), notifies]
}

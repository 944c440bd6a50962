//! `tidings top`: shows the busiest users and conversations.

use std::time::Duration;

use tidings_protocol::admin::{Top, TopGet, TopUser};

use super::AdminClient;
use crate::{
    output::{as_text, size, table, time, word},
    parse::period,
};

/// Show the ten busiest senders, costliest users, throttled users and conversations, over all nodes
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tidings top\n  tidings top --window 5m --json")]
pub struct TopArgs {
    /// How far back to count, up to 5m
    #[arg(long, default_value = "1m", value_name = "TIME", value_parser = period)]
    window: Duration,
    #[command(flatten)]
    server: AdminClient,
}

pub fn run(TopArgs { window, server }: TopArgs) -> anyhow::Result<()> {
    let get = TopGet { window_ms: Some(window.as_millis() as u64) };
    server.format.print(&server.post("admin/top", &get)?, readable)
}

fn readable(top: &Top) -> String {
    let users = |heading, users: &[TopUser], none: &str| match users {
        [] => none.to_owned(),
        users => {
            table(heading, users.iter().map(|one| [one.count.to_string(), one.user.to_string()]))
        }
    };
    let conversations = top.conversations.iter().map(|one| {
        let pair = || one.users.iter().map(|user| &**user).collect::<Vec<_>>().join(", ");
        [
            one.count.to_string(),
            one.conversation.to_string(),
            word(&one.kind),
            one.title.clone().unwrap_or_else(pair),
        ]
    });
    let seconds = top.until.saturating_sub(top.since) / 1000;
    let notes: String = top.notes.iter().map(|note| format!("\n  - {}", as_text(note))).collect();
    let mut parts = vec![
        format!(
            "The {seconds} s since {}{}{notes}",
            time(top.since),
            if top.exact { "" } else { ": NOT EXACT" }
        ),
        users(["MESSAGES", "SENDER"], &top.senders, "No user has sent a message."),
        users(["REFUSED", "THROTTLED USER"], &top.throttled, "Nobody was throttled."),
    ];
    let storage = top.storage.iter().map(|one| [size(one.count), one.user.to_string()]);
    parts.extend((storage.len() > 0).then(|| table(["STORAGE", "USER"], storage)));
    parts.extend((!top.reach.is_empty()).then(|| users(["REACH", "USER"], &top.reach, "")));
    parts.extend(
        (conversations.len() > 0)
            .then(|| table(["MESSAGES", "CONVERSATION", "KIND", "TITLE OR USERS"], conversations)),
    );
    parts.join("\n\n")
}

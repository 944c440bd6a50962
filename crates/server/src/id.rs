//! `tidings id`: takes an event id apart.

use serde_json::json;
use tidings_idgen::Snowflake;
use tidings_protocol::EventId;

use crate::output::{Format, exact_time, labelled_values};

/// Show when an id was made, and by which lane. Needs no server
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tidings id 130115126886400001")]
pub struct IdArgs {
    /// The id of a message or any other event
    #[arg(value_parser = parse)]
    id: EventId,
    #[command(flatten)]
    format: Format,
}

/// Accepts quotes around the id, since it is often copied from JSON.
pub fn parse(text: &str) -> Result<EventId, &'static str> {
    let number =
        text.trim().trim_matches('"').parse::<i64>().ok().and_then(|id| id.try_into().ok());
    number.map(EventId).ok_or("expected an event's `id`, which is a number of up to 19 digits")
}

pub fn run(IdArgs { id, format }: IdArgs) -> anyhow::Result<()> {
    let parts = Snowflake(id.0);
    let (at, lane, sequence) = (parts.unix_ms(), parts.lane(), parts.sequence());
    let answer =
        json!({"id": id, "at": at, "time": exact_time(at), "lane": lane, "sequence": sequence});
    format.print(&answer, |_| {
        labelled_values([
            ("Time", exact_time(at)),
            ("Lane", lane.to_string()),
            ("Sequence", sequence.to_string()),
        ])
    })
}

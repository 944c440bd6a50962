//! `tidings health`: shows the nodes, their dependencies and any problems.

use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

use anyhow::ensure;
use serde_json::json;
use tidings_idgen::Clock;
use tidings_protocol::admin::{
    BuildProgress, Consumer, Disk, Health, Problem, Push, Search, Webhooks,
};

use tidings_schema::webhook_job::events_consumer;

use super::AdminClient;
use crate::{
    keys::Key,
    output::{as_text, or_dash, size, table, time, word},
    parse::period,
};

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

const EXAMPLES: &str = "\
Exits with 0 if no node has an error and the node that answers is ready, with 1 if not, and with 3 if
it cannot be reached.

Examples:
  tidings health
  tidings health --watch
  tidings health --admin http://10.0.0.5:7401 --json --strict";

/// Show the nodes and what they depend on, and any problem with its likely remedy
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct HealthArgs {
    /// Show it again and again until interrupted, every 2s or as given. JSON comes a line at a time
    #[arg(long, value_name = "TIME", num_args = 0..=1, default_missing_value = "2s", value_parser = period)]
    watch: Option<Duration>,
    /// Exit with 1 for a warning too
    #[arg(long, conflicts_with = "watch")]
    strict: bool,
    #[command(flatten)]
    server: AdminClient,
}

pub fn run(HealthArgs { watch, strict, server }: HealthArgs) -> anyhow::Result<()> {
    if let Some(pause) = watch {
        return keep_showing(&server, pause);
    }
    let health: Health = server.get("admin/health")?;
    server.format.print(&health, readable)?;
    ensure!(health.healthy, "the service is not healthy");
    ensure!(health.ready, "the node that answers is draining");
    ensure!(!strict || health.problems.is_empty(), "there is a warning");
    Ok(())
}

/// Errors are shown and do not end the loop, since an operator watches for outages too.
fn keep_showing(server: &AdminClient, pause: Duration) -> anyhow::Result<()> {
    server.keys.get(Key::ApiKey)?;
    loop {
        let text = match server.get("admin/health") {
            Ok(health) => server.format.render(&health, readable),
            Err(error) => server
                .format
                .render(&json!({"error": error.to_string()}), |_| format!("error: {error}")),
        };
        let heading = match (server.format.json, io::stdout().is_terminal()) {
            (true, _) => String::new(),
            (false, true) => format!("{CLEAR_SCREEN}{}\n", time(Clock::default().now_ms())),
            (false, false) => format!("\n{}\n", time(Clock::default().now_ms())),
        };
        if writeln!(io::stdout(), "{heading}{text}").is_err() {
            return Ok(());
        }
        std::thread::sleep(pause);
    }
}

fn readable(health: &Health) -> String {
    let verdict = match (health.healthy, health.problems.is_empty()) {
        (true, _) if !health.ready => "DRAINING",
        (true, true) => "Healthy",
        (true, false) => "Healthy, with warnings",
        (false, _) => "NOT HEALTHY",
    };
    let list = |items: Vec<String>| or_dash(Some(items.join(",")).filter(|list| !list.is_empty()));
    let numbers = |numbers: &[u16]| list(ranges(numbers));
    let nodes = health.nodes.iter().map(|node| {
        [
            node.name.clone(),
            word(&node.state),
            node.version.clone(),
            list(node.roles.clone()),
            or_dash(node.connections),
            or_dash(node.lag_ms.map(|ms| format!("{ms} ms"))),
            numbers(&node.lanes),
            numbers(&node.shards),
        ]
    });
    let dependencies = (health.dependencies.iter()).map(|one| {
        [one.name.clone(), if one.ok { "ok" } else { "FAILING" }.into(), one.detail.clone()]
    });
    let mut parts = vec![format!("{verdict} ({})", as_text(&health.mode))];
    parts.extend(health.problems.iter().map(problem));
    parts.push(table(
        ["NODE", "STATE", "VERSION", "ROLES", "CONNECTIONS", "LAG", "LANES", "SHARDS"],
        nodes,
    ));
    parts.push(table(["DEPENDENCY", "STATE", "DETAIL"], dependencies));
    let disks = health.nodes.iter().filter_map(|node| node.disk).map(disk);
    let consumers = health.consumers.iter().flatten().map(consumer);
    let lines = disks.chain([webhooks(health), push(health), search(health)]).chain(consumers);
    parts.push(lines.collect::<Vec<_>>().join("\n"));
    parts.join("\n\n")
}

fn problem(Problem { severity, nodes, what, remedy }: &Problem) -> String {
    let location =
        if nodes.is_empty() { String::new() } else { format!(" on {}", nodes.join(", ")) };
    format!(
        "{}{}: {}\n  {}",
        word(severity).to_uppercase(),
        as_text(&location),
        as_text(what),
        as_text(remedy)
    )
}

fn disk(Disk { data_bytes, free_bytes, total_bytes }: Disk) -> String {
    format!(
        "Disk:     {} of data besides files; {} free of {}",
        size(data_bytes),
        size(free_bytes),
        size(total_bytes)
    )
}

fn webhooks(health: &Health) -> String {
    let Some(Webhooks { backlog, unchecked, dropped, .. }) = health.webhooks else {
        return "Webhooks: not known".into();
    };
    let is_off = health
        .consumers
        .as_ref()
        .is_some_and(|all| all.iter().all(|one| one.name != *events_consumer()));
    let remark = if is_off && backlog + unchecked > 0 {
        "; they are switched off, so none is sent until --webhook-url is given again"
    } else {
        ""
    };
    format!("Webhooks: {backlog} waiting, {dropped} dropped{remark}")
}

fn push(health: &Health) -> String {
    let Some(Push { backlog, dropped, services }) = &health.push else {
        return "Push:     not known".into();
    };
    let waiting = services.iter().filter(|one| one.backlog > 0);
    let each = String::from_iter(
        waiting.map(|one| format!("; {} for {}", one.backlog, as_text(&one.name))),
    );
    format!("Push:     {backlog} waiting, {dropped} dropped{each}")
}

fn search(health: &Health) -> String {
    let Some(Search { shards, ready, messages, bytes, building }) = health.search else {
        return "Search:   off".into();
    };
    let state = match building {
        Some(BuildProgress { done, total }) => {
            format!("; building, {done} of {total} conversations done")
        }
        None if ready < shards => format!("; {ready} of {shards} shards up to date"),
        None => String::new(),
    };
    format!("Search:   {messages} messages in {}{state}", size(bytes))
}

fn consumer(Consumer { name, lag, lag_ms, delay_ms, missed, .. }: &Consumer) -> String {
    let age = if *lag > 0 { format!(", the oldest for {} s", lag_ms / 1000) } else { "".into() };
    let delay = if *lag > 0 && *delay_ms > 0 {
        format!(" (it waits {} s on purpose)", delay_ms / 1000)
    } else {
        "".into()
    };
    let missed = if *missed > 0 { format!("; {missed} missed") } else { "".into() };
    format!("Consumer: {} has {lag} changes unread{age}{delay}{missed}", as_text(name))
}

/// Joins consecutive numbers into ranges, such as `0-3` and `7`.
fn ranges(numbers: &[u16]) -> Vec<String> {
    let ranges = numbers.chunk_by(|a, b| a.checked_add(1) == Some(*b));
    ranges
        .map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            run => or_dash(run.first()),
        })
        .collect()
}

//! `tidings drain`: takes a node out of service.

use std::time::{Duration, Instant};

use anyhow::ensure;
use tidings_protocol::admin::{Drain, Draining, Health, Node};

use super::{AdminClient, POLL_INTERVAL};
use crate::{
    output::{as_text, or_dash},
    parse::duration,
    terminal::{Force, Progress},
};

/// How long to wait beyond `--over`, for the last requests to finish and connections to close.
const EXTRA_WAIT: Duration = Duration::from_secs(30);

const EXAMPLES: &str = "\
The node fails /readyz and takes no new connections until it is restarted.

Examples:
  tidings drain chat-2 --over 2m
  tidings drain --force && systemctl restart tidings";

/// Hand a node's lanes to the others and close its connections gradually. Returns when it can be stopped
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct DrainArgs {
    /// As `tidings health` names it [default: the node that is called]
    node: Option<String>,
    /// The time over which its connections are closed, up to 1h
    #[arg(long, default_value = "30s", value_name = "TIME", value_parser = duration)]
    over: Duration,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    server: AdminClient,
}

pub fn run(DrainArgs { node, over, force, server }: DrainArgs) -> anyhow::Result<()> {
    let nodes = || server.get("admin/health").map(|health: Health| health.nodes);
    let is_target = |one: &&Node| {
        node.as_ref().map_or(one.is_this, |name| [&one.name, &one.id].contains(&name))
    };
    let before = nodes()?;
    // A name that matches no node is still sent, so that the server explains the error.
    if let Some(target) = before.iter().find(is_target) {
        let is_other_gateway =
            |one: &Node| one.id != target.id && one.roles.iter().any(|role| role == "gateway");
        let warning = if before.iter().any(is_other_gateway) {
            ""
        } else {
            ", WITH NO OTHER GATEWAY TO GO TO"
        };
        force.confirm(&format!(
            "take {:?} out of service until it is restarted, and close its {} connections{warning}",
            target.name,
            or_dash(target.connections)
        ))?;
    } else {
        force.confirm(&format!(
            "drain {:?}, though no node has that name just now",
            node.as_deref().unwrap_or_default()
        ))?;
    }
    let draining: Draining =
        server.post("admin/drain", &Drain { node, over_ms: Some(over.as_millis() as u64) })?;

    let (mut progress, deadline) = (Progress::start(), Instant::now() + over + EXTRA_WAIT);
    let is_busy = |node: &Node| {
        node.id == draining.id && (node.connections != Some(0) || node.roles != draining.keeps)
    };
    while let Some(Node { connections, lanes, .. }) = nodes()?.into_iter().find(is_busy) {
        let left = format!("{} connections and {} lanes", or_dash(connections), lanes.len());
        ensure!(Instant::now() < deadline, "the node still has {left}; see `tidings health`");
        progress.show(|| format!("Draining: {left} left"));
        std::thread::sleep(POLL_INTERVAL);
    }
    drop(progress);
    server.format.print(&draining, |Draining { name, keeps, .. }| {
        as_text(&match keeps.as_slice() {
            [] => format!("{name} is drained, and can be stopped."),
            keeps => format!(
                "{name} has no connections. It keeps its {} work, since no other node can take it.",
                keeps.join(" and ")
            ),
        })
    })
}

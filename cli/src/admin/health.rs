use anyhow::ensure;
use tidings_protocol::admin::Health;

use super::{Server, as_text, table};

const EXAMPLES: &str = "\
Exits with 0 if the node is ready, 1 if it is not, and 3 if it cannot be reached.

Examples:
  tidings health
  tidings health --admin http://10.0.0.5:7401 --json";

/// Show whether the server is ready, its nodes and what it depends on
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct HealthArgs {
    #[command(flatten)]
    server: Server,
}

pub fn run(HealthArgs { server }: HealthArgs) -> anyhow::Result<()> {
    let health: Health = server.call("health", None::<&()>)?;
    server.print(&health, readable)?;
    ensure!(health.ready, "the server is not ready");
    Ok(())
}

fn readable(health: &Health) -> String {
    let list = |numbers: &[u16]| match numbers {
        [] => "-".to_owned(),
        numbers => numbers.iter().map(u16::to_string).collect::<Vec<_>>().join(","),
    };
    let nodes = health.nodes.iter().map(|node| {
        [
            node.name.clone(),
            node.version.clone(),
            node.roles.join(","),
            node.connections.to_string(),
            list(&node.lanes),
            list(&node.shards),
        ]
    });
    let dependencies = (health.dependencies.iter()).map(|dependency| {
        [
            dependency.name.clone(),
            if dependency.ok { "ok" } else { "FAILING" }.into(),
            dependency.detail.clone(),
        ]
    });
    format!(
        "{} ({}){}\n\n{}\n\n{}",
        if health.ready { "Ready" } else { "NOT READY" },
        as_text(&health.mode),
        health
            .problems
            .iter()
            .map(|problem| format!("\n  - {}", as_text(problem)))
            .collect::<String>(),
        table(["NODE", "VERSION", "ROLES", "CONNECTIONS", "LANES", "SHARDS"], nodes),
        table(["DEPENDENCY", "STATE", "DETAIL"], dependencies),
    )
}

use serde_json::json;
use tidings_idgen::Clock;

use crate::{
    cluster::{ClusterArgs, Servers, nats_error},
    config::ConfigFile,
    exit::Exit,
    fence, logging,
    output::Format,
    terminal::Force,
};

const EXAMPLES: &str = "\
Examples:
  tidings migrate --nats nats://10.0.0.2:4222 --scylla 10.0.0.3:9042
  tidings migrate --config tidings.toml --reset-journal";

/// Create a cluster's keyspace, or bring it up to this release
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct MigrateArgs {
    /// Start with empty journals, after NATS lost data or the database was restored. Stop all nodes first
    #[arg(long)]
    reset_journal: bool,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    config: ConfigFile,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: MigrateArgs) -> anyhow::Result<()> {
    if !args.cluster.is_cluster()? {
        return Err(Exit::Usage
            .because("give --nats and --scylla; a data folder needs no migrating by hand"));
    }
    logging::start_for_a_command();
    let (clock, keyspace) = (Clock::default(), &args.cluster.keyspace);
    if args.reset_journal {
        args.force.confirm(&format!("delete the journals of the keyspace {keyspace:?}"))?;
    }
    let Servers { nats, store, dataset, applied, .. } = args.cluster.connect(clock, true).await?;
    if args.reset_journal {
        let reset = async {
            fence::renew_journals(&nats, &store, clock).await?;
            anyhow::Ok(store.restart_journals(&dataset, clock.now_ms()).await?)
        };
        nats.exclusively(reset).await.map_err(nats_error)??;
        logging::audit("reset-journal", keyspace, None);
    }
    let applied: Vec<_> = applied.iter().map(|migration| migration.name).collect();
    if !applied.is_empty() {
        logging::audit("migrate", keyspace, Some(applied.join(", ")));
    }
    let lanes = dataset.lanes.count();
    let answer = json!({"keyspace": keyspace, "lanes": lanes, "applied": applied, "journal_reset": args.reset_journal});
    args.format.print(&answer, |_| {
        let applied: String = applied
            .iter()
            .map(|name| {
                format!(
                    "Applied {name}.
"
                )
            })
            .collect();
        let journals = if args.reset_journal { " and empty journals" } else { "" };
        format!("{applied}The keyspace {keyspace} is up to date, with {lanes} lanes{journals}.")
    })
}

//! `tidings migrate`: applies a keyspace's changes of tables, and then its data migrations.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde_json::json;
use tidings_bus::Nats;
use tidings_idgen::Clock;
use tidings_migrations::{Migrator, replay_journal};
use tidings_schema::{Dataset, tables};
use tidings_store::Store;

use crate::{
    cluster::{ClusterArgs, Servers},
    config::ConfigFile,
    exit::{self, Exit, nats_error},
    fence, logging,
    output::Format,
    terminal::Force,
};

/// A node needs the cluster's lock in order to start, so a long migration releases it this often.
const LOCK_TURN: Duration = Duration::from_secs(2);
/// Long enough for a node that is waiting for the lock to take it.
const BETWEEN_TURNS: Duration = Duration::from_millis(100);

const EXAMPLES: &str = "\
Examples:
  tidings migrate --nats nats://10.0.0.2:4222 --postgres postgres://tidings@db.internal/chat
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
        return Err(Exit::Usage.because(
            "give --nats, and --postgres or --scylla; a data folder needs no migrating by hand",
        ));
    }
    logging::start_for_command();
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
    let mut applied: Vec<_> = applied.iter().map(|migration| migration.name).collect();
    applied.extend(migrate_data(&nats, &store, clock).await?);
    if !applied.is_empty() {
        logging::audit("migrate", keyspace, Some(applied.join(", ")));
    }
    let lanes = dataset.lanes.count();
    let answer = json!({"keyspace": keyspace, "lanes": lanes, "applied": applied, "journal_reset": args.reset_journal});
    args.format.print(&answer, |_| {
        let applied: String = applied.iter().map(|name| format!("Applied {name}.\n")).collect();
        let journals = if args.reset_journal { " and empty journals" } else { "" };
        format!("{applied}The keyspace {keyspace} is up to date, with {lanes} lanes{journals}.")
    })
}

/// Runs the pending data migrations, and returns their names.
async fn migrate_data(
    nats: &Nats,
    store: &Store,
    clock: Clock,
) -> anyhow::Result<Vec<&'static str>> {
    let prepare = async {
        let pending = tidings_migrations::pending(store).await?;
        let mut dataset = store.get(tables::dataset()).await?.context("the data set is missing")?;
        let fence = store.fence().await?;
        store.backend().ignore_rows_before(fence.oldest_stamp);
        if pending.needs_stopped_nodes {
            nats.check_that_no_node_runs().await.map_err(nats_error)?;
            // A paused node looks stopped. The new epoch makes it exit when it wakes.
            dataset = store.dismiss_nodes(dataset, clock.now_ms()).await?;
            for lane in dataset.lanes.all() {
                let journal = nats.journal(lane, fence.generation).await.map_err(nats_error)?;
                replay_journal(store, &dataset, lane, &journal).await?;
            }
        }
        anyhow::Ok((pending.names, dataset))
    };
    let (names, dataset) = nats.exclusively(prepare).await.map_err(nats_error)??;
    if !names.is_empty() {
        run_in_turns(nats, store, &dataset, clock)
            .await
            .context("the migration is not finished; run `tidings migrate` again to resume it")?;
    }
    Ok(names)
}

/// Every batch runs under the cluster's lock, which keeps out a second `migrate` and a restore.
async fn run_in_turns(
    nats: &Nats,
    store: &Store,
    dataset: &Dataset,
    clock: Clock,
) -> anyhow::Result<()> {
    let mut migrator = Migrator::new(store, dataset, clock, |line| exit::print_note(line));
    loop {
        let turn = async {
            ensure!(
                !store.has_replaced(dataset).await?,
                "another command has changed the keyspace"
            );
            let began = Instant::now();
            while began.elapsed() < LOCK_TURN {
                if !migrator.run_batch().await? {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        let is_done = nats.exclusively(turn).await.map_err(nats_error)??;
        if is_done {
            return Ok(());
        }
        tokio::time::sleep(BETWEEN_TURNS).await;
    }
}

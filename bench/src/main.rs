//! A load generator that checks what it receives. See `bench/README.md`.

mod autocomplete;
mod backend;
mod bulk;
mod churn;
mod compare;
mod connection;
mod cores;
mod cost;
mod crowd;
mod delivery_stats;
mod directory;
mod driver;
mod duration;
mod expiry;
mod files;
mod flood;
mod group;
mod history;
mod idle;
mod import;
mod lists;
mod load;
mod long_list;
mod members;
mod metrics;
mod occupancy;
mod outage;
mod pacer;
mod payload;
mod peers;
mod post;
mod presence;
mod process;
mod push;
mod quiet;
mod reconnect;
mod removals;
mod report;
mod requester;
mod search;
mod server;
mod shape;
mod spread;
mod storage;
mod streams;
mod suggestions;
mod sync;
mod texts;
mod threads;
mod timings;
mod two_servers;
mod wire;
mod workload;
mod zipf;

use std::{io::Write, process::ExitCode, time::Duration};

use anyhow::{Result, bail};
use clap::{Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    peers::{Bench, Kind},
    workload::Workload,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Starts a server, loads it, checks everything that it delivers, and reports the cost.
#[derive(Parser)]
#[command(
    version,
    after_help = "Examples:
  tidings-bench compare --only one-to-one,channel
  tidings-bench messages --peer relay
  tidings-bench messages --shape spread --rate 5000 --duration 1m
  tidings-bench idle --json
  tidings-bench lists --nats nats://127.0.0.1:4222 --scylla 127.0.0.1:9042"
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten, next_help_heading = "For every workload")]
    server: server::Options,
    #[command(flatten)]
    peers: peers::Options,
    /// The server for `messages`, `quiet` and `idle`
    #[arg(long, global = true, value_enum, default_value = "tidings")]
    peer: Kind,
    /// Fail when the server takes longer than this to start, answer or deliver
    #[arg(global = true, long = "patience", value_name = "PATIENCE", default_value = "30s", value_parser = crate::duration::parse)]
    time_limit: Duration,
    /// Print one JSON object in place of the table
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// All workloads that have a target, on each server in turn: medians and spread
    Compare(compare::Options),
    #[command(flatten)]
    One(Workload),
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let text = tokio::task::LocalSet::new().block_on(&runtime, async {
        // Caught so that the server is dropped, which stops it and removes its data.
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            biased;
            _ = interrupt.recv() => bail!("interrupted"),
            _ = terminate.recv() => bail!("terminated"),
            text = measure(arguments) => text,
        }
    })?;
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

async fn measure(arguments: &Arguments) -> Result<String> {
    rlimit::increase_nofile_limit(u64::MAX)?;
    let bench = Bench {
        server: &arguments.server,
        peers: &arguments.peers,
        time_limit: arguments.time_limit,
    };
    match &arguments.command {
        Command::Compare(options) => {
            let all = compare::run(options, &bench).await?;
            if arguments.json { Ok(serde_json::to_string(&all)?) } else { compare::table(&all) }
        }
        Command::One(workload) => {
            let report = workload.run(arguments.peer, &bench).await?;
            Ok(if arguments.json { serde_json::to_string(&report)? } else { report.table() })
        }
    }
}

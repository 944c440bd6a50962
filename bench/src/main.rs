//! A load generator that checks what it receives. See `bench/README.md`.

mod caller;
mod checker;
mod churn;
mod connection;
mod cores;
mod cost;
mod direct;
mod expiry;
mod history;
mod idle;
mod lists;
mod metrics;
mod outage;
mod pace;
mod payload;
mod post;
mod process;
mod report;
mod server;
mod storage;
mod tally;
mod timings;
mod wire;

use std::{io::Write, process::ExitCode, time::Duration};

use anyhow::{Result, bail};
use clap::{Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};

use crate::{report::Report, server::Server};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Starts a Tidings server, loads it, checks everything that it delivers, and reports the cost.
#[derive(Parser)]
#[command(
    version,
    after_help = "Examples:
  tidings-bench direct
  tidings-bench direct --spread --rate 5000 --duration 1m
  tidings-bench idle --json
  tidings-bench lists --nats nats://127.0.0.1:4222 --scylla 127.0.0.1:9042"
)]
struct Arguments {
    #[command(subcommand)]
    workload: Workload,
    #[command(flatten, next_help_heading = "For every workload")]
    server: server::Options,
    /// Fail when the server takes longer than this to start, answer or deliver
    #[arg(long, global = true, default_value = "30s", value_parser = duration)]
    patience: Duration,
    /// Print one JSON object in place of the table
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Workload {
    /// One-to-one messages: rate, latency, CPU and storage per message
    Direct(direct::Options),
    /// Connections that do nothing: memory per connection
    Idle(idle::Options),
    /// The feed of a user with many follows, and the list of one with many conversations: latency
    Lists(lists::Options),
    /// A post to a channel of very many followers, against one to a channel of ten
    Post(post::Options),
    /// A page of a very long history, against one of a short history
    History(history::Options),
    /// One-to-one messages with the webhook endpoint down, against the same without webhooks
    Outage(outage::Options),
    /// Very many users who each connect, send and leave: memory over time
    Churn(churn::Options),
    /// One-to-one messages with a short retention: disk space before and after they expire
    Expiry(expiry::Options),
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
    let report = tokio::task::LocalSet::new().block_on(&runtime, async {
        // Caught so that the server is dropped, which stops it and removes its data.
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            biased;
            _ = interrupt.recv() => bail!("interrupted"),
            _ = terminate.recv() => bail!("terminated"),
            report = measure(arguments) => report,
        }
    })?;
    let text = if arguments.json { serde_json::to_string(&report)? } else { report.table() };
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

async fn measure(arguments: &Arguments) -> Result<Report> {
    rlimit::increase_nofile_limit(u64::MAX)?;
    let patience = arguments.patience;
    match &arguments.workload {
        Workload::Outage(options) => {
            return outage::run(options, &arguments.server, patience).await;
        }
        Workload::Expiry(options) => {
            return expiry::run(options, &arguments.server, patience).await;
        }
        _ => {}
    }
    let mut server = Server::start(&arguments.server, &[], patience).await?;
    let outcome = match &arguments.workload {
        Workload::Direct(options) => direct::run(options, &server, patience).await,
        Workload::Idle(options) => idle::run(options, &server, patience).await,
        Workload::Lists(options) => lists::run(options, &mut server).await,
        Workload::Post(options) => post::run(options, &mut server).await,
        Workload::History(options) => history::run(options, &mut server).await,
        Workload::Churn(options) => churn::run(options, &server).await,
        Workload::Outage(_) | Workload::Expiry(_) => {
            unreachable!("they start servers of their own")
        }
    };
    // The server's end explains a broken socket better than the socket does.
    server.stop().await?;
    outcome
}

/// Reads `500ms`, `10s` or `2m`. The bound lets durations be added to instants freely.
fn duration(text: &str) -> Result<Duration> {
    let duration = humantime::parse_duration(text)?;
    anyhow::ensure!(duration <= Duration::from_hours(24), "must be at most 24h");
    Ok(duration)
}

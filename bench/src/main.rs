//! A load generator that checks what it receives. See `bench/README.md`.

mod caller;
mod churn;
mod compare;
mod connection;
mod cores;
mod cost;
mod driver;
mod expiry;
mod flood;
mod history;
mod idle;
mod lists;
mod load;
mod metrics;
mod outage;
mod pace;
mod payload;
mod peers;
mod post;
mod presence;
mod process;
mod quiet;
mod reconnect;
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

use crate::{
    peers::{Bench, Kind, Peer},
    report::Report,
    server::Server,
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
    #[arg(long, global = true, default_value = "30s", value_parser = duration)]
    patience: Duration,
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

#[derive(Subcommand)]
enum Workload {
    /// Messages in pairs, groups or a channel: rate, latency, CPU and storage
    Messages(load::Options),
    /// One message at a time, against a bare fdatasync
    Quiet(quiet::Options),
    /// All clients come back at once, each to a backlog: time until all are synced
    Reconnect(reconnect::Options),
    /// A user whom many watch changes state: latency
    Presence(presence::Options),
    /// The others' latency while one user floods, against the same without
    Flood(flood::Options),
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
    /// A cluster's one-to-one messages, against the bare driver writing their rows
    Driver(load::Options),
    /// Be the flooder
    #[command(hide = true)]
    Flooder { url: String, hello: String },
    /// Serve as the bare relay
    #[command(hide = true)]
    Relay { port: u16 },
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
    let bench =
        Bench { server: &arguments.server, peers: &arguments.peers, patience: arguments.patience };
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

impl Workload {
    async fn run(&self, kind: Kind, bench: &Bench<'_>) -> Result<Report> {
        let patience = bench.patience;
        match self {
            Self::Messages(options) => {
                on_peer(kind, bench, async |peer| {
                    load::run_and_crash(options, peer, patience).await
                })
                .await
            }
            Self::Quiet(options) => {
                on_peer(kind, bench, async |peer| quiet::run(options, peer, patience).await).await
            }
            Self::Idle(options) => {
                on_peer(kind, bench, async |peer| idle::run(options, peer, patience).await).await
            }
            _ if kind != Kind::Tidings => bail!("this workload is for Tidings alone"),
            Self::Reconnect(options) => {
                on_tidings(bench, async |server| reconnect::run(options, server).await).await
            }
            Self::Presence(options) => {
                on_tidings(bench, async |server| presence::run(options, server).await).await
            }
            Self::Lists(options) => {
                on_tidings(bench, async |server| lists::run(options, server).await).await
            }
            Self::Post(options) => {
                on_tidings(bench, async |server| post::run(options, server).await).await
            }
            Self::History(options) => {
                on_tidings(bench, async |server| history::run(options, server).await).await
            }
            Self::Churn(options) => {
                on_tidings(bench, async |server| churn::run(options, server).await).await
            }
            Self::Flood(options) => flood::run(options, bench).await,
            Self::Driver(options) => driver::run(options, bench).await,
            Self::Outage(options) => outage::run(options, bench).await,
            Self::Expiry(options) => expiry::run(options, bench).await,
            Self::Flooder { url, hello } => match flood::flood(url, hello).await? {},
            Self::Relay { port } => match peers::relay::serve(*port).await? {},
        }
    }
}

async fn on_peer(
    kind: Kind,
    bench: &Bench<'_>,
    work: impl AsyncFnOnce(&mut Peer) -> Result<Report>,
) -> Result<Report> {
    let mut peer = Peer::start(kind, bench, &[]).await?;
    let outcome = work(&mut peer).await;
    peer.stop(outcome).await
}

async fn on_tidings(
    bench: &Bench<'_>,
    work: impl AsyncFnOnce(&mut Server) -> Result<Report>,
) -> Result<Report> {
    let mut server = Server::start(bench.server, &[], bench.patience).await?;
    let outcome = work(&mut server).await;
    // The server's end explains a broken socket better than the socket does.
    server.stop().await.and(outcome)
}

/// Reads `500ms`, `10s` or `2m`. The bound lets durations be added to instants freely.
fn duration(text: &str) -> Result<Duration> {
    let duration = humantime::parse_duration(text)?;
    anyhow::ensure!(duration <= Duration::from_hours(24), "must be at most 24h");
    Ok(duration)
}

//! The `tidings` command: configuration, wiring and the operator's tools.

mod admin;
mod backend;
mod callout;
mod chat;
mod cluster;
mod config;
mod edge;
mod exit;
mod ground;
mod keys;
mod logins;
mod migrate;
mod node;
mod serve;
mod settings;
mod token;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Store reads wait for the disk on these threads.
const BLOCKING_THREADS: usize = 16;

const HELP: &str = "\
Examples:
  tidings serve --demo
  tidings chat alice --to bob
  tidings quota set alice --rate 5/s --burst 10

Exit codes:
  0 done   1 failed or unhealthy   2 bad usage or configuration   3 server unreachable   4 not authorized";

/// A self-hosted chat backend: delivery, offline queues, presence and rate limits.
#[derive(Parser)]
#[command(name = "tidings", version, after_help = HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(Box<settings::ServeArgs>),
    Token(token::TokenArgs),
    Chat(chat::ChatArgs),
    Health(admin::health::HealthArgs),
    Quota(admin::quota::QuotaArgs),
    Migrate(Box<migrate::MigrateArgs>),
    /// Print the OpenAPI document of the backend API
    #[command(after_help = "Examples:\n  tidings openapi > openapi.json")]
    Openapi,
    /// Print the JSON Schema of the WebSocket protocol's frames and requests
    #[command(after_help = "Examples:\n  tidings schema > protocol.schema.json")]
    Schema,
}

fn main() -> ExitCode {
    exit::report(config::parse::<Cli>().and_then(|cli| run(cli.command)))
}

fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Serve(args) => block_on(serve::run(*args)),
        Command::Migrate(args) => block_on(migrate::run(*args)),
        Command::Openapi => exit::print(format!("{:#}", tidings_protocol::describe::openapi())),
        Command::Schema => exit::print(format!("{:#}", tidings_protocol::describe::protocol())),
        Command::Token(args) => token::run(args),
        Command::Chat(args) => block_on(chat::run(args)),
        Command::Health(args) => admin::health::run(args),
        Command::Quota(args) => admin::quota::run(args),
    }
}

fn block_on(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .max_blocking_threads(BLOCKING_THREADS)
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(work);
    // All that was accepted is on disk, so nothing is worth waiting for.
    runtime.shutdown_background();
    outcome
}

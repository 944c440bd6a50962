//! The `tidings` command: configuration, wiring and the operator's tools.

mod admin;
mod backend;
mod backup_file;
mod chat;
mod check;
mod cluster;
mod config;
mod config_command;
mod database;
mod edge;
mod exit;
mod failover;
mod fence;
mod files;
mod http_client;
mod id;
mod infrastructure;
mod keys;
mod logging;
mod logins;
mod migrate;
mod node;
mod output;
mod parse;
mod push;
mod push_services;
mod reload;
mod restore;
mod search;
mod serve;
mod settings;
mod systemd;
mod tenancy;
mod terminal;
mod token;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The size of tokio's blocking pool, on which store reads wait for the disk.
const BLOCKING_THREADS: usize = 16;

const HELP: &str = "\
Examples:
  tidings serve --demo
  tidings chat alice --to bob
  tidings health
  tidings quota set alice --rate 5/s --burst 10

Exit codes:
  0 done   1 failed or unhealthy   2 bad usage or settings   3 server unreachable
  4 not authorized   5 no such message, node, device, tier or quota";

const COMPLETION_EXAMPLES: &str = "\
Examples:
  source <(tidings completions bash)
  tidings completions fish > ~/.config/fish/completions/tidings.fish";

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
    Top(admin::top::TopArgs),
    User(admin::user::UserArgs),
    Report(admin::report::ReportArgs),
    Quota(admin::quota::QuotaArgs),
    Trace(admin::trace::TraceArgs),
    Push(admin::push::PushArgs),
    Id(id::IdArgs),
    Drain(admin::drain::DrainArgs),
    Config(Box<config_command::ConfigArgs>),
    Backup(admin::backup::BackupArgs),
    Restore(Box<restore::RestoreArgs>),
    Import(Box<admin::import::ImportArgs>),
    Check(check::CheckArgs),
    Migrate(Box<migrate::MigrateArgs>),
    /// Print the OpenAPI document of the backend API
    #[command(after_help = "Examples:\n  tidings openapi > openapi.json")]
    Openapi,
    /// Print the JSON Schema of the WebSocket protocol's frames and requests
    #[command(after_help = "Examples:\n  tidings schema > protocol.schema.json")]
    Schema,
    /// Print a shell's completions for this command
    #[command(after_help = COMPLETION_EXAMPLES)]
    Completions {
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    // This comes before any setting is read, because the child must have no secrets.
    if std::env::args_os().nth(1).is_some_and(|command| command == files::INSPECT) {
        return exit::report(tidings_media::run_child().map_err(Into::into));
    }
    exit::report(config::parse::<Cli>().and_then(|(cli, origins)| run(cli.command, origins)))
}

fn run(command: Command, origins: config::SettingOrigins) -> anyhow::Result<()> {
    match command {
        Command::Serve(args) => block_on(serve::run(*args, origins)),
        Command::Migrate(args) => block_on(migrate::run(*args)),
        Command::Openapi => exit::print(format!("{:#}", tidings_protocol::describe::openapi())),
        Command::Schema => exit::print(format!("{:#}", tidings_protocol::describe::protocol())),
        Command::Token(args) => token::run(args),
        Command::Chat(args) => block_on(chat::run(args)),
        Command::Health(args) => admin::health::run(args),
        Command::Top(args) => admin::top::run(args),
        Command::User(args) => admin::user::run(args),
        Command::Report(args) => admin::report::run(args),
        Command::Quota(args) => admin::quota::run(args),
        Command::Trace(args) => admin::trace::run(args),
        Command::Push(args) => admin::push::run(args),
        Command::Id(args) => id::run(args),
        Command::Drain(args) => admin::drain::run(args),
        Command::Config(args) => block_on(config_command::run(*args, origins)),
        Command::Backup(args) => block_on(admin::backup::run(args)),
        Command::Restore(args) => block_on(restore::run(*args, origins)),
        Command::Import(args) => admin::import::run(*args),
        Command::Check(args) => check::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tidings", &mut script);
            exit::print(String::from_utf8(script)?)
        }
    }
}

fn block_on(future: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .max_blocking_threads(BLOCKING_THREADS)
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(future);
    // Everything that was accepted is on disk by now, so the remaining tasks need not finish.
    runtime.shutdown_background();
    outcome
}

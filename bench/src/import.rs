//! The `import` workload: the time and memory that `tidings import` takes for a long history.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use serde_json::{Value, json};
use tokio::{process::Command, time::sleep};

use crate::{
    process::Process,
    report::{MIB, Report},
    search::{corpus::Corpus, index},
    server::Server,
    zipf,
};

/// The start of 2020.
const FIRST_MS: u64 = 1_577_836_800_000;
const SPAN_MS: u64 = 5 * 365 * 86_400_000;
const WORDS: u32 = 50_000;
const TARGET_SECONDS_PER_MILLION: f64 = 120.0;
const MEMORY_INTERVAL: Duration = Duration::from_millis(20);

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u64).range(1..))]
    messages: u64,
    /// A fifth are groups, and the others direct conversations
    #[arg(long, default_value_t = 2000, value_parser = clap::value_parser!(u32).range(1..))]
    conversations: u32,
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u32).range(2..))]
    users: u32,
}

pub async fn run(options: &Options, server: &mut Server) -> Result<Report> {
    let Options { messages, conversations, users } = *options;
    ensure!(conversations / users < users / 2, "so many conversations need more --users");
    let binary = fs::read_link(format!("/proc/{}/exe", server.process()?.0))?;
    let folder = tempfile::tempdir_in(binary.parent().context("the server is in no folder")?)?;
    let input = folder.path().join("history.jsonl");
    write_history(options, &input)?;

    let began = Instant::now();
    let (totals, peak_bytes) = import(server, &binary, &input).await?;
    let seconds = began.elapsed().as_secs_f64();
    ensure!(totals["messages"]["new"] == messages, "not all was imported: {totals}");
    index::wait(server, messages, Duration::ZERO).await?;
    let (searchable, server_peak) = (began.elapsed(), server.process()?.peak_resident_bytes()?);
    let began = Instant::now();
    let (totals, _) = import(server, &binary, &input).await?;
    ensure!(totals["messages"]["present"] == messages, "the second run found less: {totals}");

    let mut report = server.report("import");
    report.add("messages", messages);
    report.add_rounded("input_mib", input.metadata()?.len() as f64 / MIB);
    report.add_rounded("import_seconds", seconds);
    report.add_rounded("seconds_per_million", seconds * 1e6 / messages as f64);
    report.add_target("seconds_per_million", TARGET_SECONDS_PER_MILLION)?;
    report.add_rounded("until_searchable_seconds", searchable.as_secs_f64());
    report.add_rounded("second_run_seconds", began.elapsed().as_secs_f64());
    report.add_rounded("command_peak_mib", peak_bytes as f64 / MIB);
    report.add_rounded("server_peak_mib", server_peak as f64 / MIB);
    Ok(report)
}

/// Returns what the command printed, and the most memory that it had.
async fn import(server: &Server, binary: &Path, input: &Path) -> Result<(Value, u64)> {
    let backend = server.backend();
    let mut command = Command::new(binary);
    command
        .env_clear()
        .env("TIDINGS_CONFIG", "/dev/null")
        .envs(input.parent().map(|it| ("TMPDIR", it)));
    command.env("TIDINGS_API_KEY", backend.authorization.trim_start_matches("Bearer "));
    command
        .args(["import", "--json", "--admin", backend.url.trim_end_matches("/v1/api")])
        .arg(input);
    let child = command.stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let process = Process(child.id().context("the command has ended")?);
    let (mut output, mut peak) = (Box::pin(child.wait_with_output()), 0);
    let output = loop {
        peak = process.peak_resident_bytes().unwrap_or(peak);
        tokio::select! {
            output = &mut output => break output?,
            () = sleep(MEMORY_INTERVAL) => {}
        }
    };
    let printed = String::from_utf8_lossy(&output.stdout);
    ensure!(output.status.success(), "the import failed: {printed:.1000}");
    Ok((serde_json::from_str(&printed)?, peak))
}

/// The first group has everybody, every tenth has 100 members, and the others have 20.
fn members(&Options { users, .. }: &Options, conversation: u32) -> Vec<String> {
    let numbers = match conversation {
        0 => Vec::from_iter(0..users),
        _ if conversation.is_multiple_of(5) => {
            let size = if conversation.is_multiple_of(50) { 100 } else { 20 };
            Vec::from_iter(conversation..conversation + size.min(users))
        }
        _ => vec![conversation, conversation + 1 + conversation / users],
    };
    numbers.into_iter().map(|number| format!("user{}", number % users)).collect()
}

/// The conversations' messages are mixed in the order of time, so the command must sort them all.
fn write_history(options: &Options, path: &Path) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    for user in 0..options.users {
        writeln!(
            file,
            "{}",
            json!({"type": "user", "id": format!("user{user}"), "name": format!("User {user}")})
        )?;
    }
    let all = Vec::from_iter((0..options.conversations).map(|number| members(options, number)));
    for (id, members) in all.iter().enumerate() {
        let kind = if id.is_multiple_of(5) { "group" } else { "direct" };
        writeln!(
            file,
            "{}",
            json!({"type": "conversation", "id": id, "kind": kind, "members": members})
        )?;
    }
    let (corpus, busy) = (Corpus::new(WORDS)?, zipf::by_rank(0..options.conversations, 1.0)?);
    let (mut random, mut roots) = (SmallRng::seed_from_u64(0), vec![None; all.len()]);
    for id in 0..options.messages {
        let chat = random.sample(&busy);
        let [from, other] = [(); 2].map(|()| &all[chat][random.random_range(..all[chat].len())]);
        let (text, at) = (corpus.text(id), FIRST_MS + id * (SPAN_MS / options.messages));
        let mut message = json!({
            "type": "message", "conversation": chat, "id": id, "from": from, "at": at,
            "text": text.join(&text.words),
        });
        match roots[chat].filter(|_| random.random_bool(0.15)) {
            Some(root) => message["thread"] = json!(root),
            None if random.random_bool(0.05) => roots[chat] = Some(id),
            None => {}
        }
        if random.random_bool(0.1) {
            message["reactions"] = json!({"👍": [other]});
        }
        if random.random_bool(0.05) {
            message["mentions"] = json!([other]);
        }
        writeln!(file, "{message}")?;
    }
    Ok(file.flush()?)
}

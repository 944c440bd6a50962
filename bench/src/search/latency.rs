//! The `search` workload: queries of each kind on very many messages, and what the index costs.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use rand::{SeedableRng, rngs::SmallRng};

use super::{
    corpus::Corpus,
    index,
    kept::Kept,
    passes::{Figures, Searcher},
    query::{KINDS, Kind, Query},
    seed::Plan,
};
use crate::{
    peers::Bench,
    report::{MIB, Report},
    server::Server,
    timings::milliseconds,
};

const MOST_P99_MS: f64 = 100.0;
const LEAST_CACHE_RATIO: f64 = 5.0;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    plan: Plan,
    /// Timed of each kind
    #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..))]
    queries: u32,
    /// Keep the data in this folder, and seed it only if it is new. Not for a cluster
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// Afterwards, time building the index from nothing
    #[arg(long)]
    rebuild: bool,
    /// Begin once the index has not changed for so long, so that its writes and merges are over
    #[arg(long, default_value = "15s", value_parser = crate::duration::parse)]
    settle: Duration,
}

impl Options {
    /// Also checks the options, since a server must not start on a folder that does not suit them.
    pub fn server_flags(&self, bench: &Bench<'_>) -> Result<Vec<String>> {
        let Plan { messages, conversations, readable, .. } = self.plan;
        ensure!(
            conversations.is_multiple_of(readable),
            "--conversations must be a multiple of --readable"
        );
        ensure!(messages >= conversations.into(), "--messages must be at least --conversations");
        let Some(kept) = self.kept() else { return Ok(Vec::new()) };
        ensure!(!bench.server.storage.is_cluster(), "--keep is not for a cluster");
        kept.check(&self.plan)?;
        Ok(vec![format!("--data={}", kept.data().display())])
    }

    fn kept(&self) -> Option<Kept<'_>> {
        self.keep.as_deref().map(Kept)
    }
}

pub async fn run(options: &Options, server: &mut Server) -> Result<Report> {
    let (plan, corpus) = (&options.plan, Corpus::new(options.plan.words)?);
    let mut report = server.report("search");
    report.add("messages", plan.messages);
    report.add("conversations", plan.conversations);
    report.add("readable_conversations", plan.readable);
    report.add("queries_of_each_kind", options.queries);
    if !options.kept().is_some_and(|kept| kept.is_seeded()) {
        seed(options, &corpus, server, &mut report).await?;
    }
    index::wait(server, plan.messages, options.settle).await?;

    // The memory that seeding took must not count as the index's.
    server.restart().await?;
    // What the last process had not written is read again, and is slow to search until it is.
    let search = index::wait(server, plan.messages, options.settle).await?;
    report.add_rounded("index_mib", search.bytes as f64 / MIB);
    report.add_rounded("index_bytes_per_message", search.bytes as f64 / plan.messages as f64);
    report_memory("started", server, &mut report)?;
    ask(options, &corpus, server, &mut report).await?;
    report_memory("searched", server, &mut report)?;

    // Turning search off removes the index, which the next run on a kept folder wants.
    if options.keep.is_none() || options.rebuild {
        server.set_variable(index::SWITCH, "off");
        server.restart().await?;
        index::expect_none(server)?;
        report_memory("off", server, &mut report)?;
    }
    if options.rebuild {
        rebuild(plan, server, &mut report).await?;
    }
    server.shut_down().await?;
    Ok(report)
}

async fn seed(
    options: &Options,
    corpus: &Corpus,
    server: &Server,
    report: &mut Report,
) -> Result<()> {
    // A build that ran beside the sends would index some of them twice.
    index::wait(server, 0, Duration::ZERO).await?;
    let began = Instant::now();
    options.plan.send_all(corpus, server).await?;
    report.add_rounded("seeding_seconds", began.elapsed().as_secs_f64());
    options.kept().map(|kept| kept.mark_seeded(&options.plan)).transpose()?;
    let seeded = Instant::now();
    index::wait(server, options.plan.messages, Duration::ZERO).await?;
    report.add_rounded("catching_up_seconds", seeded.elapsed().as_secs_f64());
    Ok(())
}

async fn ask(
    options: &Options,
    corpus: &Corpus,
    server: &Server,
    report: &mut Report,
) -> Result<()> {
    let mut random = SmallRng::seed_from_u64(0);
    let mut choose = |kind| Query::choose(kind, corpus, &options.plan, &mut random);
    let mut searcher = Searcher::connect(server).await?;
    let cold = searcher.time_once(&choose(Kind::TwoWords)?).await?;
    report.add_rounded("cold_ms", milliseconds(cold));

    let mut all = Figures::default();
    for (kind, name) in KINDS {
        let queries = (0..options.queries).map(|_| choose(kind)).collect::<Result<Vec<_>>>()?;
        let mut figures = searcher.measure(&queries).await.context(name)?;
        figures.report(name, report)?;
        report.add_target(&format!("{name}_uncached_p99_ms"), MOST_P99_MS)?;
        all.include(&figures);
    }
    all.report("all", report)?;
    report.add_target("all_uncached_p99_ms", MOST_P99_MS)?;
    for ratio in ["all_p50_ratio", "all_p99_ratio", "all_index_ratio"] {
        report.add_least_target(ratio, LEAST_CACHE_RATIO)?;
    }
    Ok(())
}

/// The server must be running with search off.
async fn rebuild(plan: &Plan, server: &mut Server, report: &mut Report) -> Result<()> {
    server.shut_down().await?;
    server.set_variable(index::SWITCH, "on");
    let began = Instant::now();
    server.launch().await?;
    index::wait(server, plan.messages, Duration::ZERO).await?;
    let seconds = began.elapsed().as_secs_f64();
    report.add_rounded("rebuild_seconds", seconds);
    report.add_rounded("rebuilt_per_second", plan.messages as f64 / seconds);
    report_memory("rebuilt", server, report)
}

fn report_memory(name: &str, server: &Server, report: &mut Report) -> Result<()> {
    let process = server.process()?;
    let (anonymous, file_backed) = (process.anonymous_bytes()?, process.file_backed_bytes()?);
    report.add_rounded(&format!("{name}_anonymous_mib"), anonymous as f64 / MIB);
    report.add_rounded(&format!("{name}_file_backed_mib"), file_backed as f64 / MIB);
    Ok(())
}

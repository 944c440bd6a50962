//! The `search-load` workload: a steady rate of sends with search off and on, in turn.

use std::{
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use clap::value_parser;
use tokio::time::sleep;

use super::{
    corpus::{Corpus, FEWEST_WORDS, USUAL_WORDS},
    index, probe,
    senders::Senders,
};
use crate::{
    pacer::Schedule,
    peers::Bench,
    report::Report,
    server::Server,
    timings::{Comparison, Timings, milliseconds},
    wire::User,
};

const CASES: [&str; 2] = ["off", "on"];
const MOST_P99_RATIO: f64 = 1.5;
const MOST_FOUND_MS: f64 = 2000.0;

#[derive(clap::Args)]
pub struct Options {
    /// Messages a second in all
    #[arg(long, default_value_t = 5000, value_parser = value_parser!(u32).range(1..))]
    rate: u32,
    /// Each belongs to a user of its own, and they write in pairs
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(2..))]
    connections: u32,
    /// Runs of each kind, each on a new server
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
    /// Load that is not measured
    #[arg(long, default_value = "3s", value_parser = crate::duration::parse)]
    warm_up: Duration,
    /// The measured time of a run. It should span several writes of the index, and a merge
    #[arg(long, default_value = "40s", value_parser = crate::duration::parse)]
    duration: Duration,
    /// The size of the vocabulary
    #[arg(long, default_value_t = USUAL_WORDS)]
    #[arg(value_parser = value_parser!(u32).range(FEWEST_WORDS..))]
    words: u32,
}

struct Run {
    sends: Timings,
    found: Timings,
    cpu_percent: f64,
}

pub async fn run(options: &Options, bench: &Bench<'_>) -> Result<Report> {
    ensure!(options.connections.is_multiple_of(2), "--connections must be even");
    let corpus = Rc::new(Corpus::new(options.words)?);
    let (mut runs, mut report) = ([Vec::new(), Vec::new()], Report::default());
    for case in (0..options.rounds).flat_map(Comparison::order) {
        let flags = [format!("--search={}", CASES[case])];
        let mut server = Server::start(bench.server, &flags, bench.time_limit).await?;
        let outcome = run_once(options, &corpus, &server, CASES[case] == "on").await;
        runs[case].push(server.stop().await.and(outcome)?);
        report = server.report("search-load");
    }
    report.add("offered_per_second", options.rate);
    report.add_rounded("seconds", options.duration.as_secs_f64());

    let (mut sends, mut found) = (Comparison::default(), Timings::default());
    for ((case, runs), sends) in CASES.into_iter().zip(&mut runs).zip(&mut sends.0) {
        let mut p99s = Vec::new();
        for run in runs.iter_mut() {
            p99s.push((run.sends.percentile_ms(99)? * 100.0).round() / 100.0);
            sends.include(&run.sends);
            found.include(&run.found);
        }
        report.add(&format!("runs_{case}_p99_ms"), p99s);
        let cpu = runs.iter().map(|run| run.cpu_percent).sum::<f64>() / runs.len() as f64;
        report.add_rounded(&format!("server_cpu_{case}_percent"), cpu);
    }
    sends.report_as("send", CASES, &mut report)?;
    report.add_target("send_p99_ratio", MOST_P99_RATIO)?;
    report.add("probes", found.samples());
    found.report("found", &mut report)?;
    report.add_rounded("found_max_ms", milliseconds(found.longest()));
    report.add_target("found_max_ms", MOST_FOUND_MS)?;
    Ok(report)
}

async fn run_once(
    options: &Options,
    corpus: &Rc<Corpus>,
    server: &Server,
    is_on: bool,
) -> Result<Run> {
    let Options { rate, connections, warm_up, duration, .. } = *options;
    if is_on {
        index::wait(server, 0, Duration::ZERO).await?;
    } else {
        index::expect_none(server)?;
    }
    let schedule = Schedule { per_second: rate, end: warm_up + duration };
    let senders = Senders::start(server, corpus.clone(), connections, schedule, warm_up).await?;
    let (began, cpu_before) = (Instant::now(), server.process()?.cpu()?);
    let probing = async {
        if !is_on {
            return Ok(Timings::default());
        }
        sleep(warm_up).await;
        probe::run(server, [connections, connections + 1].map(User), duration).await
    };
    let (sends, found) = tokio::try_join!(senders.finish(), probing)?;
    let cpu = server.process()?.cpu()? - cpu_before;
    let cpu_percent = 100.0 * cpu.div_duration_f64(began.elapsed());
    if is_on {
        // An index that skipped the load would make the sends look fast.
        index::wait(server, schedule.sends() + found.samples() as u64, Duration::ZERO).await?;
    }
    Ok(Run { sends, found, cpu_percent })
}

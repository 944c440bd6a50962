//! `compare`: every workload that has a target, on every server that can run it, round after round.

mod chart;
mod series;

use std::{fmt::Write, fs, path::PathBuf};

use anyhow::{Context, Result};
use clap::Parser;

use self::series::{RATE, Series, short};
use crate::{
    peers::{Bench, Kind},
    workload::Workload,
};

const ALL: &[Kind] = &[Kind::Tidings, Kind::Centrifugo, Kind::SocketIo, Kind::Relay];
const CHAT_SERVERS: &[Kind] = &[Kind::Tidings, Kind::Centrifugo, Kind::SocketIo];
const FASTEST: &[Kind] = &[Kind::Tidings, Kind::Centrifugo];
const TIDINGS: &[Kind] = &[Kind::Tidings];
/// A name, a workload, who runs it, and its figures. `TIME` stands for the warm-up and the duration.
const CASES: [(&str, &str, &[Kind], &[&str]); 12] = [
    ("one-to-one", "messages TIME", ALL, RATE),
    ("random-keys", "messages --random-keys TIME", FASTEST, RATE),
    ("sustained", "messages --duration 2m", FASTEST, RATE),
    ("channel", "messages --shape channel TIME", ALL, RATE),
    ("groups", "messages --shape groups TIME", ALL, RATE),
    ("quiet", "quiet", TIDINGS, &["latency_p50_ms", "fdatasync_p50_ms", "p50_over_fdatasync"]),
    ("steady", "messages --rate 5000 TIME", ALL, &["latency_p50_ms", "latency_p99_ms"]),
    ("idle", "idle --duration 3s", CHAT_SERVERS, &["kib_per_connection"]),
    ("idle-after-large", "idle --after-large", CHAT_SERVERS, &["kib_per_connection"]),
    ("reconnect", "reconnect", TIDINGS, &["all_synced_seconds", "start_after_kill_ms"]),
    ("presence", "presence", TIDINGS, &["latency_p99_ms"]),
    ("flood", "flood TIME", TIDINGS, &["calm_p99_ms", "flooded_p99_ms", "p99_ratio"]),
];

#[derive(clap::Args)]
pub struct Options {
    /// Each runs every case once on each server, newly started
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// Of each run with a steady load
    #[arg(long, default_value = "10s", value_parser = crate::duration::parse)]
    duration: std::time::Duration,
    /// Only these cases
    #[arg(long, value_delimiter = ',', value_parser = CASES.map(|case| case.0))]
    only: Vec<String>,
    /// Also draw the rates, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

#[derive(Parser)]
#[command(no_binary_name = true)]
struct Line {
    #[command(subcommand)]
    workload: Workload,
}

pub async fn run(options: &Options, bench: &Bench<'_>) -> Result<Vec<Series>> {
    let time = format!("--warm-up 2s --duration {}ms", options.duration.as_millis());
    let is_wanted =
        |name: &str| options.only.is_empty() || options.only.iter().any(|only| only == name);
    let mut all = Vec::<Series>::new();
    for round in 0..usize::from(options.rounds) {
        for (case, line, kinds, figures) in CASES.into_iter().filter(|case| is_wanted(case.0)) {
            let Line { workload } = Line::try_parse_from(line.replace("TIME", &time).split(' '))?;
            // Each round begins with another server, so that none always follows the same one.
            for kind in kinds
                .iter()
                .cycle()
                .skip(round)
                .take(kinds.len())
                .filter(|kind| bench.peers.has(**kind))
            {
                let server = kind.name();
                let report = Box::pin(workload.run(*kind, bench))
                    .await
                    .with_context(|| format!("{case} on {server}"))?;
                eprintln!("round {}, {case}: {}", round + 1, serde_json::to_string(&report)?);
                for figure in figures {
                    let value =
                        report.number(figure).with_context(|| format!("{case} has no {figure}"))?;
                    match all
                        .iter_mut()
                        .find(|one| (one.case, one.figure, one.server) == (case, figure, server))
                    {
                        Some(series) => series.runs.push(value),
                        None => all.push(Series { case, figure, server, runs: vec![value] }),
                    }
                }
            }
        }
    }
    all.iter_mut().for_each(|series| series.runs.sort_by(f64::total_cmp));
    if let Some(file) = &options.chart {
        fs::write(file, chart::draw(&all)?)
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(all)
}

/// Markdown: the median, and in brackets the lowest and the highest.
pub fn table(all: &[Series]) -> Result<String> {
    let names: Vec<_> = ALL.iter().map(|kind| kind.name()).collect();
    let mut text =
        format!("| case | figure | {} |\n{}|", names.join(" | "), "|---".repeat(names.len() + 2));
    for Series { case, figure, .. } in all.iter().filter(|series| series.server == names[0]) {
        write!(text, "\n| {case} | {} |", figure.replace('_', " "))?;
        for name in &names {
            let found =
                all.iter().find(|one| (one.case, one.figure, one.server) == (case, figure, name));
            let cell = found.map(|one| {
                format!(
                    "{} ({}–{})",
                    short(one.median()),
                    short(one.runs[0]),
                    short(one.runs[one.runs.len() - 1])
                )
            });
            write!(text, " {} |", cell.unwrap_or_default())?;
        }
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_case_is_a_workload() {
        for (case, line, ..) in CASES {
            assert!(
                Line::try_parse_from(line.replace("TIME", "--duration 1s").split(' ')).is_ok(),
                "{case}"
            );
        }
    }

    #[test]
    fn the_table_has_medians_and_spread_under_each_server() {
        let series =
            |server, runs: &[f64]| Series { case: "a", figure: "b_c", server, runs: runs.into() };
        let text =
            table(&[series("Tidings", &[1.0, 20.0, 123_456.0]), series("Socket.IO", &[1.0, 2.0])])
                .unwrap();
        assert_eq!(
            text.lines().last(),
            Some("| a | b c | 20.0 (1.00–123k) |  | 1.50 (1.00–2.00) |  |")
        );
    }
}

//! The `downloads` workload: the same files from Tidings and from nginx, in turns.

use std::{
    fs::File,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use clap::value_parser;
use futures_util::future::try_join_all;
use tempfile::TempDir;
use tokio::task::spawn_blocking;

use super::{
    http::{Content, Host},
    nginx,
    sender::{MOST_MIB, Method, Sender},
};
use crate::{
    peers::Bench,
    process::{self, Process},
    report::{MIB, Report},
    server::Server,
    spread::spread,
    storage::Storage,
    timings::Comparison,
    wire::User,
};

const LEAST_RATIO: f64 = 0.7;
const GIB: f64 = 1024.0 * MIB;

#[derive(clap::Args)]
pub struct Options {
    /// nginx's binary; `bench/run` finds it
    #[arg(long, value_name = "PATH", env = "BENCH_NGINX")]
    nginx: PathBuf,
    /// The size of the large file, which one client fetches
    #[arg(long, default_value_t = 1024, value_parser = value_parser!(u32).range(1..=MOST_MIB))]
    mib: u32,
    /// The size of the photo-sized file
    #[arg(long, default_value_t = 3072, value_parser = value_parser!(u32).range(1..=1 << 20))]
    photo_kib: u32,
    /// The clients that fetch the photo-sized file at once
    #[arg(long, default_value_t = 8, value_parser = value_parser!(u32).range(1..=256))]
    clients: u32,
    /// Of each server's turn. A download that has begun is finished
    #[arg(long, default_value = "3s", value_parser = crate::duration::parse)]
    duration: Duration,
    /// Each has a turn for both servers
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..=1000))]
    rounds: u32,
}

/// One file on one server.
struct Source {
    host: Host,
    path: String,
    process: Process,
}

/// What a server did in one turn.
struct Turn {
    mib_per_second: f64,
    cpu_seconds_per_gib: f64,
}

pub async fn run(options: &Options, server: &Server, bench: &Bench<'_>) -> Result<Report> {
    let root = match &server.storage {
        Storage::Folder(data) => TempDir::with_prefix_in(
            "bench-nginx-",
            data.path().parent().context("it has a parent")?,
        )?,
        Storage::Cluster { .. } => TempDir::new()?,
    };
    let mut nginx = nginx::start(&options.nginx, root.path(), bench).await?;
    let host = Host { address: format!("127.0.0.1:{}", nginx.port), time_limit: bench.time_limit };
    let mut report = server.report("downloads");
    for (name, size, clients) in [
        ("large", u64::from(options.mib) << 20, 1),
        ("photo", u64::from(options.photo_kib) << 10, options.clients),
    ] {
        let content = Content::random(size);
        let mut copy = File::create(root.path().join(name))?;
        content.write_to(&mut copy)?;
        // Otherwise the kernel would write it out during the turns.
        copy.sync_all()?;
        let mut sender = Sender::connect(server, User(0)).await?;
        let file = sender.send(Method::Put, &content).await?;
        let (path, _) = sender.locate(&file).await?;
        let sources = [
            Source { host: host.clone(), path: format!("/{name}"), process: nginx.process()? },
            Source { host: sender.host.clone(), path, process: server.process()? },
        ];
        drop(sender);

        let mut turns = [Vec::new(), Vec::new()];
        for source in &sources {
            take_turn(source, size, clients, Duration::ZERO).await?;
        }
        for side in (0..options.rounds).flat_map(Comparison::order) {
            turns[side].push(take_turn(&sources[side], size, clients, options.duration).await?);
        }
        report.add_rounded(&format!("{name}_mib"), size as f64 / MIB);
        report.add(&format!("{name}_clients"), clients);
        report_turns(name, &turns, &mut report)?;
    }
    process::end(&mut nginx.child).await?;
    Ok(report)
}

/// Each client fetches the file on one connection, at least once, until the time is up.
async fn take_turn(source: &Source, size: u64, clients: u32, duration: Duration) -> Result<Turn> {
    let (cpu_before, start) = (source.process.cpu()?, Instant::now());
    let fetching = (0..clients).map(async |_| {
        let (host, path) = (source.host.clone(), source.path.clone());
        let fetch = move || {
            let (mut connection, mut bytes) = (host.connect()?, 0);
            while bytes == 0 || start.elapsed() < duration {
                connection.download(&path, size)?;
                bytes += size;
            }
            anyhow::Ok(bytes)
        };
        spawn_blocking(fetch).await?
    });
    let bytes = try_join_all(fetching).await?.into_iter().sum::<u64>() as f64;
    Ok(Turn {
        mib_per_second: bytes / MIB / start.elapsed().as_secs_f64(),
        cpu_seconds_per_gib: (source.process.cpu()? - cpu_before).as_secs_f64() / (bytes / GIB),
    })
}

fn report_turns(name: &str, [nginx, tidings]: &[Vec<Turn>; 2], report: &mut Report) -> Result<()> {
    for (server, turns) in [("nginx", nginx), ("tidings", tidings)] {
        let [_, rate, _] = spread(turns.iter().map(|turn| turn.mib_per_second));
        let [_, cpu, _] = spread(turns.iter().map(|turn| turn.cpu_seconds_per_gib));
        report.add_rounded(&format!("{name}_{server}_mib_per_second"), rate);
        report.add_rounded(&format!("{name}_{server}_cpu_seconds_per_gib"), cpu);
    }
    let rounds = tidings.iter().zip(nginx);
    let ratios = spread(rounds.map(|(ours, theirs)| ours.mib_per_second / theirs.mib_per_second));
    for (figure, ratio) in ["lowest_ratio", "ratio", "highest_ratio"].into_iter().zip(ratios) {
        report.add_rounded(&format!("{name}_{figure}"), ratio);
    }
    report.add_least_target(&format!("{name}_ratio"), LEAST_RATIO)
}

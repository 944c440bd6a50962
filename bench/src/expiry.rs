//! The `expiry` workload: whether the disk space of expired messages comes back.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::time::sleep;

use crate::{
    load,
    peers::{Bench, Kind, Peer},
    report::{MIB, Report},
};

const INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// How long the server keeps messages and inbox rows
    #[arg(long, default_value = "60s", value_parser = crate::duration::parse)]
    retention: Duration,
    /// Give up if, this long after the last message has expired, more than a twentieth is left
    #[arg(long, default_value = "10m", value_parser = crate::duration::parse)]
    wait: Duration,
    #[command(flatten)]
    load: load::Options,
}

pub async fn run(options: &Options, bench: &Bench<'_>) -> Result<Report> {
    let ms = options.retention.as_millis();
    let flags = [
        format!("--inbox-retention={ms}ms"),
        format!("--history-retention={ms}ms"),
        format!("--compact-every={}ms", ms / 2),
    ];
    let peer = Peer::start(Kind::Tidings, bench, &flags).await?;
    let server = peer.tidings().context("it is Tidings")?;
    let disk = || server.storage.disk_bytes()?.context("a cluster's disks belong to its database");
    disk()?;
    let messages =
        load::run(&options.load, &peer, bench.time_limit).await?.number("messages_checked");
    let (full, ended) = (disk()?, Instant::now());
    while disk()? > full / 20 {
        ensure!(
            ended.elapsed() < options.retention + options.wait,
            "{} of {full} bytes are left",
            disk()?
        );
        sleep(INTERVAL).await;
    }

    let mut report = server.report("expiry");
    report.add("messages", messages.map(|count| count as u64));
    report.add_rounded("disk_after_sending_mib", full as f64 / MIB);
    report.add_rounded("disk_at_the_end_mib", disk()? as f64 / MIB);
    report.add_rounded(
        "seconds_after_the_last_expired",
        ended.elapsed().saturating_sub(options.retention).as_secs_f64(),
    );
    peer.stop(Ok(report)).await
}

//! The `quiet` workload: one message at a time, against a bare `fdatasync` on the same disk.

use std::{
    io::Write,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};

use crate::{
    load, payload::USUAL_BODY_BYTES, peers::Peer, report::Report, shape::Shape, storage::Storage,
    timings::Timings,
};

const PER_SECOND: u32 = 200;
/// About what a message takes in the log.
const RECORD_BYTES: usize = 512;

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value = "5s", value_parser = crate::duration::parse)]
    pub duration: Duration,
}

pub async fn run(
    &Options { duration }: &Options,
    peer: &Peer,
    time_limit: Duration,
) -> Result<Report> {
    let pair = load::Options {
        shape: Shape::Pairs,
        connections: 2,
        in_flight: 0,
        random_keys: false,
        rate: Some(PER_SECOND),
        body_bytes: USUAL_BODY_BYTES as u32,
        warm_up: duration / 5,
        duration,
    };
    let mut report = load::run(&pair, peer, time_limit).await?;
    if let Some(Storage::Folder(folder)) = peer.tidings().map(|server| &server.storage) {
        // Sync at the same rate as the messages, since a disk that is kept busy answers sooner.
        let (mut file, mut timings, began) =
            (tempfile::tempfile_in(folder)?, Timings::default(), Instant::now());
        while began.elapsed() < duration / 2 {
            std::thread::sleep(Duration::from_secs(1) / PER_SECOND);
            let start = Instant::now();
            file.write_all(&[1; RECORD_BYTES]).and_then(|()| file.sync_data())?;
            timings.record(start.elapsed());
        }
        let [fdatasync, _] = timings.report("fdatasync", &mut report)?;
        let latency = report.number("latency_p50_ms").context("the run has no latency")?;
        report.add_rounded("p50_over_fdatasync", latency / fdatasync);
    }
    Ok(report)
}

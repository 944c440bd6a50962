//! The `large-file` workload: how much the server grows while one large file goes up and down.

use std::time::{Duration, Instant};

use anyhow::Result;
use clap::value_parser;
use tokio::task::spawn_blocking;

use super::{
    http::Content,
    sender::{MOST_MIB, Method, Sender},
};
use crate::{
    report::{MIB, Report},
    server::Server,
    wire::User,
};

const MOST_GROWTH_MIB: f64 = 32.0;

#[derive(clap::Args)]
pub struct Options {
    /// The size of the file
    #[arg(long, default_value_t = 1024, value_parser = value_parser!(u32).range(1..=MOST_MIB))]
    mib: u32,
}

pub async fn run(options: &Options, server: &mut Server) -> Result<Report> {
    let (content, mut report) =
        (Content::random(u64::from(options.mib) << 20), server.report("large-file"));
    report.add("file_mib", options.mib);
    measure(server, "put", Method::Put, &content, &mut report).await?;
    // The process may have kept memory from the first file, which would hide the second's need.
    server.restart().await?;
    measure(server, "tus", Method::Tus, &content, &mut report).await?;
    Ok(report)
}

async fn measure(
    server: &Server,
    name: &str,
    method: Method,
    content: &Content,
    report: &mut Report,
) -> Result<()> {
    let (mut sender, process) = (Sender::connect(server, User(0)).await?, server.process()?);
    let (before, size) = (process.resident_bytes()?, content.size);
    let growth = || anyhow::Ok(process.peak_resident_bytes()?.saturating_sub(before) as f64 / MIB);
    let rate = |time: Duration| size as f64 / MIB / time.as_secs_f64();
    let mut add = |figure: &str, value| report.add_rounded(&format!("{name}_{figure}"), value);
    add("resident_before_mib", before as f64 / MIB);

    let file = sender.send(method, content).await?;
    add("upload_mib_per_second", rate(file.upload_time));
    add("upload_growth_mib", growth()?);

    let ((path, _), host) = (sender.locate(&file).await?, sender.host.clone());
    let start = Instant::now();
    spawn_blocking(move || host.connect()?.download(&path, size)).await??;
    add("download_mib_per_second", rate(start.elapsed()));
    add("growth_mib", growth()?);
    report.add_target(&format!("{name}_growth_mib"), MOST_GROWTH_MIB)
}

//! The `push-outage` workload: `messages` without devices, and with every push service down, in turn.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::time::sleep;

use super::{
    credentials::Credentials,
    devices::{self, Provider},
};
use crate::{
    outage::{self, DeadEndpoint, RATIO},
    peers::{Bench, Kind, Peer},
    report::Report,
    server::Server,
    shape::Shape,
};

const LEAST_RATIO: f64 = 0.9;
const METRICS_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_arg("shape", |shape| shape.default_value("one-way")))]
pub struct Options {
    /// The server's flag: how long a connected user has to read a message
    #[arg(long, default_value = "1s", value_parser = crate::duration::parse)]
    push_after: Duration,
    #[command(flatten)]
    outage: outage::Options,
}

pub async fn run(options: &Options, bench: &Bench<'_>) -> Result<Report> {
    let outage = &options.outage;
    ensure!(
        !matches!(outage.load.shape, Shape::Pairs | Shape::Groups),
        "in this shape everybody answers, which marks all as read, so no notification is owed"
    );
    let (endpoint, credentials) = (DeadEndpoint::open(outage)?, Credentials::generate()?);
    let mut flags = credentials.server_flags(endpoint.address)?;
    flags.push(format!("--push-after={}ms", options.push_after.as_millis()));
    flags.push("--log-level=error".to_owned());

    let (mut backlogs, mut failures) = (Vec::new(), Vec::new());
    let mut report = outage::compare(outage, "without_devices", async |is_down| {
        let peer = Peer::start(Kind::Tidings, bench, &flags).await?;
        let server = peer.tidings().context("it is Tidings")?;
        let measuring = async {
            for provider in Provider::ALL.into_iter().filter(|_| is_down) {
                let users = 0..outage.load.connections;
                devices::register(server, provider, endpoint.address, users).await?;
            }
            let rate = outage::rate(outage, &peer, bench).await?;
            if is_down {
                let backlog = server.metrics()?.get("tidings_push_backlog")?;
                ensure!(backlog > 0.0, "no notification was owed when the load ended");
                backlogs.push(backlog as u64);
                // A call that hangs counts as failed only when the server gives up on it.
                let wait = if outage.hanging { bench.time_limit } else { Duration::ZERO };
                failures.push(failed_attempts(server, wait).await? as u64);
            }
            Ok((server.report("push-outage"), rate))
        };
        let outcome = measuring.await;
        peer.stop(outcome).await
    })
    .await?;
    report.add_least_target(RATIO, LEAST_RATIO)?;
    report.add("backlog_at_end", backlogs);
    report.add("failed_attempts", failures);
    Ok(report)
}

/// Fails unless the server has tried every service in vain, or does so within `wait`.
async fn failed_attempts(server: &Server, wait: Duration) -> Result<f64> {
    let began = Instant::now();
    loop {
        let metrics = server.metrics()?;
        let failed = |provider: &Provider| {
            let labels = [("service", provider.name()), ("outcome", "failed")];
            metrics.sum("tidings_push_total", &labels)
        };
        let Some(untried) = Provider::ALL.iter().find(|provider| failed(provider) == 0.0) else {
            return Ok(Provider::ALL.iter().map(failed).sum());
        };
        ensure!(began.elapsed() < wait, "no call to {} has failed", untried.name());
        sleep(METRICS_INTERVAL).await;
    }
}

//! The `outage` workload: `messages` without webhooks, and with an endpoint that is down, in turn.

use std::net::Ipv4Addr;

use anyhow::{Context, Result, ensure};
use tokio::net::TcpSocket;

use crate::{
    load,
    peers::{Bench, Kind, Peer},
    report::Report,
};

const SECRET: &str = "whsec_dGhlIHdlYmhvb2tzIG9mIGEgYmVuY2htYXJr";
const RATE: &str = "delivered_per_second";

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Runs of each kind, each on a new server
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// The endpoint takes connections and never answers, rather than refusing them
    #[arg(long)]
    hanging: bool,
    #[command(flatten)]
    load: load::Options,
}

pub async fn run(options: &Options, bench: &Bench<'_>) -> Result<Report> {
    let endpoint = TcpSocket::new_v4()?;
    endpoint.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    // Every type of webhook, and soon enough that messages are checked within the run.
    let webhooks = [
        format!("--webhook-url=http://{}/", endpoint.local_addr()?),
        format!("--webhook-secret={SECRET}"),
        "--undelivered-after=2s".to_owned(),
        "--webhook-timeout=1s".to_owned(),
        "--log-level=error".to_owned(),
    ];
    let _held = if options.hanging { Ok(endpoint.listen(1024)?) } else { Err(endpoint) };

    let (mut rates, mut report) = ([Vec::new(), Vec::new()], Report::default());
    for _ in 0..options.rounds {
        for (flags, rates) in [&[][..], &webhooks].into_iter().zip(&mut rates) {
            let peer = Peer::start(Kind::Tidings, bench, flags).await?;
            let (outcome, server) = (
                load::run(&options.load, &peer, bench.time_limit).await,
                peer.tidings().context("it is Tidings")?,
            );
            rates.push(outcome?.number(RATE).context("the run has no rate")?);
            let failures = server.metrics()?.get("tidings_webhook_failures_total");
            ensure!(
                flags.is_empty() || failures.is_ok_and(|count| count > 0.0),
                "no webhook was tried"
            );
            report = server.report("outage");
            peer.stop(Ok(())).await?;
        }
    }
    let [without, down] =
        rates.each_ref().map(|rates| rates.iter().sum::<f64>() / rates.len() as f64);
    report.add("endpoint", if options.hanging { "hanging" } else { "refusing" });
    report.add("runs_without_webhooks", rates[0].clone());
    report.add("runs_with_endpoint_down", rates[1].clone());
    report.add_rounded("ratio_of_means", down / without);
    Ok(report)
}

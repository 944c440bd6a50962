//! The `outage` workload: `messages` without webhooks, and with an endpoint that is down, in turn.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result, ensure};
use tokio::net::{TcpListener, TcpSocket};

use crate::{
    load,
    peers::{Bench, Kind, Peer},
    report::Report,
};

const SECRET: &str = "whsec_dGhlIHdlYmhvb2tzIG9mIGEgYmVuY2htYXJr";
const RATE: &str = "delivered_per_second";
pub const RATIO: &str = "ratio_of_means";

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Runs of each kind, each on a new server
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// The endpoint takes connections and never answers, rather than refusing them
    #[arg(long)]
    pub hanging: bool,
    #[command(flatten)]
    pub load: load::Options,
}

/// An address that refuses connections, or takes them and never answers.
pub struct DeadEndpoint {
    pub address: SocketAddr,
    _held: Result<TcpListener, TcpSocket>,
}

impl DeadEndpoint {
    pub fn open(options: &Options) -> Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let address = socket.local_addr()?;
        let held = if options.hanging { Ok(socket.listen(1024)?) } else { Err(socket) };
        Ok(Self { address, _held: held })
    }
}

pub async fn run(options: &Options, bench: &Bench<'_>) -> Result<Report> {
    let endpoint = DeadEndpoint::open(options)?;
    // Every type of webhook, and soon enough that messages are checked within the run.
    let webhooks = [
        format!("--webhook-url=http://{}/", endpoint.address),
        format!("--webhook-secret={SECRET}"),
        "--undelivered-after=2s".to_owned(),
        "--webhook-timeout=1s".to_owned(),
        "--log-level=error".to_owned(),
    ];
    compare(options, "without_webhooks", async |is_down| {
        let peer = Peer::start(Kind::Tidings, bench, if is_down { &webhooks } else { &[] }).await?;
        let server = peer.tidings().context("it is Tidings")?;
        let rate = rate(options, &peer, bench).await?;
        let failures = server.metrics()?.get("tidings_webhook_failures_total");
        ensure!(!is_down || failures.is_ok_and(|count| count > 0.0), "no webhook was tried");
        let report = server.report("outage");
        peer.stop(Ok((report, rate))).await
    })
    .await
}

/// Runs the load, and gives its deliveries per second.
pub async fn rate(options: &Options, peer: &Peer, bench: &Bench<'_>) -> Result<f64> {
    let report = load::run(&options.load, peer, bench.time_limit).await?;
    report.number(RATE).context("the run has no rate")
}

/// Runs the baseline and the outage in turn. `run` is told whether it is the outage, and gives the
/// first lines of the report and the rate.
pub async fn compare(
    options: &Options,
    baseline: &str,
    mut run: impl AsyncFnMut(bool) -> Result<(Report, f64)>,
) -> Result<Report> {
    let (mut rates, mut report) = ([Vec::new(), Vec::new()], Report::default());
    for _ in 0..options.rounds {
        for (is_down, rates) in [false, true].into_iter().zip(&mut rates) {
            let rate;
            (report, rate) = run(is_down).await?;
            rates.push(rate);
        }
    }
    let [without, down] =
        rates.each_ref().map(|rates| rates.iter().sum::<f64>() / rates.len() as f64);
    report.add("endpoint", if options.hanging { "hanging" } else { "refusing" });
    report.add(&format!("runs_{baseline}"), rates[0].clone());
    report.add("runs_with_endpoint_down", rates[1].clone());
    report.add_rounded(RATIO, down / without);
    Ok(report)
}

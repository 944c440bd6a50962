//! The `flood` workload: the others' latency without a flooder, and with one.

use std::{convert::Infallible, env, process::Stdio};

use anyhow::{Context, Result, ensure};
use futures_util::{SinkExt, StreamExt};
use tidings_protocol::{Action, request::Call};
use tokio::process::Command;
use tokio_tungstenite::tungstenite::Message;

use crate::{
    connection, load,
    payload::{Bodies, USUAL_BODY_BYTES},
    peers::{
        Bench, Kind, Peer, Protocol,
        tidings::{self, Tidings},
    },
    process,
    report::Report,
    shape::Recipient,
    wire::User,
};

const FLOODER: User = User(u32::MAX);
const P99: &str = "latency_p99_ms";

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Lift the flooder's quota with everybody's, so that only taking turns protects the others
    #[arg(long)]
    pub unthrottled: bool,
    #[command(flatten)]
    pub load: load::Options,
}

pub async fn run(options: &Options, bench: &Bench<'_>) -> Result<Report> {
    let load = load::Options { rate: options.load.rate.or(Some(2000)), ..options.load.clone() };
    let (send, connect) = (Action::Send.default_quota(), Action::Connect.default_quota());
    let usual = [
        format!("--rate={}", send.rate),
        format!("--burst={}", send.burst),
        format!("--quota=connect={}:{}", connect.rate, connect.burst),
    ];
    let flags = if options.unthrottled { &[][..] } else { &usual };
    let calm = Peer::start(Kind::Tidings, bench, flags).await?;
    let outcome = load::run(&load, &calm, bench.time_limit).await;
    let calm = calm.stop(outcome).await?.number(P99).context("the run has no latency")?;

    let peer = Peer::start(Kind::Tidings, bench, flags).await?;
    let server = peer.tidings().context("it is Tidings")?;
    // The flooder runs at idle priority, or the others' latency would include its time on their
    // core.
    let mut command = Command::new("chrt");
    command.args(["--idle", "0"]).arg(env::current_exe()?).arg("flooder").arg(&server.clients_url);
    command
        .arg(tidings::hello(server, FLOODER)?.frame(None))
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let mut flooder = Some(command.spawn().context("cannot run `chrt`")?);
    let outcome = load::measure(&load, &peer, bench.time_limit).await;
    process::end(&mut flooder).await.context("the flooder has failed")?;
    let (metrics, mut report) = (server.metrics()?, server.report("flood"));
    let (flooded, sent) = peer.stop(outcome).await?;
    let (refused, stored) = (
        metrics.get("tidings_throttled_total")?,
        metrics.get("tidings_messages_total")? - sent as f64,
    );
    ensure!(
        stored > 0.0 && (refused > 0.0) != options.unthrottled,
        "the flood did not go as planned"
    );

    let flooded = flooded.number(P99).context("the run has no latency")?;
    report.add("unthrottled", options.unthrottled);
    report.add("flooder_refused", refused as u64);
    report.add("flooder_stored", stored as u64);
    report.add_rounded("calm_p99_ms", calm);
    report.add_rounded("flooded_p99_ms", flooded);
    report.add_rounded("p99_ratio", flooded / calm);
    Ok(report)
}

/// Writes without waiting for answers, and reconnects at once whenever it is disconnected.
pub async fn flood(url: &str, hello: &str) -> Result<Infallible> {
    let (bodies, protocol) = (Bodies::new(USUAL_BODY_BYTES), Tidings::default());
    let frames = &mut 0;
    loop {
        let (mut writer, reader) = connection::connect(url).await?.split();
        let write = async {
            let mut frame = Message::text(hello);
            while writer.feed(frame).await.is_ok() {
                *frames += 1;
                frame = protocol.send(
                    *frames,
                    Recipient::User(User(FLOODER.0 - 1)),
                    &bodies.body(*frames),
                );
            }
        };
        tokio::select! {
            () = write => {}
            _ = reader.take_while(|read| std::future::ready(read.as_ref().is_ok_and(|frame| !frame.is_close()))).count() => {}
        }
    }
}

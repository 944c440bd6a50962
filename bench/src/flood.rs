//! The `flood` workload: the others' latency without a flooder, and with one.

use std::{convert::Infallible, time::Duration};

use anyhow::{Context, Result, ensure};
use futures_util::{SinkExt, StreamExt};
use tidings_protocol::Action;
use tokio::sync::oneshot;
use tokio_tungstenite::tungstenite::Message;

use crate::{
    connection, load,
    payload::{Bodies, USUAL_BODY_BYTES},
    peers::{
        Bench, Dialect, Kind, Peer, To,
        tidings::{self, Tidings},
    },
    report::Report,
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
    let outcome = load::run(&load, &calm, bench.patience).await;
    let calm = calm.stop(outcome).await?.number(P99).context("the run has no latency")?;

    let peer = Peer::start(Kind::Tidings, bench, flags).await?;
    let server = peer.tidings().context("it is Tidings")?;
    let (url, hello) = (
        server.clients_url.clone(),
        tidings_protocol::request::Call::frame(&tidings::hello(server, FLOODER)?, None),
    );
    // A thread of its own, so that the others' sockets do not wait for its turns.
    let (stop, stopped) = oneshot::channel::<Infallible>();
    let flooder = std::thread::spawn(move || {
        let (runtime, mut frames) =
            (tokio::runtime::Builder::new_current_thread().enable_all().build()?, 0);
        runtime.block_on(async {
            tokio::select! { _ = stopped => {}, () = flood(&url, &hello, &mut frames) => {} }
        });
        anyhow::Ok(frames)
    });
    let outcome = load::measure(&load, &peer, bench.patience).await;
    drop(stop);
    let frames = flooder.join().ok().context("the flooder has failed")??;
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
    report.add("flooder_wrote", frames);
    report.add("flooder_stored", stored as u64);
    report.add_rounded("calm_p99_ms", calm);
    report.add_rounded("flooded_p99_ms", flooded);
    report.add_rounded("p99_ratio", flooded / calm);
    Ok(report)
}

/// Writes without waiting for answers, and comes back at once whenever it is thrown out.
async fn flood(url: &str, hello: &str, frames: &mut u64) {
    let (bodies, dialect) = (Bodies::new(USUAL_BODY_BYTES), Tidings::default());
    loop {
        let Ok(socket) = connection::connect(url).await else {
            tokio::time::sleep(Duration::from_millis(1)).await;
            continue;
        };
        let (mut writer, reader) = socket.split();
        let write = async {
            let mut frame = Message::text(hello);
            while writer.feed(frame).await.is_ok() {
                *frames += 1;
                frame = dialect.send(*frames, To::User(User(FLOODER.0 - 1)), &bodies.body(*frames));
            }
        };
        tokio::select! {
            () = write => {}
            _ = reader.take_while(|read| std::future::ready(read.as_ref().is_ok_and(|frame| !frame.is_close()))).count() => {}
        }
    }
}

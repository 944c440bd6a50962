//! The `idle` workload: what a connection costs while nothing happens.

use std::time::Duration;

use anyhow::{Result, ensure};
use tidings_protocol::limits::BODY_BYTES;

use crate::{
    load::{self, Load},
    peers::Peer,
    report::{KIB, MIB, Report},
    shape::Shape,
};

/// Large messages a second.
const LARGE_RATE: u32 = 1000;

#[derive(clap::Args)]
pub struct Options {
    /// Each belongs to a user of its own
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(2..))]
    pub connections: u32,
    /// Each first sends and receives one message of 32 KiB
    #[arg(long)]
    pub after_large: bool,
    /// How long they are idle before memory is read
    #[arg(long, default_value = "10s", value_parser = crate::duration::parse)]
    pub duration: Duration,
}

pub async fn run(options: &Options, peer: &Peer, time_limit: Duration) -> Result<Report> {
    let Options { connections, after_large, duration } = *options;
    let messages = if after_large { connections } else { 0 };
    let sending = load::Options {
        shape: Shape::Pairs,
        connections,
        in_flight: 0,
        random_keys: false,
        rate: Some(LARGE_RATE),
        body_bytes: BODY_BYTES as u32,
        warm_up: Duration::ZERO,
        duration: Duration::from_secs(messages.into()) / LARGE_RATE,
    };
    let before = peer.process()?.resident_bytes()? as f64;
    // A history in memory would hold the large messages, which is not what a connection costs.
    let mut load = Load::open(&sending, peer, !after_large, time_limit).await?;
    load.drain(messages.into()).await?;
    load.run_until(load.now() + duration).await?;
    let (after, opened) = (peer.process()?.resident_bytes()? as f64, f64::from(connections));
    if let Some(server) = peer.tidings() {
        let counted = server.metrics()?.get("tidings_connections")?;
        ensure!(counted == opened, "the server counts {counted} connections of {opened}");
    }

    let mut report = peer.report("idle");
    report.add("connections", connections);
    report.add("after_large", after_large);
    report.add_rounded("resident_before_mib", before / MIB);
    report.add_rounded("resident_after_mib", after / MIB);
    report.add_rounded("kib_per_connection", (after - before) / KIB / opened);
    Ok(report)
}

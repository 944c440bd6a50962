//! The `idle` workload: what a synced connection costs while nothing happens.

use std::{task::Context, time::Duration};

use anyhow::{Result, ensure};

use crate::{
    connection::{self, Connections, Role},
    report::{KIB, MIB, Report},
    server::Server,
    wire::{Frame, User},
};

#[derive(clap::Args)]
pub struct Options {
    /// Each belongs to a user of its own
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..))]
    connections: u32,
    /// How long to hold them open before memory is read
    #[arg(long, default_value = "5s", value_parser = crate::duration)]
    duration: Duration,
}

struct Idler;

impl Role for Idler {
    fn receive(&mut self, frame: &Frame) -> Result<()> {
        ensure!(frame.events.is_empty(), "received events though nothing was sent");
        Ok(())
    }

    fn request(&mut self, _: &mut Context<'_>) -> Option<String> {
        None
    }
}

pub async fn run(options: &Options, server: &Server, patience: Duration) -> Result<Report> {
    let before = server.process()?.resident_bytes()? as f64;
    let mut connections = Connections::default();
    for (user, socket) in (0..).zip(connection::open(server, options.connections, patience).await?)
    {
        connections.add(User(user), socket, Idler);
    }
    connections.run_for(options.duration).await?;
    let after = server.process()?.resident_bytes()? as f64;

    let opened = f64::from(options.connections);
    let counted = server.metrics()?.get("tidings_connections")?;
    ensure!(counted == opened, "the server counts {counted} connections of {opened}");

    let mut report = server.report("idle");
    report.add("connections", options.connections);
    report.add_rounded("resident_before_mib", before / MIB);
    report.add_rounded("resident_after_mib", after / MIB);
    report.add_rounded("kib_per_connection", (after - before) / KIB / opened);
    Ok(report)
}

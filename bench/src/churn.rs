//! The `churn` workload: distinct users come, send a message, acknowledge and go.

use std::{cell::Cell, time::Instant};

use anyhow::{Result, ensure};
use futures_util::{SinkExt, StreamExt, TryStreamExt, stream};
use tokio::time::timeout;

use crate::{
    connection,
    payload::{Bodies, USUAL_BODY_BYTES},
    peers::{
        Protocol,
        tidings::{self, Tidings},
    },
    report::{MIB, Report},
    server::Server,
    shape::Recipient,
    wire::User,
};

const AT_ONCE: usize = 256;
const READINGS: u32 = 10;

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u32).range(i64::from(READINGS)..=1 << 30))]
    users: u32,
}

pub async fn run(options: &Options, server: &Server) -> Result<Report> {
    let (bodies, began, mut peaks) = (Bodies::new(USUAL_BODY_BYTES), Instant::now(), Vec::new());
    let bound =
        |reading| (u64::from(options.users) * u64::from(reading) / u64::from(READINGS)) as u32;
    for reading in 0..READINGS {
        let peak = Cell::new(0);
        let visit = async |user: u32| {
            timeout(server.time_limit, visit(server, &bodies, user, options.users)).await??;
            if user.is_multiple_of(100) || peak.get() == 0 {
                peak.set(server.process()?.resident_bytes()?.max(peak.get()));
            }
            anyhow::Ok(())
        };
        stream::iter(bound(reading)..bound(reading + 1))
            .map(visit)
            .buffer_unordered(AT_ONCE)
            .try_collect::<()>()
            .await?;
        peaks.push((peak.get() as f64 / MIB).round() as u64);
    }
    let stored = server.metrics()?.get("tidings_messages_total")?;
    ensure!(stored == f64::from(options.users), "the server counts {stored} messages");

    let mut report = server.report("churn");
    report.add("users", options.users);
    report
        .add_rounded("users_per_second", f64::from(options.users) / began.elapsed().as_secs_f64());
    report.add("peak_resident_mib_by_tenth", peaks);
    Ok(report)
}

/// Connects, sends one message to a user who never connects, acknowledges it and disconnects.
async fn visit(server: &Server, bodies: &Bodies, user: u32, users: u32) -> Result<()> {
    let (protocol, number) = (Tidings::default(), u64::from(user));
    let (mut socket, _) = tidings::open(server, User(user)).await?;
    socket
        .send(protocol.send(number, Recipient::User(User(users + user)), &bodies.body(number)))
        .await?;
    loop {
        let frame = connection::next(&mut socket).await?;
        protocol.parse(&frame)?;
        if let Some(ack) = protocol.acknowledge(&frame) {
            ensure!(bodies.numbers_in(&frame).eq([Some(number)]), "another message came");
            socket.feed(ack).await?;
            socket.close(None).await?;
            // The server closes first, so that this side does not run out of ports.
            while socket.next().await.is_some() {}
            return Ok(());
        }
    }
}

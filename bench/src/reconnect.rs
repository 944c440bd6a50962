//! The `reconnect` workload: all clients come back at once, each to a backlog.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use futures_util::{SinkExt, future::try_join_all};
use tidings_protocol::request::{Hello, MessageSend};
use tokio::time::timeout;

use crate::{
    connection::{self, Socket},
    cost::Cpu,
    payload::{Bodies, USUAL_BODY_BYTES},
    peers::{
        Protocol,
        tidings::{self, Tidings},
    },
    report::{MIB, Report},
    requester::Requester,
    server::Server,
    timings::milliseconds,
    wire::{Frame, User},
};

/// Each user's backlog comes from this many others, who each write to this many users.
const SENDERS_PER_USER: u32 = 4;
const READERS: u32 = 200;

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u32).range(1..))]
    pub connections: u32,
    /// Messages that wait for each
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..))]
    pub queued: u32,
}

pub async fn run(
    &Options { connections, queued }: &Options,
    server: &mut Server,
) -> Result<Report> {
    let cursor = async |user| Ok(tidings::open(server, user).await?.1);
    let cursors = connection::open_all(connections, server.time_limit, cursor).await?;
    let bodies = Bodies::new(USUAL_BODY_BYTES);
    fill(server, &bodies, connections, queued).await?;
    let start = server.crash().await?;

    let hellos = (0..).zip(cursors).map(|(user, cursor)| {
        Ok((user, Hello { cursor: Some(cursor), ..tidings::hello(server, User(user))? }))
    });
    let hellos = hellos.collect::<Result<Vec<_>>>()?;
    let (cpu_before, began) = (Cpu::read(server.process()?)?, Instant::now());
    let syncs = hellos.iter().map(|(user, hello)| async {
        let synced = sync(server, &bodies, hello, numbers(*user, queued)).await;
        synced.with_context(|| User(*user))
    });
    let _still_connected = timeout(4 * server.time_limit, try_join_all(syncs))
        .await
        .context("they did not all sync")??;
    let (took, cpu_after, events) = (
        began.elapsed(),
        Cpu::read(server.process()?)?,
        u64::from(connections) * u64::from(queued),
    );

    let mut report = server.report("reconnect");
    report.add("connections", connections);
    report.add("messages_checked", events);
    report.add_rounded("start_after_kill_ms", milliseconds(start));
    report.add_rounded("all_synced_seconds", took.as_secs_f64());
    cpu_after.report_since(&cpu_before, events, &mut report);
    report.add_rounded("peak_resident_mib", server.process()?.peak_resident_bytes()? as f64 / MIB);
    Ok(report)
}

fn numbers(user: u32, queued: u32) -> std::ops::Range<u64> {
    u64::from(user) * u64::from(queued)..u64::from(user + 1) * u64::from(queued)
}

/// Sends everybody's first message, then everybody's second, so that no backlog is stored
/// contiguously.
async fn fill(server: &Server, bodies: &Bodies, users: u32, queued: u32) -> Result<()> {
    let cohorts = users.div_ceil(READERS);
    let connect = async |User(sender)| Requester::connect(server, User(users + sender)).await;
    let mut senders =
        connection::open_all(cohorts * SENDERS_PER_USER, server.time_limit, connect).await?;
    for round in 0..queued {
        let turn = senders.chunks_mut(cohorts as usize).nth((round % SENDERS_PER_USER) as usize);
        let sends = turn.into_iter().flatten().zip(0..).map(|(sender, cohort)| {
            sender.call_all((cohort * READERS..users.min((cohort + 1) * READERS)).map(
                move |user| {
                    let body = bodies.json(numbers(user, queued).start + u64::from(round))?;
                    Ok(MessageSend { to: Some(User(user).id()?), ..MessageSend::new(body) })
                },
            ))
        });
        try_join_all(sends).await?;
    }
    Ok(())
}

async fn sync(
    server: &Server,
    bodies: &Bodies,
    hello: &Hello,
    mut expected: std::ops::Range<u64>,
) -> Result<Socket> {
    let mut socket = tidings::say_hello(server, hello).await?;
    loop {
        let frame = connection::next(&mut socket).await?;
        if let Some(ack) = Tidings::default().acknowledge(&frame) {
            ensure!(
                bodies
                    .numbers_in(&frame)
                    .all(|number| number.is_some() && number == expected.next()),
                "a message is missing or wrong"
            );
            socket.send(ack).await?;
        } else if Frame::parse(&frame)?.r#type == "synced" {
            ensure!(expected.is_empty(), "synced without message {}", expected.start);
            return Ok(socket);
        }
    }
}

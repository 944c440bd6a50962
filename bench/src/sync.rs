//! The `sync` workload: `hello` to `synced` for a member of many large groups, against one of none.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use futures_util::SinkExt;
use tidings_protocol::{
    ConversationId,
    limits::GROUP_MEMBERS,
    request::{Call, Hello, MessageSend},
};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;

use crate::{
    connection,
    members::{self, LARGE, SMALL},
    payload::{Bodies, USUAL_BODY_BYTES},
    peers::{
        Protocol,
        tidings::{self, Tidings},
    },
    report::Report,
    requester::{Requester, send},
    server::Server,
    storage::Storage,
    timings::{Comparison, milliseconds},
    wire::{Frame, User},
};

const OWNER: User = User(0);
/// The member of small groups and that of large ones. Their fellow members follow each in number.
const READERS: [User; 2] = [User(1), User(SMALL)];
const FIRST_STRANGER: u32 = 1_000_000;
/// Enough direct conversations to reach every lane.
const STRANGERS: u32 = 100;
const MOST_MS_EMBEDDED: f64 = 150.0;
const MOST_MS_IN_A_CLUSTER: f64 = 1000.0;

#[derive(clap::Args)]
pub struct Options {
    /// The large groups of one user, and the groups of 10 of the other
    #[arg(long, default_value_t = 500, value_parser = value_parser!(u32).range(1..=1000))]
    groups: u32,
    /// The size of each large group
    #[arg(long, default_value_t = LARGE)]
    #[arg(value_parser = value_parser!(u32).range(i64::from(LARGE)..=GROUP_MEMBERS as i64))]
    members: u32,
    /// Messages in each user's backlog, dealt out over their groups
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..))]
    backlog: u32,
    /// Connections timed for each user, without and with the backlog
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
}

pub async fn run(options: &Options, server: &mut Server) -> Result<Report> {
    let (bodies, began) = (Bodies::new(USUAL_BODY_BYTES), Instant::now());
    let mut owner = Requester::connect(server, OWNER).await?;
    let mut groups = Vec::new();
    for (User(first), size) in READERS.into_iter().zip([SMALL, options.members]) {
        groups.push(
            members::create_groups(&mut owner, options.groups, first..first + size - 1).await?,
        );
    }
    // Every group has some history before the cursors.
    write(&mut owner, &bodies, &groups, options.groups).await?;
    let behind = resume_from_now(server).await?;
    write(&mut owner, &bodies, &groups, options.backlog).await?;
    let current = resume_from_now(server).await?;
    // A lane that has not moved since the cursor need not be read, which would flatter the server.
    let elsewhere = (FIRST_STRANGER..FIRST_STRANGER + STRANGERS).map(|stranger| {
        Ok(MessageSend { to: Some(User(stranger).id()?), ..MessageSend::new(bodies.json(0)?) })
    });
    owner.call_all(elsewhere).await?;
    drop(owner);

    let mut report = server.report("sync");
    report.add("groups", options.groups);
    report.add("members", options.members);
    report.add("backlog", options.backlog);
    report.add_rounded("seeding_seconds", began.elapsed().as_secs_f64());
    report.add("rounds", options.rounds);
    let most_ms = match server.storage {
        Storage::Folder(_) => MOST_MS_EMBEDDED,
        Storage::Cluster { .. } => MOST_MS_IN_A_CLUSTER,
    };
    for (name, hellos, backlog) in [("idle", current, 0), ("backlog", behind, options.backlog)] {
        server.restart().await?;
        // The first connection to a new process pays for more than its own groups.
        Requester::connect(server, User(FIRST_STRANGER)).await?;
        for (hello, size) in hellos.iter().zip(["small", "large"]) {
            let time = time_sync(server, &bodies, hello, backlog).await?;
            report.add_rounded(&format!("{name}_cold_{size}_ms"), milliseconds(time));
        }
        report.add_ratio(&format!("{name}_cold"), ["small", "large"])?;
        let mut times = Comparison::default();
        for size in (0..options.rounds).flat_map(Comparison::order) {
            times.0[size].record(time_sync(server, &bodies, &hellos[size], backlog).await?);
        }
        times.report(name, &mut report)?;
        report.add_target(&format!("{name}_cold_large_ms"), most_ms)?;
        report.add_target(&format!("{name}_large_p99_ms"), most_ms)?;
    }
    Ok(report)
}

/// Sends each reader the bodies numbered from zero, to their groups in turn.
async fn write(
    owner: &mut Requester,
    bodies: &Bodies,
    groups: &[Vec<ConversationId>],
    count: u32,
) -> Result<()> {
    let sends = groups.iter().flat_map(|groups| (0..count.into()).zip(groups.iter().cycle()));
    owner.call_all(sends.map(|(number, group)| send(bodies, number, *group))).await.map(drop)
}

/// For each reader, a `hello` with their cursor of this moment.
async fn resume_from_now(server: &Server) -> Result<Vec<Hello>> {
    let mut hellos = Vec::new();
    for reader in READERS {
        let cursor = Some(tidings::open(server, reader).await?.1);
        hellos.push(Hello { cursor, ..tidings::hello(server, reader)? });
    }
    Ok(hellos)
}

/// Times a new connection from `hello` on. Each message of the backlog must come exactly once.
async fn time_sync(
    server: &Server,
    bodies: &Bodies,
    hello: &Hello,
    backlog: u32,
) -> Result<Duration> {
    let syncing = async {
        let mut socket = connection::connect(&server.clients_url).await?;
        let (mut numbers, start) = (Vec::new(), Instant::now());
        socket.send(Message::text(hello.frame(Some(0)))).await?;
        loop {
            let frame = connection::next(&mut socket).await?;
            if Tidings::default().acknowledge(&frame).is_some() {
                numbers.extend(bodies.numbers_in(&frame));
            } else if Frame::parse(&frame)?.r#type == "synced" {
                return anyhow::Ok((numbers, start.elapsed()));
            }
        }
    };
    let (mut numbers, time) =
        timeout(server.time_limit, syncing).await.context("no `synced` came")??;
    let count = numbers.len();
    numbers.sort_unstable();
    ensure!(
        numbers.into_iter().eq((0..backlog.into()).map(Some)),
        "the {count} messages before `synced` are not the backlog of {backlog}"
    );
    Ok(time)
}

//! The `history` workload: a page of a very long conversation against one of a short conversation.

mod seed;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use futures_util::future::try_join_all;
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use tidings_protocol::{
    limits::DEFAULT_PAGE_ITEMS,
    request::{MessageList, MessageSend},
};

use crate::{
    payload::{Bodies, USUAL_BODY_BYTES},
    report::Report,
    requester::Requester,
    server::Server,
    timings::Comparison,
    wire::User,
};

const SMALL: u32 = 1000;
const PAGE: u64 = DEFAULT_PAGE_ITEMS as u64;
const READER: User = User(0);
/// The connections that fill a conversation together, which makes commits larger than one could.
const WRITERS: u32 = 4;

#[derive(clap::Args)]
pub struct Options {
    /// In the large conversation; the small one has 1,000
    #[arg(long, default_value_t = 1_000_000)]
    #[arg(value_parser = value_parser!(u32).range(i64::from(SMALL)..))]
    messages: u32,
    /// Send only the first message and the last 1,000, and write the rest straight to the tables.
    /// For a database that is too slow to take them all as sends
    #[arg(long)]
    seed: bool,
    /// Pages timed of each kind, in each conversation
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
}

pub async fn run(options: &Options, server: &mut Server) -> Result<Report> {
    let bodies = Bodies::new(USUAL_BODY_BYTES);
    let [mut small, mut large] =
        [User(1), User(2)].map(|peer| History { peer, bodies: &bodies, numbers: Vec::new() });
    let start = Instant::now();
    let seeded = if options.seed { large.seed(server, options.messages - SMALL).await? } else { 0 };
    small.fill(server, SMALL).await?;
    large.fill(server, options.messages).await?;
    let filling = start.elapsed();

    let mut reader = Requester::connect(server, READER).await?;
    let mut random = SmallRng::seed_from_u64(0);
    let (mut latest, mut anywhere) = (Comparison::default(), Comparison::default());
    for round in 0..options.rounds {
        for size in Comparison::order(round) {
            let history = [&small, &large][size];
            latest.0[size].record(history.page(&mut reader, None).await?);
            let before = random.random_range(PAGE..=history.numbers.len() as u64) + 1;
            anywhere.0[size].record(history.page(&mut reader, Some(before)).await?);
        }
    }

    let mut report = server.report("history");
    report.add("small_messages", SMALL);
    report.add("large_messages", options.messages);
    report.add("seeded_messages", seeded);
    report.add_rounded("filling_seconds", filling.as_secs_f64());
    report.add("rounds", options.rounds);
    latest.report("latest", &mut report)?;
    anywhere.report("random", &mut report)?;
    Ok(report)
}

/// The reader's conversation with one peer.
struct History<'a> {
    peer: User,
    bodies: &'a Bodies,
    /// The number of each message's body, in the order of `seq`.
    numbers: Vec<u64>,
}

impl History<'_> {
    /// Starts the conversation with `count` messages, and returns how many were written straight to
    /// the tables.
    async fn seed(&mut self, server: &mut Server, count: u32) -> Result<u32> {
        let count = count.max(1);
        self.fill(server, 1).await?;
        server.shut_down().await?;
        let store = server.storage.open().await?;
        seed::messages(&store, self.bodies, [self.peer, READER], count.into()).await?;
        drop(store);
        server.launch().await?;
        self.numbers.extend(1..u64::from(count));
        Ok(count - 1)
    }

    /// Sends messages until there are `count`.
    async fn fill(&mut self, server: &Server, count: u32) -> Result<()> {
        let (peer, bodies, present) = (self.peer, self.bodies, self.numbers.len() as u64);
        let to = &Some(READER.id()?);
        let write = async |writer: u32| {
            let numbers = (present + u64::from(writer)..count.into()).step_by(WRITERS as usize);
            let send = |number| {
                Ok(MessageSend { to: to.clone(), ..MessageSend::new(bodies.json(number)?) })
            };
            let mut writer = Requester::connect(server, peer).await?;
            let sent = writer.call_all(numbers.clone().map(send)).await?;
            anyhow::Ok(sent.into_iter().map(|sent| sent.seq).zip(numbers))
        };
        let mut placed =
            Vec::from_iter(try_join_all((0..WRITERS).map(write)).await?.into_iter().flatten());
        placed.sort_unstable();
        let seqs = placed.iter().map(|(seq, _)| *seq);
        ensure!(seqs.eq(present + 1..=count.into()), "`seq` has a gap or a repeat");
        self.numbers.extend(placed.into_iter().map(|(_, number)| number));
        Ok(())
    }

    /// Reads a page, checks it, and gives the time that it took.
    async fn page(&self, reader: &mut Requester, before_seq: Option<u64>) -> Result<Duration> {
        let list = MessageList { to: Some(self.peer.id()?), before_seq, ..MessageList::new() };
        let (page, time) = reader.time(list).await?;
        let end = before_seq.unwrap_or(self.numbers.len() as u64 + 1);
        let (seqs, first) = (page.messages.iter().map(|message| message.seq), end - PAGE);
        ensure!(seqs.eq(first..end) && page.more == (first > 1), "wrong page before seq {end}");
        for message in &page.messages {
            let number = self.numbers.get(message.seq as usize - 1).context("no such message")?;
            ensure!(self.bodies.is_in(*number, message), "wrong body at seq {}", message.seq);
        }
        Ok(time)
    }
}

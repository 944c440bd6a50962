//! The `threads` workload: a thread's page in a very long conversation, against one in a short conversation.

use anyhow::{Result, ensure};
use clap::value_parser;
use tidings_protocol::{
    ConversationId,
    limits::DEFAULT_PAGE_ITEMS,
    request::{MessageList, MessageSend},
};

use crate::{
    members,
    payload::{Bodies, USUAL_BODY_BYTES},
    report::{MOST_RATIO, Report},
    requester::{self, Requester},
    server::Server,
    timings::Comparison,
    wire::User,
};

const SMALL: u32 = 1000;
/// The thread has this many replies in each conversation, evenly spread over its history.
const REPLIES: u64 = 2 * DEFAULT_PAGE_ITEMS as u64;
const ROOT: u64 = 1;

#[derive(clap::Args)]
pub struct Options {
    /// In the large conversation; the small one has 1,000
    #[arg(long, default_value_t = 1_000_000)]
    #[arg(value_parser = value_parser!(u32).range(i64::from(SMALL)..))]
    messages: u32,
    /// Pages timed of each kind, in each conversation
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
}

pub async fn run(&Options { messages, rounds }: &Options, server: &mut Server) -> Result<Report> {
    let (mut writer, mut rooms) = (Requester::connect(server, User(0)).await?, Vec::new());
    for count in [SMALL, messages].map(u64::from) {
        let room = members::create_group(&mut writer, 1..members::LARGE).await?;
        fill(&mut writer, room, count).await?;
        rooms.push((room, count / REPLIES));
    }
    // A restart writes the memtable out, so that neither conversation is read from there.
    server.restart().await?;

    let mut reader = Requester::connect(server, User(1)).await?;
    let (mut thread, mut top_level) = (Comparison::default(), Comparison::default());
    for round in 0..rounds {
        for size in Comparison::order(round) {
            let (room, step) = rooms[size];
            let list = MessageList { conversation: Some(room), ..MessageList::new() };
            let (page, time) =
                reader.time(MessageList { thread_seq: Some(ROOT), ..list.clone() }).await?;
            let expected = (REPLIES / 2 + 1..=REPLIES).map(|number| number * step);
            ensure!(
                page.more && page.messages.iter().map(|one| one.seq).eq(expected),
                "wrong page of a thread"
            );
            thread.0[size].record(time);
            let (page, time) = reader.time(MessageList { top_level: Some(true), ..list }).await?;
            let top_level_only = page.messages.iter().filter(|one| one.thread_seq.is_none());
            ensure!(top_level_only.count() == DEFAULT_PAGE_ITEMS, "wrong page without replies");
            top_level.0[size].record(time);
        }
    }

    let mut report = server.report("threads");
    report.add("small_messages", SMALL);
    report.add("large_messages", messages);
    report.add("rounds", rounds);
    thread.report("thread", &mut report)?;
    report.add_target("thread_p50_ratio", MOST_RATIO)?;
    top_level.report("top_level", &mut report)?;
    Ok(report)
}

async fn fill(writer: &mut Requester, room: ConversationId, count: u64) -> Result<()> {
    let (bodies, step) = (Bodies::new(USUAL_BODY_BYTES), count / REPLIES);
    let send = |seq: u64| {
        let thread_seq = (seq.is_multiple_of(step) && seq <= step * REPLIES).then_some(ROOT);
        Ok(MessageSend { thread_seq, ..requester::send(&bodies, seq, room)? })
    };
    writer.call_all((1..=count).map(send)).await.map(drop)
}

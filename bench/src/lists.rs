//! The `lists` workload: the two lists that an app opens with.

mod conversations;
mod feed;
mod list;

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::value_parser;
use tidings_protocol::{limits::FOLLOWS_PER_USER, request::Call};

use self::{conversations::Conversations, feed::Feed, list::List};
use crate::{
    report::Report,
    requester::Requester,
    server::Server,
    timings::{Timings, milliseconds},
};

/// How far each round scrolls.
const PAGES_PER_ROUND: usize = 3;

#[derive(clap::Args)]
pub struct Options {
    /// Channels in the feed
    #[arg(long, default_value_t = 100)]
    #[arg(value_parser = value_parser!(u32).range(1..=FOLLOWS_PER_USER as i64))]
    follows: u32,
    /// Posts to a channel, on average
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..=100_000))]
    posts: u32,
    /// Groups and direct conversations in the conversation list
    #[arg(long, default_value_t = 1000)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    conversations: u32,
    /// Times that the first three pages of each list are read
    #[arg(long, default_value_t = 200, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
}

pub async fn run(options: &Options, server: &mut Server) -> Result<Report> {
    let feed = Feed::fill(server, options.follows, options.posts).await?;
    let conversations = Conversations::fill(server, options.conversations).await?;

    let mut report = server.report("lists");
    report.add("follows", options.follows);
    report.add("posts_in_feed", feed.len());
    report.add("conversations", conversations.len());
    report.add("rounds", options.rounds);
    measure(&feed, server, options.rounds, &mut report).await?;
    measure(&conversations, server, options.rounds, &mut report).await?;
    Ok(report)
}

async fn measure<L: List>(
    list: &L,
    server: &mut Server,
    rounds: u32,
    report: &mut Report,
) -> Result<()> {
    server.restart().await?;
    let mut reader = Requester::connect(server, L::READER).await?;
    let (mut first, mut later) = (Timings::default(), Timings::default());
    for round in 0..=rounds {
        for (page, time) in
            scroll(list, &mut reader, PAGES_PER_ROUND).await?.into_iter().enumerate()
        {
            match (round, page) {
                (0, 0) => report.add_rounded(&format!("{}_cold_ms", L::NAME), milliseconds(time)),
                (_, 0) => first.record(time),
                _ => later.record(time),
            }
        }
    }
    first.report(&format!("{}_first", L::NAME), report)?;
    if !later.is_empty() {
        later.report(&format!("{}_later", L::NAME), report)?;
    }

    // Bounded, since pages may be short and a faulty list need not end.
    let most_pages = 2 * list.len() + PAGES_PER_ROUND;
    let pages = scroll(list, &mut reader, most_pages).await?;
    ensure!(pages.len() < most_pages, "{} does not end", L::Call::TYPE);
    let mut whole = Timings::default();
    pages.into_iter().for_each(|time| whole.record(time));
    whole.report(&format!("{}_to_the_end", L::NAME), report).map(drop)
}

/// Reads and checks up to `pages` pages from the top, and returns the time of each.
async fn scroll<L: List>(list: &L, reader: &mut Requester, pages: usize) -> Result<Vec<Duration>> {
    let (mut times, mut seen, mut token) = (Vec::new(), Vec::new(), None);
    while times.len() < pages {
        let (page, time) = reader.time(L::request(token)).await?;
        times.push(time);
        token = list.check(page, &mut seen)?;
        if token.is_none() {
            let (got, all) = (seen.len(), list.len());
            ensure!(got == all, "{} ended after {got} of {all} items", L::Call::TYPE);
            break;
        }
    }
    Ok(times)
}

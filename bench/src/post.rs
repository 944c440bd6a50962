//! The `post` workload: a post to a channel of very many followers against one to a channel of ten.

mod seed;

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use clap::value_parser;
use tidings_protocol::{
    ConversationId, EventId,
    event::{Event, MemberChange},
    limits::PAGE_ITEMS,
    request::{ChannelCreate, ChannelFollow, ChannelList, MemberList},
};

use crate::{
    payload::{Bodies, USUAL_BODY_BYTES},
    report::Report,
    requester::{Requester, send},
    server::Server,
    timings::{Comparison, milliseconds},
    wire::User,
};

/// Followers are numbered in the order in which they followed, from the owner on.
const OWNER: User = User(0);
const SMALL: u32 = 10;
/// Posts to each channel before the timed ones, over which the rows are counted.
const COUNTED_POSTS: u32 = 20;
/// The followers that `member.list` is paged for: more than one partition holds.
const LISTED: u32 = 10_000;
/// Seeded followers who connect afterwards.
const SAMPLED: u32 = 10;

#[derive(clap::Args)]
pub struct Options {
    /// Of the large channel, its owner included; the small one has 10
    #[arg(long, default_value_t = 1_000_000)]
    #[arg(value_parser = value_parser!(u32).range(i64::from(SMALL + SAMPLED)..))]
    followers: u32,
    /// Give only the first N followers the rows that are kept per user, and the rest just their row
    /// in the channel's list. For a database that is too slow to seed them all [default: all]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(i64::from(SMALL + SAMPLED)..))]
    complete: Option<u32>,
    /// Posts timed in each channel
    #[arg(long, default_value_t = 500, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
}

pub async fn run(options: &Options, server: &mut Server) -> Result<Report> {
    let followers = options.followers;
    let complete = options.complete.map_or(followers, |complete| complete.min(followers));
    let bodies = Bodies::new(USUAL_BODY_BYTES);
    let mut channels =
        [Channel::create(server, &bodies).await?, Channel::create(server, &bodies).await?];
    server.shut_down().await?;
    let start = Instant::now();
    let rows =
        seed::followers(&server.storage.open().await?, channels[1].id, followers, complete).await?;
    let seeding = start.elapsed().as_secs_f64();
    server.launch().await?;

    let mut report = server.report("post");
    report.add("small_followers", SMALL);
    report.add("large_followers", followers);
    report.add("followers_with_all_rows", complete);
    report.add_rounded("seeding_seconds", seeding);
    report.add_rounded("seeded_rows_per_second", rows as f64 / seeding);
    report.add("rounds", options.rounds);

    let mut owner = Requester::connect(server, OWNER).await?;
    for (channel, size) in channels.iter_mut().zip(["small", "large"]) {
        let (before, cold) = (server.rows_written()?, channel.post(&mut owner).await?);
        for _ in 1..COUNTED_POSTS {
            channel.post(&mut owner).await?;
        }
        let rows = (server.rows_written()? - before) / f64::from(COUNTED_POSTS);
        report.add_rounded(&format!("rows_per_post_{size}"), rows);
        report.add_rounded(&format!("first_post_{size}_ms"), milliseconds(cold));
    }
    let mut times = Comparison::default();
    for size in (0..options.rounds).flat_map(Comparison::order) {
        times.0[size].record(channels[size].post(&mut owner).await?);
    }
    times.report("post", &mut report)?;

    let [small, large] = &mut channels;
    let listed = owner.call(ChannelList::new()).await?.channels;
    let mut counts =
        Vec::from_iter(listed.iter().map(|shown| (shown.conversation, shown.followers)));
    let mut expected = [(small.id, SMALL.into()), (large.id, followers.into())];
    counts.sort_unstable();
    expected.sort_unstable();
    ensure!(counts == expected, "`channel.list` counts {counts:?}, not {expected:?}");
    report.add("followers_listed", large.check_members(&mut owner, complete.min(LISTED)).await?);
    report.add("followers_connected", large.check_delivery(server, &mut owner, complete).await?);
    Ok(report)
}

struct Channel<'a> {
    id: ConversationId,
    bodies: &'a Bodies,
    /// In the order of `seq`, which is also the number of each body.
    posts: Vec<EventId>,
}

impl<'a> Channel<'a> {
    /// The first ten followers come through the protocol.
    async fn create(server: &Server, bodies: &'a Bodies) -> Result<Self> {
        let create = ChannelCreate::new("News".into());
        let id = Requester::connect(server, OWNER).await?.call(create).await?.conversation;
        for user in (1..SMALL).map(User) {
            let before = server.rows_written()?;
            Requester::connect(server, user).await?.call(ChannelFollow::new(id)).await?;
            let (rows, seeded) = (server.rows_written()? - before, seed::ROWS_PER_FOLLOW);
            ensure!(rows == seeded, "a follow writes {rows} rows, but seeding knows of {seeded}");
        }
        Ok(Self { id, bodies, posts: Vec::new() })
    }

    /// Gives the time until `ok`.
    async fn post(&mut self, owner: &mut Requester) -> Result<Duration> {
        let seq = self.posts.len() as u64 + 1;
        let (sent, time) = owner.time(send(self.bodies, seq, self.id)?).await?;
        ensure!(sent.seq == seq, "post {seq} got seq {}", sent.seq);
        self.posts.push(sent.id);
        Ok(time)
    }

    /// Pages through the first `count` followers, and gives how many it saw.
    async fn check_members(&self, owner: &mut Requester, count: u32) -> Result<u32> {
        let (mut seen, mut page_token) = (0, None);
        while seen < count {
            let limit = Some(PAGE_ITEMS.min((count - seen) as usize));
            let page = owner
                .call(MemberList { conversation: Some(self.id), limit, page_token, to: None })
                .await?;
            for member in &page.members {
                let expected = User(seen);
                ensure!(
                    member.user == expected.id()?,
                    "{:?} is listed for {expected}",
                    member.user
                );
                seen += 1;
            }
            page_token = page.next_page_token;
            ensure!(seen == count || page_token.is_some(), "only {seen} followers are listed");
        }
        Ok(seen)
    }

    /// Seeded followers from first to last connect, catch up on every post, and get one more live.
    async fn check_delivery(
        &mut self,
        server: &Server,
        owner: &mut Requester,
        complete: u32,
    ) -> Result<u32> {
        let span = u64::from(complete - 1 - SMALL);
        for step in 0..SAMPLED {
            let user = User(SMALL + (span * u64::from(step) / u64::from(SAMPLED - 1)) as u32);
            let mut follower = Requester::say_hello(server, user, None).await?;
            let mut events = follower.events(1 + self.posts.len()).await?;
            self.post(owner).await?;
            events.extend(follower.events(1).await?);
            self.check_events(user, &events)?;
        }
        Ok(SAMPLED)
    }

    fn check_events(&self, user: User, events: &[Event]) -> Result<()> {
        let [Event::Membership(joined), posts @ ..] = events else {
            bail!("{user} was not told of following");
        };
        let is_own = (joined.conversation, joined.change) == (self.id, MemberChange::Added)
            && joined.users == [user.id()?];
        ensure!(is_own, "{user} got {joined:?}");
        ensure!(posts.len() == self.posts.len(), "{user} got {} posts", posts.len());
        for ((event, id), seq) in posts.iter().zip(&self.posts).zip(1..) {
            let is_post = matches!(event, Event::Message(post)
                if (post.id, post.seq) == (*id, seq) && self.bodies.is_in(seq, post));
            ensure!(is_post, "{user} got {event:?} for post {seq}");
        }
        Ok(())
    }
}

//! The `long-list` workload: the first page of very many conversations, against that of a thousand.

use std::{
    cell::{Cell, RefCell},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use clap::value_parser;
use futures_util::{StreamExt, TryStreamExt, stream};
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use serde_json::json;
use tidings_protocol::{
    Action,
    answer::{Conversations, Sent},
    limits::DEFAULT_PAGE_ITEMS,
    request::ConversationList,
};
use tokio::time::{MissedTickBehavior, interval};

use crate::{
    backend::{Backend, CALLS_AT_ONCE},
    payload::{Bodies, USUAL_BODY_BYTES},
    report::{MOST_RATIO, Report},
    requester::Requester,
    server::Server,
    timings::{Comparison, milliseconds},
    wire::User,
};

/// The two shops come before their customers.
const FIRST_CUSTOMER: u32 = 2;
const MOST_MS: f64 = 150.0;

#[derive(clap::Args)]
pub struct Options {
    /// Direct conversations in the long list
    #[arg(long, default_value_t = 100_000, value_parser = value_parser!(u32).range(1..=10_000_000))]
    conversations: u32,
    /// Direct conversations in the short list
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..=10_000_000))]
    small: u32,
    /// The most messages a second that arrive in each list, in the last part of the run
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..=1000))]
    rate: u32,
    /// Pages timed of each list, without and then with arriving messages
    #[arg(long, default_value_t = 200, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
}

pub async fn run(options: &Options, server: &mut Server) -> Result<Report> {
    let (bodies, began) = (Bodies::new(USUAL_BODY_BYTES), Instant::now());
    let shops = [
        Shop::fill(server, &bodies, User(0), options.small).await?,
        Shop::fill(server, &bodies, User(1), options.conversations).await?,
    ];
    let mut report = server.report("long-list");
    report.add("small_conversations", options.small);
    report.add("large_conversations", options.conversations);
    report.add_rounded("seeding_seconds", began.elapsed().as_secs_f64());
    report.add("rounds", options.rounds);

    time_once("very_first", server, &shops, &mut report).await?;
    server.restart().await?;
    time_once("cold", server, &shops, &mut report).await?;

    let mut readers = [shops[0].connect(server).await?, shops[1].connect(server).await?];
    let mut steady = Comparison::default();
    for size in (0..options.rounds).flat_map(Comparison::order) {
        steady.0[size].record(shops[size].time_page(&mut readers[size]).await?);
    }
    add_times("steady", steady, &mut report)?;

    let (backend, is_done) = (server.backend(), Cell::new(false));
    let reading = async {
        let mut times = Comparison::default();
        // The pauses let messages arrive between the pages.
        let mut schedule = interval(Action::Read.default_quota().rate.interval());
        schedule.set_missed_tick_behavior(MissedTickBehavior::Delay);
        for size in (0..options.rounds).flat_map(Comparison::order) {
            schedule.tick().await;
            times.0[size].record(shops[size].time_page(&mut readers[size]).await?);
        }
        is_done.set(true);
        Ok(times)
    };
    let [small, large] =
        shops.each_ref().map(|shop| shop.keep_receiving(&backend, options.rate, &is_done));
    let (small, large, arriving) = tokio::try_join!(small, large, reading)?;
    report.add("small_arrivals", small);
    report.add("large_arrivals", large);
    add_times("arriving", arriving, &mut report)?;

    for (shop, reader) in shops.iter().zip(&mut readers) {
        shop.time_page(reader).await?;
    }
    report.add("unread_total_checked", shops[1].answered.get());
    Ok(report)
}

async fn time_once(
    name: &str,
    server: &Server,
    shops: &[Shop<'_>; 2],
    report: &mut Report,
) -> Result<()> {
    for (shop, size) in shops.iter().zip(["small", "large"]) {
        let time = shop.time_page(&mut shop.connect(server).await?).await?;
        report.add_rounded(&format!("{name}_{size}_ms"), milliseconds(time));
    }
    report.add_ratio(name, ["small", "large"])?;
    report.add_target(&format!("{name}_large_ms"), MOST_MS)
}

fn add_times(name: &str, mut times: Comparison, report: &mut Report) -> Result<()> {
    times.report(name, report)?;
    report.add_target(&format!("{name}_p50_ratio"), MOST_RATIO)?;
    report.add_target(&format!("{name}_large_p99_ms"), MOST_MS)
}

/// A user to whom each of many customers has written, and who reads none of it.
struct Shop<'a> {
    user: User,
    bodies: &'a Bodies,
    customers: u32,
    /// The sends that have begun, and those that have ended. `unread_total` lies between the two.
    begun: Cell<u64>,
    answered: Cell<u64>,
    /// The time of each conversation that belongs on the first page, latest first, and its customer.
    latest: RefCell<Vec<(u64, u32)>>,
}

impl<'a> Shop<'a> {
    async fn fill(server: &Server, bodies: &'a Bodies, user: User, customers: u32) -> Result<Self> {
        let (begun, answered, latest) = Default::default();
        let (shop, backend) =
            (Self { user, bodies, customers, begun, answered, latest }, server.backend());
        let sends = stream::iter(0..customers).map(|customer| shop.receive(&backend, customer));
        sends.buffer_unordered(CALLS_AT_ONCE).try_collect::<()>().await?;
        Ok(shop)
    }

    async fn connect(&self, server: &Server) -> Result<Requester> {
        Requester::connect(server, self.user).await
    }

    async fn receive(&self, backend: &Backend, customer: u32) -> Result<()> {
        let send = json!({
            "actor": User(FIRST_CUSTOMER + customer).to_string(),
            "to": self.user.to_string(),
            "body": self.bodies.json(customer.into())?,
        });
        self.begun.set(self.begun.get() + 1);
        let sent: Sent = backend.call("message.send", send).await?;
        self.answered.set(self.answered.get() + 1);
        let mut latest = self.latest.borrow_mut();
        latest.retain(|(_, other)| *other != customer);
        let place = latest.partition_point(|(at, _)| *at > sent.at);
        latest.insert(place, (sent.at, customer));
        latest.truncate(DEFAULT_PAGE_ITEMS);
        Ok(())
    }

    /// Random customers write again, one at a time. Gives the number of their messages.
    async fn keep_receiving(
        &self,
        backend: &Backend,
        rate: u32,
        is_done: &Cell<bool>,
    ) -> Result<u64> {
        let (mut random, before) = (SmallRng::seed_from_u64(0), self.answered.get());
        let mut schedule = interval(Duration::from_secs(1) / rate);
        schedule.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while !is_done.get() {
            schedule.tick().await;
            self.receive(backend, random.random_range(0..self.customers)).await?;
        }
        Ok(self.answered.get() - before)
    }

    /// Reads and checks the first page. It must show all that was answered before the request.
    async fn time_page(&self, reader: &mut Requester) -> Result<Duration> {
        let (least, latest) = (self.answered.get(), self.latest.borrow().clone());
        let (page, time) = reader.time(ConversationList::new()).await?;
        let Conversations { conversations, unread_total, .. } = page;
        let expected = least..=self.begun.get();
        ensure!(
            expected.contains(&unread_total),
            "`unread_total` is {unread_total}, not in {expected:?}"
        );
        let is_quiet = expected.start() == expected.end();
        let is_current = conversations.iter().zip(&latest).all(|(entry, (at, _))| {
            entry.unread > 0 && (entry.active_at == *at || !is_quiet && entry.active_at > *at)
        });
        let is_sorted = conversations.is_sorted_by(|a, b| a.active_at >= b.active_at);
        ensure!(
            conversations.len() == latest.len() && is_current && is_sorted,
            "the first page of {} does not have the latest conversations in order",
            self.user
        );
        Ok(time)
    }
}

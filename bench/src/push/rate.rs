//! The `push` workload: how fast offline users are notified, and whether a large group delays others.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::value_parser;
use tidings_protocol::limits::GROUP_MEMBERS;
use tokio::time::timeout;

use super::{
    bare_client::BareClient,
    credentials::Credentials,
    devices::{self, Provider},
    lateness::Talker,
    round::{self, Batch, Round},
    service::Service,
};
use crate::{
    peers::Bench,
    report::Report,
    server::Server,
    spread::spread,
    timings::{Timings, milliseconds},
};

const LEAST_PER_SECOND: f64 = 5000.0;
const MOST_LATE_MS: f64 = 1000.0;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    #[arg(long, value_enum, default_value = "apns")]
    provider: Provider,
    /// The time that the service takes to answer
    #[arg(long, default_value = "100ms", value_parser = crate::duration::parse)]
    service_delay: Duration,
    /// The members who are notified. Each has one device and no connection
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u32).range(1..GROUP_MEMBERS as i64))]
    users: u32,
    /// The groups that are notified at once for the sustained rate
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..=100))]
    groups: u32,
    /// Users outside the groups, who get a direct message in turn, one every 50 ms
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(100..=100_000))]
    others: u32,
    /// How long those messages are timed with no group, in each round
    #[arg(long, default_value = "2s", value_parser = crate::duration::parse)]
    calm: Duration,
    /// Each has a new server
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u8).range(1..))]
    rounds: u8,
}

/// The results of all rounds.
#[derive(Default)]
struct Figures {
    group: Vec<Batch>,
    sustained: Vec<Batch>,
    direct: Vec<Batch>,
    bare_per_second: Vec<f64>,
    calm: Timings,
    busy: Timings,
}

pub async fn run(options: &Options, bench: &Bench<'_>) -> Result<Report> {
    let credentials = Credentials::generate()?;
    let service = Service::start(&credentials, options.provider, options.service_delay)?;
    let flags = credentials.server_flags(service.address)?;
    let (mut figures, mut report) = (Figures::default(), Report::default());
    for _ in 0..options.rounds {
        // A member's badge counts all their conversations, so a used server would be slower.
        let mut server = Server::start(bench.server, &flags, bench.time_limit).await?;
        let mut round = Round::new(&server, &service, 0..options.users);
        let owed = round.everybody(options.groups);
        let outcome = measure(options, &mut round, &mut figures).await;
        report = server.report("push");
        server.stop().await.and(outcome)?;

        let bare = async {
            let client =
                BareClient::connect(&service, &credentials, options.provider, owed.len()).await?;
            let start = Instant::now();
            client.notify(&owed).await?;
            round::per_second(start, &service.arrivals.take(&owed, bench.time_limit).await?)
        };
        let bare =
            timeout(bench.time_limit, bare).await.context("the bare client took too long")?;
        figures.bare_per_second.push(bare?);
    }
    report.add("provider", options.provider.name());
    report.add_rounded("service_delay_ms", milliseconds(options.service_delay));
    report.add("users", options.users);
    report.add("sustained_groups", options.groups);
    figures.report(&mut report)?;
    Ok(report)
}

async fn measure(options: &Options, round: &mut Round<'_>, figures: &mut Figures) -> Result<()> {
    let others = options.users..options.users + options.others;
    devices::register(round.server, options.provider, round.service.address, 0..others.end).await?;
    let mut talker = Talker::connect(round, others).await?;
    talker.in_calm(round, options.calm, &mut figures.calm).await?;
    talker.beside_group(round, &mut figures.busy).await?;
    drop(talker);
    figures.group.push(round.notify_groups(1).await?);
    figures.direct.push(round.notify_directly().await?);
    figures.sustained.push(round.notify_groups(options.groups).await?);
    Ok(())
}

impl Figures {
    fn report(mut self, report: &mut Report) -> Result<()> {
        for (name, batches) in
            [("group", &self.group), ("direct", &self.direct), ("sustained", &self.sustained)]
        {
            let rates = spread(batches.iter().map(|batch| batch.per_second));
            for (figure, rate) in ["_lowest", "", "_highest"].into_iter().zip(rates) {
                report.add_rounded(&format!("{name}{figure}_per_second"), rate);
            }
            report.add_least_target(&format!("{name}_per_second"), LEAST_PER_SECOND)?;
            let [_, first, _] = spread(batches.iter().map(|one| milliseconds(one.first_arrival)));
            report.add_rounded(&format!("{name}_first_arrival_ms"), first);
            let [_, cpu, _] = spread(batches.iter().map(|batch| batch.server_cpu_us_each));
            report.add_rounded(&format!("{name}_server_cpu_us_each"), cpu);
        }
        let [_, bare, _] = spread(self.bare_per_second.iter().copied());
        report.add_rounded("bare_client_per_second", bare);
        let rounds = self.sustained.iter().zip(&self.bare_per_second);
        let [_, ratio, _] = spread(rounds.map(|(ours, bare)| ours.per_second / bare));
        report.add_rounded("sustained_to_bare_ratio", ratio);

        for (name, times) in [("calm", &mut self.calm), ("busy", &mut self.busy)] {
            report.add(&format!("{name}_samples"), times.samples());
            times.report(&format!("{name}_late"), report)?;
            report.add_rounded(&format!("{name}_late_max_ms"), milliseconds(times.longest()));
        }
        report.add_target("busy_late_max_ms", MOST_LATE_MS)
    }
}

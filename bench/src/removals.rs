//! The `removals` workload: lists from which very many have been removed, against fresh ones.

mod list;
mod wear;

use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{ValueEnum, value_parser};
use tidings_protocol::request::PresenceWatch;

use self::list::{Kind, List};
use crate::{
    members::{self, LARGE},
    payload::{Bodies, USUAL_BODY_BYTES},
    report::{MOST_RATIO, Report},
    requester::{Requester, send},
    server::Server,
    timings::{Comparison, milliseconds},
    wire::User,
};

const BYSTANDER: User = User(u32::MAX);
const CASES: [&str; 2] = ["fresh", "worn"];

#[derive(clap::Args)]
pub struct Options {
    /// From each list
    #[arg(long, default_value_t = 200_000, value_parser = value_parser!(u32).range(1..=10_000_000))]
    removals: u32,
    /// Only these lists [default: all]
    #[arg(long, value_enum, value_delimiter = ',')]
    only: Vec<Kind>,
    /// Those who stay in the large group
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(i64::from(LARGE)..=50_000))]
    members: u32,
    /// Times that each request is timed
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
}

pub async fn run(options: &Options, server: &mut Server) -> Result<Report> {
    let mut report = server.report("removals");
    report.add("removals", options.removals);
    report.add("large_group_members", options.members);
    report.add("rounds", options.rounds);
    let is_wanted = |kind: &&Kind| options.only.is_empty() || options.only.contains(kind);
    let bodies = Bodies::new(USUAL_BODY_BYTES);
    for kind in Kind::value_variants().iter().filter(is_wanted) {
        let began = Instant::now();
        let lists = [
            List::fill(server, *kind, options.members, 0).await?,
            List::fill(server, *kind, options.members, options.removals).await?,
        ];
        let name = kind.name();
        report.add_rounded(&format!("{name}_seeding_seconds"), began.elapsed().as_secs_f64());
        // What a lane or a cache remembers would hide a list that can no longer be read.
        server.restart().await?;
        // A new process answers its first question about presence late, whatever the list.
        let watch = PresenceWatch::new(members::names(0..LARGE)?);
        Requester::connect(server, BYSTANDER).await?.call(watch).await?;
        let mut owners = [
            Requester::connect(server, lists[0].owner).await?,
            Requester::connect(server, lists[1].owner).await?,
        ];
        let read = async |case: usize| lists[case].time_read(&mut owners[case]).await;
        compare(&format!("{name}_list"), options.rounds, read, &mut report).await?;
        if let [Some(fresh), Some(worn)] = lists.each_ref().map(|list| list.group) {
            let write = async |case: usize| {
                Ok(owners[case].time(send(&bodies, 0, [fresh, worn][case])?).await?.1)
            };
            compare(&format!("{name}_send"), options.rounds, write, &mut report).await?;
        }
    }
    Ok(report)
}

/// Times a request in each of the [`CASES`]: once cold, and then in turns.
async fn compare(
    name: &str,
    rounds: u32,
    mut time: impl AsyncFnMut(usize) -> Result<Duration>,
    report: &mut Report,
) -> Result<()> {
    for (case, label) in CASES.into_iter().enumerate() {
        report.add_rounded(&format!("{name}_cold_{label}_ms"), milliseconds(time(case).await?));
    }
    report.add_ratio(&format!("{name}_cold"), CASES)?;
    let mut times = Comparison::default();
    for case in (0..rounds).flat_map(Comparison::order) {
        times.0[case].record(time(case).await?);
    }
    times.report_as(name, CASES, report)?;
    report.add_target(&format!("{name}_p50_ratio"), MOST_RATIO)
}

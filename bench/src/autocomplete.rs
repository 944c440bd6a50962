//! The `autocomplete` workload: `user.suggest` in a very large group, and among very many profiles.

mod people;

use std::time::Instant;

use anyhow::Result;
use clap::value_parser;
use rand::{SeedableRng, rngs::SmallRng};
use serde_json::json;

use self::people::{Asker, People};
use crate::{
    peers::Bench,
    report::Report,
    texts::{Texts, Typing},
    timings::{Comparison, Timings, milliseconds},
    two_servers::{SIZES, TwoServers},
};

const MOST_MS: f64 = 20.0;
const TYPINGS: [(&str, Typing); 8] = [
    ("1_letter", Typing::Letters(1)),
    ("2_letters", Typing::Letters(2)),
    ("3_letters", Typing::Letters(3)),
    ("4_letters", Typing::Letters(4)),
    ("5_letters", Typing::Letters(5)),
    ("6_letters", Typing::Letters(6)),
    ("two_words", Typing::TwoWords),
    ("no_match", Typing::NoMatch),
];

#[derive(clap::Args)]
pub struct Options {
    /// Profiles on the large server
    #[arg(long, default_value_t = 1_000_000, value_parser = value_parser!(u32).range(2..=10_000_000))]
    profiles: u32,
    /// How many of them are in its group
    #[arg(long, default_value_t = 100_000, value_parser = value_parser!(u32).range(2..=100_000))]
    members: u32,
    /// Profiles on the small server, all of whom are in its group
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(2..=100_000))]
    small: u32,
    /// Direct conversations of the busy user
    #[arg(long, default_value_t = 900)]
    conversations: u32,
    /// Requests timed for each asker and each way of typing
    #[arg(long, default_value_t = 200, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
}

pub async fn run(options: &Options, bench: &Bench<'_>) -> Result<Report> {
    let flags = ["--open-user-directory".to_owned()];
    TwoServers::run(bench, &flags, async |servers| measure(options, servers).await).await
}

async fn measure(options: &Options, servers: &mut TwoServers) -> Result<Report> {
    let &Options { profiles, members, small, conversations, rounds } = options;
    let (names, began) = (Texts::generate(profiles.max(small))?, Instant::now());
    let members = members.min(profiles);
    let people = [
        People::create(&servers.0[0], &names, small, small, conversations).await?,
        People::create(&servers.0[1], &names, profiles, members, conversations).await?,
    ];
    let mut report = servers.0[1].report("autocomplete");
    report.add("small_profiles", small);
    report.add("large_profiles", profiles);
    report.add("large_members", members);
    report.add_rounded("seeding_seconds", began.elapsed().as_secs_f64());
    report.add("rounds", rounds);
    servers
        .restart(("user.suggest", json!({"actor": "nobody", "prefix": "m"})), &mut report)
        .await?;

    let mut random = SmallRng::seed_from_u64(0);
    for ((people, server), size) in people.iter().zip(&servers.0).zip(SIZES) {
        let mut requester = people.connect(server, Asker::Mention).await?;
        let time = people.time(&mut requester, Asker::Mention, Typing::Letters(1), &mut random);
        report.add_rounded(&format!("cold_group_{size}_ms"), milliseconds(time.await?));
    }
    for (name, asker) in
        [("mention", Asker::Mention), ("newcomer", Asker::Newcomer), ("busy", Asker::Busy)]
    {
        let mut requesters = [
            people[0].connect(&servers.0[0], asker).await?,
            people[1].connect(&servers.0[1], asker).await?,
        ];
        let (mut all, mut each) = (Comparison::default(), TYPINGS.map(|_| Timings::default()));
        let typing = async || {
            for size in (0..rounds).flat_map(Comparison::order) {
                for ((_, typing), timings) in TYPINGS.into_iter().zip(&mut each) {
                    let time = people[size].time(&mut requesters[size], asker, typing, &mut random);
                    let time = time.await?;
                    all.0[size].record(time);
                    if SIZES[size] == "large" {
                        timings.record(time);
                    }
                }
            }
            Ok(())
        };
        servers.count_cpu(name, rounds * TYPINGS.len() as u32, &mut report, typing).await?;
        all.report(name, &mut report)?;
        report.add_target(&format!("{name}_large_p99_ms"), MOST_MS)?;
        for ((typing, _), timings) in TYPINGS.into_iter().zip(&mut each) {
            timings.report(&format!("{name}_{typing}"), &mut report)?;
        }
    }
    Ok(report)
}

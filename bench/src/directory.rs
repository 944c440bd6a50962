//! The `directory` workload: `directory.list` with very many listed rooms, against few.

mod rooms;

use std::time::Instant;

use anyhow::Result;
use clap::value_parser;
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use serde_json::json;
use tidings_protocol::DirectoryOrder::{self, New, Trending};

use self::rooms::{CATEGORIES, Filter, Rooms};
use crate::{
    peers::Bench,
    report::Report,
    requester::Requester,
    texts::{Texts, Typing},
    timings::Comparison,
    two_servers::TwoServers,
    wire::User,
};

const MOST_MS: f64 = 20.0;
const READER: User = User(u32::MAX);

#[derive(clap::Args)]
pub struct Options {
    /// Listed rooms on the large server
    #[arg(long, default_value_t = 100_000, value_parser = value_parser!(u32).range(1..=10_000_000))]
    rooms: u32,
    /// Listed rooms on the small server
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..=10_000_000))]
    small: u32,
    /// Pages timed of each kind
    #[arg(long, default_value_t = 300, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
}

#[derive(Clone, Copy)]
enum Search {
    All,
    Query,
    NoMatch,
    Category,
}

const CASES: [(&str, DirectoryOrder, Search); 7] = [
    ("new", New, Search::All),
    ("trending", Trending, Search::All),
    ("query", New, Search::Query),
    ("trending_query", Trending, Search::Query),
    ("no_match", New, Search::NoMatch),
    ("category", New, Search::Category),
    ("trending_category", Trending, Search::Category),
];

pub async fn run(options: &Options, bench: &Bench<'_>) -> Result<Report> {
    TwoServers::run(bench, &[], async |servers| measure(options, servers).await).await
}

async fn measure(options: &Options, servers: &mut TwoServers) -> Result<Report> {
    let (counts, rounds) = ([options.small, options.rooms], options.rounds);
    let (titles, began) = (Texts::generate(options.rooms.max(options.small))?, Instant::now());
    let rooms = [
        Rooms::create(&servers.0[0], &titles, counts[0]).await?,
        Rooms::create(&servers.0[1], &titles, counts[1]).await?,
    ];
    let mut report = servers.0[1].report("directory");
    report.add("small_rooms", counts[0]);
    report.add("large_rooms", counts[1]);
    report.add_rounded("seeding_seconds", began.elapsed().as_secs_f64());
    report.add("rounds", rounds);
    servers.restart(("directory.list", json!({})), &mut report).await?;

    let mut readers = [
        Requester::connect(&servers.0[0], READER).await?,
        Requester::connect(&servers.0[1], READER).await?,
    ];
    let mut random = SmallRng::seed_from_u64(0);
    for (name, sort, search) in CASES {
        let mut times = Comparison::default();
        let paging = async || {
            for size in (0..rounds).flat_map(Comparison::order) {
                let filter = search.choose(&titles, counts[size], &mut random);
                times.0[size]
                    .record(rooms[size].time_page(&mut readers[size], sort, &filter).await?);
            }
            Ok(())
        };
        servers.count_cpu(name, rounds, &mut report, paging).await?;
        times.report(name, &mut report)?;
        report.add_target(&format!("{name}_large_p99_ms"), MOST_MS)?;
    }
    Ok(report)
}

impl Search {
    fn choose(self, titles: &Texts, among: u32, random: &mut SmallRng) -> Filter {
        let letters = Typing::Letters(random.random_range(1..=6));
        match self {
            Self::All => Filter::None,
            Self::Query => Filter::Title(titles.type_one(letters, among, random)),
            Self::NoMatch => Filter::Title(titles.type_one(Typing::NoMatch, among, random)),
            Self::Category => Filter::Category(random.random_range(..CATEGORIES as usize)),
        }
    }
}

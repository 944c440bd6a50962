//! Asks queries once without the cache and once from it, and proves which by the server's metrics.

use std::{collections::HashMap, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use tidings_idgen::EPOCH_MS;
use tidings_protocol::{
    EventId,
    request::{Call, MessageSearch},
};

use super::{query::Query, seed::READER};
use crate::{
    report::Report,
    requester::Requester,
    server::Server,
    timings::{Comparison, Timings},
};

const CASES: [&str; 2] = ["cached", "uncached"];
/// A merge empties the cache, so a pass that meets one is made again.
const CACHED_ATTEMPTS: u32 = 5;

/// The cached case, and then the uncached one.
#[derive(Default)]
pub struct Figures {
    times: Comparison,
    index_seconds: [f64; 2],
    index_searches: [f64; 2],
    hits: usize,
}

impl Figures {
    pub fn include(&mut self, other: &Self) {
        for case in 0..CASES.len() {
            self.times.0[case].include(&other.times.0[case]);
            self.index_seconds[case] += other.index_seconds[case];
            self.index_searches[case] += other.index_searches[case];
        }
        self.hits += other.hits;
    }

    pub fn report(&mut self, name: &str, report: &mut Report) -> Result<()> {
        let queries = self.times.0[0].samples() as f64;
        report.add_rounded(&format!("{name}_mean_hits"), self.hits as f64 / queries);
        self.times.report_as(name, CASES, report)?;
        let micros = [0, 1].map(|case| 1e6 * self.index_seconds[case] / self.index_searches[case]);
        for (case, micros) in CASES.into_iter().zip(micros) {
            report.add_rounded(&format!("{name}_index_{case}_mean_us"), micros);
        }
        report.add_rounded(&format!("{name}_index_ratio"), micros[1] / micros[0]);
        Ok(())
    }
}

struct Pass {
    times: Timings,
    found: Vec<Vec<EventId>>,
    cache_hits: f64,
    cache_misses: f64,
    index_seconds: f64,
    index_searches: f64,
}

pub struct Searcher<'a> {
    server: &'a Server,
    requester: Requester,
    /// How often each request has been made.
    repeats: HashMap<String, u64>,
}

impl<'a> Searcher<'a> {
    pub async fn connect(server: &'a Server) -> Result<Self> {
        let requester = Requester::connect(server, READER).await?;
        Ok(Self { server, requester, repeats: HashMap::new() })
    }

    pub async fn time_once(&mut self, query: &Query<'_>) -> Result<Duration> {
        let request = self.new_request(query)?;
        Ok(self.pass(&[(query, request)]).await?.times.longest())
    }

    pub async fn measure(&mut self, queries: &[Query<'_>]) -> Result<Figures> {
        let requests = queries.iter().map(|query| Ok((query, self.new_request(query)?)));
        let (requests, count) = (requests.collect::<Result<Vec<_>>>()?, queries.len() as f64);
        let uncached = self.pass(&requests).await?;
        let Pass { cache_hits, cache_misses, .. } = uncached;
        ensure!(
            cache_hits == 0.0 && cache_misses >= count,
            "{count} new queries made {cache_hits} hits and {cache_misses} misses of the cache"
        );
        for _ in 0..CACHED_ATTEMPTS {
            let cached = self.pass(&requests).await?;
            ensure!(cached.found == uncached.found, "a repeated query found other messages");
            if cached.cache_misses == 0.0 && cached.cache_hits >= count {
                return Ok(Figures {
                    hits: cached.found.iter().map(Vec::len).sum(),
                    index_seconds: [cached.index_seconds, uncached.index_seconds],
                    index_searches: [cached.index_searches, uncached.index_searches],
                    times: Comparison([cached.times, uncached.times]),
                });
            }
        }
        bail!("repeated queries are not all answered from the cache")
    }

    /// A request that was made before gets an `after` of its own, which every message passes.
    fn new_request(&mut self, query: &Query<'_>) -> Result<MessageSearch> {
        let request = query.request()?;
        // For a shard that has one of the user's conversations, naming it changes nothing.
        let key = MessageSearch { to: None, ..request.clone() }.frame(None);
        let repeats = self.repeats.entry(key).and_modify(|n| *n += 1).or_default();
        Ok(MessageSearch { after: (*repeats > 0).then_some(EPOCH_MS + *repeats), ..request })
    }

    async fn pass(&mut self, requests: &[(&Query<'_>, MessageSearch)]) -> Result<Pass> {
        let before = self.server.metrics()?;
        let (mut times, mut found) = (Timings::default(), Vec::new());
        for (query, request) in requests {
            let (answer, time) = self.requester.time(request.clone()).await?;
            query.check(&answer).with_context(|| request.frame(None))?;
            times.record(time);
            found.push(answer.messages.iter().map(|hit| hit.message.id).collect());
        }
        let after = self.server.metrics()?;
        let growth = |name| after.sum(name, &[]) - before.sum(name, &[]);
        let index_searches = growth("tidings_search_index_seconds_count");
        ensure!(index_searches >= requests.len() as f64, "the index did not time every query");
        Ok(Pass {
            times,
            found,
            cache_hits: growth("tidings_search_cache_hits_total"),
            cache_misses: growth("tidings_search_cache_misses_total"),
            index_seconds: growth("tidings_search_index_seconds_sum"),
            index_searches,
        })
    }
}

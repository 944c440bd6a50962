//! A small case and a large one on a server each, for an index that covers all of a server's data.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::time::sleep;

use crate::{
    peers::Bench,
    report::{MIB, Report},
    server::Server,
    timings::milliseconds,
};

pub const SIZES: [&str; 2] = ["small", "large"];
const RETRY_INTERVAL: Duration = Duration::from_millis(20);

pub struct TwoServers(pub [Server; 2]);

impl TwoServers {
    pub async fn run(
        bench: &Bench<'_>,
        flags: &[String],
        work: impl AsyncFnOnce(&mut Self) -> Result<Report>,
    ) -> Result<Report> {
        let start = || Server::start(bench.server, flags, bench.time_limit);
        let mut servers = Self([start().await?, start().await?]);
        let outcome = work(&mut servers).await;
        let [small, large] = &mut servers.0;
        small.stop().await.and(large.stop().await).and(outcome)
    }

    /// Restarts each, and reports the time until it answers this call, and its memory then.
    pub async fn restart(&mut self, call: (&str, Value), report: &mut Report) -> Result<()> {
        for (server, size) in self.0.iter_mut().zip(SIZES) {
            server.shut_down().await?;
            let began = Instant::now();
            server.launch().await?;
            report.add_rounded(&format!("ready_{size}_ms"), milliseconds(began.elapsed()));
            // A server refuses the call if its index takes long to load.
            while let Err(error) = server.api(call.0, &call.1) {
                if began.elapsed() > server.time_limit {
                    return Err(error).context("the index did not load");
                }
                sleep(RETRY_INTERVAL).await;
            }
            report.add_rounded(&format!("loaded_{size}_ms"), milliseconds(began.elapsed()));
            let process = server.process()?;
            report.add_rounded(&format!("loaded_{size}_cpu_ms"), milliseconds(process.cpu()?));
            report
                .add_rounded(&format!("loaded_{size}_mib"), process.resident_bytes()? as f64 / MIB);
        }
        Ok(())
    }

    /// Runs `work`, which makes so many requests of each server, and reports the CPU time for one.
    pub async fn count_cpu(
        &self,
        name: &str,
        requests: u32,
        report: &mut Report,
        work: impl AsyncFnOnce() -> Result<()>,
    ) -> Result<()> {
        let cpu = |size: usize| self.0[size].process()?.cpu();
        let before = [cpu(0)?, cpu(1)?];
        work().await?;
        for (at, size) in SIZES.into_iter().enumerate() {
            let each = (cpu(at)? - before[at]) / requests;
            report.add_rounded(&format!("{name}_{size}_cpu_ms"), milliseconds(each));
        }
        Ok(())
    }
}

//! The times that one kind of request took.

use std::time::Duration;

use anyhow::{Context, Result};

use crate::report::Report;

#[derive(Default)]
pub struct Timings(Vec<Duration>);

impl Timings {
    pub fn record(&mut self, time: Duration) {
        self.0.push(time);
    }

    pub fn include(&mut self, other: &Self) {
        self.0.extend(&other.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn samples(&self) -> usize {
        self.0.len()
    }

    pub fn longest(&self) -> Duration {
        self.0.iter().max().copied().unwrap_or_default()
    }

    pub fn percentile_ms(&mut self, percent: usize) -> Result<f64> {
        self.0.sort_unstable();
        let rank = (self.0.len() * percent).div_ceil(100).saturating_sub(1);
        Ok(milliseconds(*self.0.get(rank).context("nothing was timed")?))
    }

    /// Adds `NAME_p50_ms` and `NAME_p99_ms`, and returns them.
    pub fn report(&mut self, name: &str, report: &mut Report) -> Result<[f64; 2]> {
        let mut add = |percent: usize| {
            let time = self.percentile_ms(percent)?;
            report.add_rounded(&format!("{name}_p{percent}_ms"), time);
            anyhow::Ok(time)
        };
        Ok([add(50)?, add(99)?])
    }
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// The same request for a small case and a large one.
#[derive(Default)]
pub struct Comparison(pub [Timings; 2]);

impl Comparison {
    /// Which of the two goes first alternates, so that neither always follows the other.
    pub fn order(round: u32) -> [usize; 2] {
        if round.is_multiple_of(2) { [0, 1] } else { [1, 0] }
    }

    pub fn report(&mut self, name: &str, report: &mut Report) -> Result<()> {
        self.report_as(name, ["small", "large"], report)
    }

    /// The same with other names for the two cases.
    pub fn report_as(&mut self, name: &str, cases: [&str; 2], report: &mut Report) -> Result<()> {
        let small = self.0[0].report(&format!("{name}_{}", cases[0]), report)?;
        let large = self.0[1].report(&format!("{name}_{}", cases[1]), report)?;
        report.add_rounded(&format!("{name}_p50_ratio"), large[0] / small[0]);
        report.add_rounded(&format!("{name}_p99_ratio"), large[1] / small[1]);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_go_by_rank_and_a_ratio_is_large_over_small() {
        let timings = |step| Timings((1..=200).rev().map(|n| step * n).collect());
        let steps = [1, 3].map(Duration::from_millis);
        let mut report = Report::default();
        Comparison(steps.map(timings)).report("a", &mut report).unwrap();
        let expected = serde_json::json!({
            "a_small_p50_ms": 100.0, "a_small_p99_ms": 198.0, "a_p50_ratio": 3.0,
            "a_large_p50_ms": 300.0, "a_large_p99_ms": 594.0, "a_p99_ratio": 3.0,
        });
        assert_eq!(serde_json::json!(report), expected);
        assert!(Timings::default().report("none", &mut report).is_err());
    }
}

//! The results of a comparison.

use serde::Serialize;

pub const RATE: &[&str] =
    &["delivered_per_second", "server_cpu_us_per_delivery", "generator_cpu_percent"];

/// One figure of one case on one server, over the rounds.
#[derive(Serialize)]
pub struct Series {
    pub case: &'static str,
    pub figure: &'static str,
    pub server: &'static str,
    /// Lowest first.
    pub runs: Vec<f64>,
}

impl Series {
    pub fn median(&self) -> f64 {
        self.runs[(self.runs.len() - 1) / 2].midpoint(self.runs[self.runs.len() / 2])
    }
}

/// Three significant digits at most.
pub fn short(value: f64) -> String {
    let (value, unit) = if value >= 10_000.0 { (value / 1000.0, "k") } else { (value, "") };
    let decimals = [100.0, 10.0].iter().take_while(|bound| value < **bound).count();
    format!("{value:.decimals$}{unit}")
}

//! Durations on the command line.

use std::time::Duration;

use anyhow::Result;

/// Reads `500ms`, `10s` or `2m`. The bound lets durations be added to instants freely.
pub fn parse(text: &str) -> Result<Duration> {
    let duration = humantime::parse_duration(text)?;
    anyhow::ensure!(duration <= Duration::from_hours(24), "must be at most 24h");
    Ok(duration)
}

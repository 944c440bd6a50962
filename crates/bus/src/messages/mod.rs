//! The messages between services. Fields are sent by position, so mark a new one with `Since`.

pub mod lane;
pub mod limiter;
pub mod node;
pub mod occupancy;
pub mod presence;
pub mod signals;

use std::time::Duration;

use serde::{Deserialize, Deserializer, de::Error};

/// Reads a duration that is safe to add to an instant, which a damaged one may overflow.
fn bounded<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let duration = Duration::deserialize(deserializer)?;
    u32::try_from(duration.as_secs()).map(|_| duration).map_err(D::Error::custom)
}

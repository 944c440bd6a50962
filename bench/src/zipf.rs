//! Skewed choices, as of names and of rooms.

use anyhow::Result;
use rand::distr::weighted::WeightedIndex;

/// Chooses a position in `ranks`. Rank `n`, counted from 0, has the weight `1 / (n + 1) ^ skew`.
pub fn by_rank(ranks: impl Iterator<Item = u32>, skew: f64) -> Result<WeightedIndex<f64>> {
    Ok(WeightedIndex::new(ranks.map(|rank| f64::from(rank + 1).powf(-skew)))?)
}

//! What the server counts.

use anyhow::{Context, Result};

/// One reading of `/metrics`.
pub struct Metrics(pub String);

impl Metrics {
    /// The sum over all labels.
    pub fn get(&self, name: &str) -> Result<f64> {
        let series = self.0.lines().filter_map(|line| line.strip_prefix(name));
        let values = series
            .filter(|rest| rest.starts_with([' ', '{']))
            .filter_map(|rest| rest.rsplit(' ').next()?.parse::<f64>().ok());
        values.reduce(|sum, value| sum + value).with_context(|| format!("no metric named {name}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_metric_is_summed_over_its_labels_and_a_missing_one_is_an_error() {
        let text = "# HELP rows 9\nrows{table=\"a b\"} 2\nrows{table=\"c\"} 3\nrows_x 7\nsent 1\n";
        let metrics = Metrics(text.into());
        assert_eq!((metrics.get("rows").unwrap(), metrics.get("sent").unwrap()), (5.0, 1.0));
        assert!(metrics.get("row").is_err());
    }
}
